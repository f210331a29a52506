"""Counts tokens with a fast engine, many times as fast as `tokenizers`, wherever the two are seen to agree.

Such an engine is close to exact but not exact. So it gets only the texts that `Vetting` trusts, and the rest go to
`tokenizers`. A sample of every batch is compared as well; after a difference there, everything goes to `tokenizers`.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimbed.corpus.counting.batch import Batch
from trimbed.corpus.counting.fast_tokenizer import FastTokenizer, FlatIds, worth_trying
from trimbed.corpus.counting.log import EngineLog
from trimbed.corpus.counting.vetting import Vetting
from trimbed.corpus.windows import LONGEST_RUN, ends_inside_a_run
from trimbed.trainers.patterns import keeps_phrases
from trimbed.vocab import TokenizerSpec

_WORTH_STARTING = 1_500_000  # characters; fewer take less time than loading and vetting the fast engine
_CHARACTERS_PER_LOAD = 75_000_000  # its cache of words has no bound, so it is loaded afresh
_CHARACTERS_FOR_A_TEXT = 100  # in a word list, each text is a new word for that cache
_FIRST_SAMPLE, _LATER_SAMPLES = 60_000, 4_000  # characters
_REFERENCE_BATCH = 500_000  # characters; `tokenizers` needs over 100 bytes for each


class Encoded(NamedTuple):
    order: NDArray[np.int64]  # the texts' indices, in the order that they were encoded
    ids: NDArray[np.uint32]  # of all texts, end to end
    lengths: NDArray[np.int64]
    vocab_size: int
    characters: set[str]  # other than printable ASCII

    def counts(self, weights: ArrayLike) -> NDArray[np.float64]:
        """Occurrences by token id, given a weight for each text."""
        by_token = np.repeat(np.asarray(weights, np.float64)[self.order], self.lengths)
        return np.bincount(self.ids, by_token, self.vocab_size).astype(np.float64)

    def tokens_per_text(self) -> NDArray[np.int64]:
        return self.lengths[np.argsort(self.order)]


class _Part(NamedTuple):
    """Some of a batch's texts, encoded by one engine."""

    order: NDArray[np.int64]
    ids: NDArray[np.uint32]
    lengths: NDArray[np.int64]


class CountingEngine:
    def __init__(self, spec: TokenizerSpec, *, reference_only: bool = False, is_one_of_many: bool = False) -> None:
        """One of many starts the fast engine at once, so that its log does not depend on the share that it gets."""
        self.is_fast = False
        self.log = EngineLog()
        self._is_one_of_many = is_one_of_many
        self._spec = spec
        self._may_start = not reference_only
        self._sample_size = _FIRST_SAMPLE
        self._characters_since_load = 0

    def encode(self, texts: Sequence[str]) -> Encoded:
        return self.encode_batch(Batch(texts))

    def encode_batch(self, batch: Batch) -> Encoded:
        self.log.met_a_cut_run |= bool(batch.where(ends_inside_a_run, at_least=LONGEST_RUN).any())
        self.log.met_a_long_text |= bool(batch.lengths.max(initial=0) > LONGEST_RUN)
        self.log.characters += int(batch.lengths.sum())
        self._start_or_reload(batch)
        parts = self._encode_fast(batch) if self.is_fast else []
        is_left = np.ones(len(batch.texts), bool)
        for part in parts:
            is_left[part.order] = False
        parts += self._encode_with_reference(batch, np.flatnonzero(is_left))
        order, ids, lengths = map(np.concatenate, zip(*parts, strict=True))
        return Encoded(order, ids, lengths, self._spec.size, set(map(chr, batch.distinct_characters.tolist())))

    def notes(self) -> list[str]:
        """What the user should know about how the text so far was counted."""
        on_speed = self.log.notes_on_speed() if self.log.characters >= _WORTH_STARTING else []
        return on_speed + self.log.notes_on_cuts(keeps_phrases(self._spec))

    def _start_or_reload(self, batch: Batch) -> None:
        self._characters_since_load += int(batch.lengths.clip(min=_CHARACTERS_FOR_A_TEXT * self.is_fast).sum())
        if self._may_start and (self._is_one_of_many or self._characters_since_load >= _WORTH_STARTING):
            self._may_start = False
            self.is_fast = any(map(self._try, worth_trying(self._spec)))
            self.log.failed_probes |= not self.is_fast
        elif self.is_fast and self._characters_since_load >= _CHARACTERS_PER_LOAD:
            self._fast.load()
            self._characters_since_load = 0

    def _try(self, library: type[FastTokenizer]) -> bool:
        fast = library(self._spec)
        vetting = Vetting(self._spec, fast)
        if not vetting.passes_probes():
            return False
        self._fast, self._vetting = fast, vetting
        return True

    def _encode_fast(self, batch: Batch) -> list[_Part]:
        chosen = np.flatnonzero(self._vetting.trusted(batch))
        encoded = self._fast.encode(batch.select(chosen))
        if encoded is not None:
            chosen, encoded = self._without_doubtful(chosen, encoded)
        if encoded is None or not self._sample_agrees(batch, chosen, encoded):
            self.is_fast = False
            self.log.differed = True
            return []
        characters = int(batch.lengths[chosen].sum())
        self.log.fast_characters += characters
        self.log.slow_characters += int(batch.lengths.sum()) - characters
        return [_Part(chosen, *encoded)]

    def _without_doubtful(self, chosen: NDArray[np.int64], encoded: FlatIds) -> tuple[NDArray[np.int64], FlatIds]:
        is_kept = ~self._vetting.doubtful(encoded)
        if is_kept.all():
            return chosen, encoded
        return chosen[is_kept], FlatIds(encoded.ids[np.repeat(is_kept, encoded.lengths)], encoded.lengths[is_kept])

    def _sample_agrees(self, batch: Batch, chosen: NDArray[np.int64], encoded: FlatIds) -> bool:
        stride = max(1, int(batch.lengths[chosen].sum()) // self._sample_size)
        self._sample_size = _LATER_SAMPLES
        sampled = range(min(stride, len(chosen)) // 2, len(chosen), stride)
        return self._spec.encoder.encode(batch.select(chosen[sampled])) == encoded.of_texts(sampled)

    def _encode_with_reference(self, batch: Batch, indices: NDArray[np.int64]) -> Iterator[_Part]:
        group_of = np.cumsum(batch.lengths[indices] + 20) // _REFERENCE_BATCH
        for group in np.split(indices, np.flatnonzero(np.diff(group_of)) + 1):
            encoded = self._spec.encoder.encode(batch.select(group))
            ids = np.fromiter(chain.from_iterable(encoded), np.uint32)
            yield _Part(group, ids, np.fromiter(map(len, encoded), np.int64))
