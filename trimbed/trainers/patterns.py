"""The regexes that cut text into pieces. No token crosses from one piece into the next."""

import re

from trimbed.errors import InputError, suggest
from trimbed.recipe import Training
from trimbed.vocab.encoder import Pipeline
from trimbed.vocab.probes import PROBES
from trimbed.vocab.spec import Document, TokenizerSpec

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UP_TO_THREE_DIGITS = r"\p{N}{1,3}"
_ONE_DIGIT = r"\p{N}"

# Contractions; a word with the space or sign before it; digits; signs; line ends; spaces. Marks stay with their
# letters, or Devanagari and Thai words would be cut at every vowel.
_WORDS = _CONTRACTIONS + r"|[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+|DIGITS| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
# For superwords: all the words up to the next digit, line end, or white space other than one space.
_PHRASES = r"[^\S\r\n]?[^\s\p{N}]++(?: [^\s\p{N}]++)*+(?: (?=\p{N})|[\r\n]*)|DIGITS|" + _SPACES
_CL100K = _CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTIONS}?",
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTIONS}?",
    _UP_TO_THREE_DIGITS,
    r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
    _SPACES,
)

NAMED_PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": _CL100K.replace("DIGITS", _UP_TO_THREE_DIGITS),
    "llama3": _CL100K.replace("DIGITS", _UP_TO_THREE_DIGITS),
    "qwen2": _CL100K.replace("DIGITS", _ONE_DIGIT),
    "o200k": "|".join(_O200K),
}
# What GPT-2's pattern makes of text in which each digit was already cut out.
GPT2_AFTER_DIGITS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"
# Each pattern for superwords, with the one that cuts its pieces into words.
_WORDS_OF_PHRASES = {
    _PHRASES.replace("DIGITS", digits): _WORDS.replace("DIGITS", digits) for digits in (_UP_TO_THREE_DIGITS, _ONE_DIGIT)
}
# These mean the same to the regex engines of `tokenizers`, `rustbpe` and `regex`.
PORTABLE_PATTERNS = {*NAMED_PATTERNS.values(), *_WORDS_OF_PHRASES.values()}

_TWO_WORDS = re.compile("[a-z][ ▁Ġ][a-z]")
_LOOKS_LIKE_A_NAME = re.compile(r"[\w-]*")
_POSSESSIVE_COUNT = re.compile(r"\{\d*,?\d*\}\+")


def split_step(pattern: str) -> Document:
    """A pre-tokenizer that makes a piece of each match, and of the text between two matches."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def pattern_of(step: Document) -> str | None:
    """The inverse of `split_step`."""
    pattern: str | None = step.get("pattern", {}).get("Regex")
    return pattern if pattern and step == split_step(pattern) else None


def without_phrases(step: Document) -> Document:
    """The step that cuts into words, in place of one that was made for superwords. Any other stays as it is."""
    words = _WORDS_OF_PHRASES.get(pattern_of(step) or "")
    return split_step(words) if words else step


def is_for_superwords(spec: TokenizerSpec) -> bool:
    return any(pattern_of(step) in _WORDS_OF_PHRASES for step in spec.steps("pre_tokenizer"))


def has_pattern(spec: TokenizerSpec) -> bool:
    return any(map(pattern_of, spec.steps("pre_tokenizer")))


def joins_words(pipeline: Pipeline) -> bool:
    """Whether it hands the model several words in one piece."""
    return any(map(_TWO_WORDS.search, pipeline.words("one two three four")))


def keeps_phrases(spec: TokenizerSpec) -> bool:
    """Whether its pattern lets a token cross a space, as that of any tokenizer with superwords does."""
    return has_pattern(spec) and joins_words(spec.pipeline)


def chosen_pattern(options: Training) -> str:
    if options.split_pattern is None:
        pattern = _PHRASES if options.superwords else _WORDS
        return pattern.replace("DIGITS", _ONE_DIGIT if options.split_digits else _UP_TO_THREE_DIGITS)
    if options.superwords:
        raise InputError("--superwords needs a pattern of its own, which keeps words together. Drop --split-pattern.")
    return NAMED_PATTERNS.get(options.split_pattern) or _vetted(options.split_pattern)


def _vetted(pattern: str) -> str:
    if _LOOKS_LIKE_A_NAME.fullmatch(pattern):
        raise InputError(
            f"Unknown --split-pattern {pattern!r}.{suggest(pattern, NAMED_PATTERNS)} "
            f"Give a regex, or one of: {', '.join(NAMED_PATTERNS)}."
        )
    count = _POSSESSIVE_COUNT.search(pattern)
    if count:
        raise InputError(
            f"In --split-pattern, `tokenizers` reads {count[0]} as any number of such groups, and tiktoken as one. "
            "Remove the +, or put the group in (?:...) before it."
        )
    try:
        Pipeline({"pre_tokenizer": split_step(pattern)})
    except InputError:
        raise InputError(f"--split-pattern {pattern[:60]!r} is no regex that `tokenizers` reads. Correct it.") from None
    return pattern


def matches_all_text(pattern: str) -> bool:
    """Whether nothing lies between its matches, going by the built-in texts."""
    between = Pipeline({"pre_tokenizer": split_step(pattern) | {"behavior": "Removed"}})
    return not any(map(between.split, PROBES))
