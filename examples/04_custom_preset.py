"""Register presets of your own. The command line takes this file too: --plugin 04_custom_preset.py."""

import re

import trimbed
from trimbed.presets import register_preset


@register_preset("years")
def years(spec):
    """The years 1900 to 2099."""
    return {i for i, text in spec.surface_forms.items() if text and re.fullmatch(r" ?(19|20)\d\d", text)}


@register_preset("ending:")
def ending(spec, suffix):
    """Tokens that end in what follows the colon, as in ending:itis."""
    return {i for i, text in spec.surface_forms.items() if text and text.endswith(suffix)}


if __name__ == "__main__":
    result = trimbed.trim(
        "openai-community/gpt2", "out/custom", keep_presets=["years", "ending:itis"], trim_model=False, overwrite=True
    )
    print(result.reasons)
