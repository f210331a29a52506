"""What transformers decides from the vocabulary's size alone, and an edit would therefore switch on or off."""

from trimbed.errors import InputError
from trimbed.formats.huggingface.checkpoint import TOKENIZER_CONFIG, Checkpoint
from trimbed.vocab import TokenizerSpec

# `fix_mistral_regex` swaps this pattern in, if one of these models is large and was saved before transformers 5.
_MISTRAL_TYPES = ("mistral", "mistral3", "voxtral", "ministral", "pixtral")
_MISTRAL_TOKENS = 100_000
MISTRAL_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def require_same_behaviour(checkpoint: Checkpoint, new: TokenizerSpec) -> None:
    if not _awaits_mistral_fix(checkpoint):
        return
    was_large, is_large = (len(spec.vocab) > _MISTRAL_TOKENS for spec in (checkpoint.spec, new))
    if was_large == is_large:
        return
    if was_large:
        raise InputError(
            f"{checkpoint.source.name} relies on transformers' fix_mistral_regex, which does nothing at "
            f"{_MISTRAL_TOKENS:,} tokens or fewer. Store the fix first: load the tokenizer with fix_mistral_regex=True "
            "and save_pretrained() it into a copy of the model. Then edit the copy."
        )
    if checkpoint.settings.get(TOKENIZER_CONFIG, {}).get("fix_mistral_regex"):
        raise InputError(
            f"{TOKENIZER_CONFIG} sets fix_mistral_regex, which would change how text is split once there are over "
            f"{_MISTRAL_TOKENS:,} tokens. Remove that setting."
        )


def _awaits_mistral_fix(checkpoint: Checkpoint) -> bool:
    config, steps = checkpoint.config, checkpoint.spec.steps("pre_tokenizer")
    major_version = (config.get("transformers_version") or "4").partition(".")[0]
    if config.get("model_type") not in _MISTRAL_TYPES or major_version not in ("3", "4"):
        return False
    return bool(steps) and steps[0].get("pattern") != {"Regex": MISTRAL_PATTERN}
