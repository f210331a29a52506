"""The families whose tokens stand alone."""

import math
import re

from trimbed.backends.base import VocabBackend, by_rank
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.unigram import lowest_scoring_id

_PLACEHOLDER = re.compile(r"\[unused\d+\]")


class WordLevelBackend(VocabBackend):
    model_type = "WordLevel"


class WordPieceBackend(VocabBackend):
    model_type = "WordPiece"

    def stand_ins(self, spec: TokenizerSpec, missing: set[str]) -> set[str]:
        inner = {form[-1] for form in missing if len(form) > 1 or not spec.prefix}
        return {
            token
            for token in spec.model_tokens.values()
            if token[:1] in missing
            or not inner.isdisjoint(token[len(spec.prefix) :] if token.startswith(spec.prefix) else token[1:])
        }

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        # Single characters lead the file in code-point order, which says nothing about their use.
        longer = [i for i, token in spec.model_tokens.items() if len(token.removeprefix(spec.prefix)) > 1]
        return by_rank([i for i in longer if not _PLACEHOLDER.fullmatch(spec.tokens[i])], spec)


class UnigramBackend(VocabBackend):
    model_type = "Unigram"

    def structural_tokens(self, spec: TokenizerSpec) -> set[str]:
        return super().structural_tokens(spec) | {spec.model_tokens[spec.derived(lowest_scoring_id)]}

    def stand_ins(self, spec: TokenizerSpec, missing: set[str]) -> set[str]:
        return {token for token in spec.model_tokens.values() if not missing.isdisjoint(token)}

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        # A score of zero marks a control or user-defined piece, not a certain one.
        return {i: math.exp(score) if score < 0 else 0.0 for i, (_, score) in enumerate(spec.model["vocab"])}
