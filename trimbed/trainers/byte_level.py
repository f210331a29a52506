"""Trains byte-level BPE with `rustbpe`, for the pipelines that it can follow."""

from collections.abc import Iterable
from itertools import pairwise, repeat

from trimbed.trainers.libraries import Trained, word_stages
from trimbed.trainers.patterns import GPT2_AFTER_DIGITS, NAMED_PATTERNS, PORTABLE_PATTERNS, pattern_of
from trimbed.vocab.bytelevel import to_symbols
from trimbed.vocab.spec import Document, TokenizerSpec

_EACH_DIGIT = {"type": "Digits", "individual_digits": True}


def only_pattern(spec: TokenizerSpec) -> str | None:
    """The pattern of a byte-level pre-tokenizer that splits by one pattern and does nothing else."""
    return _only_pattern(spec.steps("pre_tokenizer"))


def _only_pattern(steps: list[Document]) -> str | None:
    *before, last = steps or [{}]
    if last.get("type") != "ByteLevel" or last.get("add_prefix_space", True):
        return None
    if last.get("use_regex", True):
        return None if before else NAMED_PATTERNS["gpt2"]
    return pattern_of(before[0]) if len(before) == 1 else None


def portable_pattern(spec: TokenizerSpec) -> str | None:
    """The pattern of the words to learn from, if it means the same to `rustbpe` and `regex` as to `tokenizers`."""
    steps = TokenizerSpec(word_stages(spec) | {"model": spec.model}).steps("pre_tokenizer")
    if steps[:1] == [_EACH_DIGIT] and _only_pattern(steps[1:]) == NAMED_PATTERNS["gpt2"]:  # as SmolLM and StarCoder
        return GPT2_AFTER_DIGITS
    pattern = _only_pattern(steps)
    return pattern if pattern in PORTABLE_PATTERNS else None


def train_byte_level(spec: TokenizerSpec, texts: Iterable[str], pattern: str, size: int) -> Trained:
    import rustbpe

    if spec.steps("normalizer"):
        texts = map(spec.pipeline.normalize, texts)
    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(iter(texts), size, buffer_size=1024, pattern=pattern)
    tokens = [to_symbols(bytes(token)) for token, _ in trainer.get_mergeable_ranks()]
    # It gives tokens without their merges. A token's merge is the last step of encoding it with the earlier ones.
    ranks: dict[tuple[str, str], int] = {}
    for token in tokens[256:]:
        parts = list(token)
        while len(parts) > 2:
            ranks_of_pairs = list(map(ranks.get, pairwise(parts), repeat(size)))
            at = ranks_of_pairs.index(min(ranks_of_pairs))
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        ranks[parts[0], parts[1]] = len(ranks)
    return Trained(tokens, list(ranks))
