"""Unicode scripts: their names, their characters, and the script of each token."""

import sys
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from fontTools import unicodedata

from trimbed.errors import InputError, suggest
from trimbed.vocab.spec import TokenizerSpec

SHARED = "Common"  # digits, punctuation, symbols, spaces and marks
SPECIAL = "Added tokens"
FRAGMENTS = "Byte fragments"

_JAPANESE, _KOREAN = ("Hani", "Hira", "Kana"), ("Hang", "Hani")
# Writing systems that ISO 15924 names but Unicode has no single script for.
_COMBINED = {
    **{"Japanese": _JAPANESE, "Jpan": _JAPANESE, "Korean": _KOREAN, "Kore": _KOREAN},
    **{"Hans": ("Hani",), "Hant": ("Hani",), "Hrkt": ("Hira", "Kana")},
}


def script_class(name: str) -> str:
    """The inside of a `regex` character class for a script's name or ISO 15924 code, in any letter case."""
    known: dict[str, tuple[str, ...]] = {}
    for code, full_name in unicodedata.Scripts.NAMES.items():
        known[code] = known[full_name] = (code,)
    known |= _COMBINED
    wanted = name.strip().replace(" ", "_").replace("-", "_").casefold()
    for candidate, codes in known.items():
        if candidate.casefold() == wanted:
            return "".join(rf"\p{{Script_Extensions={code}}}" for code in codes)
    hint = suggest(name, [full_name for full_name in known if len(full_name) != 4]) or suggest(name, known)
    raise InputError(f"Unknown script {name!r}.{hint or ' Use a Unicode name or code, such as Latin or Cyrl.'}")


def characters_in(character_class: str) -> str:
    """Every character that the inside of a `regex` character class matches."""
    import regex

    return "".join(regex.findall(f"(?V1)[{character_class}]+", _all_characters()))


@cache
def _all_characters() -> str:
    import numpy as np

    points: Any = np.r_[0:0xD800, 0xE000 : sys.maxunicode + 1]
    return str(points.astype("<u4").tobytes().decode("utf-32-le"))


class _ScriptOfCharacter(dict[str, str]):
    """Empty for a character that all scripts share."""

    def __missing__(self, character: str) -> str:
        code = unicodedata.script(character)
        self[character] = "" if code in ("Zyyy", "Zinh", "Zzzz") else unicodedata.script_name(code)
        return self[character]


script_of = _ScriptOfCharacter().__getitem__


def token_scripts(spec: TokenizerSpec) -> dict[int, str]:
    """Each token's script, which is that of its last letter."""
    return spec.derived(_token_scripts)


def _token_scripts(spec: TokenizerSpec) -> dict[int, str]:
    scripts = {
        token_id: FRAGMENTS
        if form is None
        else (form and script_of(form[-1])) or next(filter(None, map(script_of, reversed(form))), SHARED)
        for token_id, form in spec.surface_forms.items()
    }
    return scripts | dict.fromkeys(spec.added_tokens, SPECIAL)


def tally(scripts: Iterable[str]) -> dict[str, int]:
    return dict(Counter(scripts).most_common())
