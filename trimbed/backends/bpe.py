"""Byte-pair encoding, where a token can be produced only if its parts can."""

from trimbed.backends.base import VocabBackend, by_rank
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.merging import Merger


class BpeBackend(VocabBackend):
    model_type = "BPE"

    def dependencies(self, spec: TokenizerSpec) -> dict[int, tuple[int, ...]]:
        """The parts of the merge that encoding really applies, which need not be the first one listed."""
        candidates: dict[str, list[str]] = {}
        for left, right in spec.merges:
            candidates.setdefault(spec.merge_result(left, right), []).extend((left, right))
        merger, vocab, dependencies = Merger(spec), spec.model["vocab"], {}
        for token, parts in candidates.items():
            applied = merger.last_merges(token) if len(parts) > 2 else []
            # With nothing applied, the token is unreachable or built from fallback bytes: every route is kept.
            needed = [part for merge in applied for part in (merge.left, merge.right)] or parts
            try:
                dependencies[vocab[token]] = tuple([vocab[part] for part in needed])
            except KeyError as error:
                raise InputError(
                    f"tokenizer.json is malformed: a merge uses {error}, which is not in the vocabulary. "
                    "Restore or export it again."
                ) from None
        return dependencies

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        # Training merges the most frequent pair first.
        return by_rank(list(dict.fromkeys(spec.vocab[spec.merge_result(*merge)] for merge in spec.merges)), spec)
