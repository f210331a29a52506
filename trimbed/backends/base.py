"""What selection needs to know about a tokenizer family."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from trimbed.vocab import TokenizerSpec, bytelevel


class VocabBackend:
    """The selection constraints of one `model.type`. A subclass overrides what its family does differently."""

    model_type: ClassVar[str]

    def structural_tokens(self, spec: TokenizerSpec) -> set[str]:
        """Tokens that can never go: the unknown token, and whatever keeps a lossless tokenizer lossless."""
        tokens = {spec.tokens[token_id] for token_id in spec.fallback_bytes}
        if spec.unk_id is not None:
            tokens.add(spec.tokens[spec.unk_id])
        # A marker spelled in fallback bytes would decode to itself, not to a space.
        characters = {spec.space_marker} if spec.space_marker else set()
        if spec.is_byte_level:
            characters.update(bytelevel.SYMBOL_OF_BYTE.values())
        forms = {start + c + end for c in characters for start in ("", spec.prefix) for end in ("", spec.suffix)}
        return tokens | (forms & spec.vocab.keys())

    def dependencies(self, spec: TokenizerSpec) -> Mapping[int, Iterable[int]]:
        """The ids that each id is built from, and cannot be produced without."""
        return {}

    def stand_ins(self, spec: TokenizerSpec, missing: set[str]) -> set[str]:
        """Longer tokens to keep for characters that have no token of their own in some position."""
        return set()

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        """How often the tokenizer expects each token, on any scale. By default ids are taken as frequency ranks."""
        return by_rank(list(spec.model_tokens), spec)


def by_rank(commonest_first: list[int], spec: TokenizerSpec) -> dict[int, float]:
    """Frequencies that fall off with rank (Zipf's law). Tokens that are not listed come last."""
    listed = {token_id: 1 / (rank + 100) for rank, token_id in enumerate(commonest_first)}
    return dict.fromkeys(spec.model_tokens, 1 / (len(listed) + 100)) | listed
