"""Counts text shard by shard, holding a tenth of it out."""

import heapq
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimbed.corpus.counting.batch import Batch
from trimbed.corpus.counting.counts import Tally
from trimbed.corpus.counting.engine import CountingEngine
from trimbed.corpus.windows import Window

SHARD_CHARACTERS = 4_000_000
_SHARD_TEXTS = 100_000
HOLD_OUT_ONE_IN = 10
_SAMPLE_TEXTS = 1000
_SAMPLE_CHARACTERS = 600


class Shard(NamedTuple):
    main: list[Window]
    held_out: list[Window]


class WeightedBatch(NamedTuple):
    batch: Batch
    weights: list[int]  # of each text


class PartCounts(NamedTuple):
    ids: NDArray[np.int64]
    counts: NDArray[np.float64]
    characters: set[str]

    @classmethod
    def of(cls, by_id: NDArray[np.float64], characters: set[str]) -> "PartCounts":
        ids = np.flatnonzero(by_id != 0)
        return cls(ids, by_id[ids], characters)


class Totals:
    """Adds up the counts of shards: in one row those of the main part, and in another those held out."""

    def __init__(self, vocab_size: int) -> None:
        self._counts = np.zeros((2, vocab_size))
        self._characters: list[set[str]] = [set(), set()]

    def add(self, parts: Sequence[PartCounts]) -> None:
        for index, part in enumerate(parts):
            self._counts[index, part.ids] += part.counts
            self._characters[index].update(part.characters)

    def parts(self) -> list[PartCounts]:
        return list(map(PartCounts.of, self._counts, self._characters))

    def tallies(self) -> list[Tally]:
        tallies = []
        for ids, counts, characters in self.parts():
            by_id = dict(zip(ids.tolist(), counts.astype(np.int64).tolist(), strict=True))
            tallies.append(Tally(by_id, "".join(sorted(characters))))
        return tallies


class Sample:
    """A few short texts from each tally, kept in memory for checks and estimates, and never written."""

    def __init__(self) -> None:
        # Heaps of (key, text). The highest stay: a random sample that is the same in whatever order texts come.
        self._main: list[tuple[int, str]] = []
        self._held_out: list[tuple[int, str]] = []

    def offer(self, window: Window, key: int, held_out: bool) -> None:
        heap = self._held_out if held_out else self._main
        if len(heap) < _SAMPLE_TEXTS:
            heapq.heappush(heap, (key, _beginning(window)))
        elif key >= heap[0][0]:
            heapq.heappushpop(heap, (key, _beginning(window)))

    def add(self, other: "Sample") -> None:
        # A sorted list is a heap.
        self._main = sorted(self._main + other._main)[-_SAMPLE_TEXTS:]
        self._held_out = sorted(self._held_out + other._held_out)[-_SAMPLE_TEXTS:]

    @property
    def held_out(self) -> list[str]:
        return [text for _, text in sorted(self._held_out)]

    @property
    def main(self) -> list[str]:
        return [text for _, text in sorted(self._main)]

    @property
    def texts(self) -> list[str]:
        """Held-out texts first, then others where there are too few."""
        return (self.held_out + self.main)[:_SAMPLE_TEXTS]


def _beginning(window: Window) -> str:
    text = window.text[window.shared : window.shared + _SAMPLE_CHARACTERS]
    if len(text) == _SAMPLE_CHARACTERS:
        text = text.rsplit(" ", 1)[0]  # the last word may be cut
    return text


def batches_of(shard: Iterable[Sequence[tuple[str, int]]]) -> list[WeightedBatch]:
    """All the work on a shard that needs no tokenizer."""
    batches = []
    for windows in shard:
        overlaps = [text[:shared] for text, shared in windows if shared]
        texts = [text for text, _ in windows]
        # Text that two windows share is counted in both, so it is taken off once.
        batches.append(WeightedBatch(Batch(texts + overlaps), [1] * len(texts) + [-1] * len(overlaps)))
    return batches


def count_batches(engine: CountingEngine, batches: Iterable[WeightedBatch]) -> list[PartCounts]:
    """For those of a shard: the counts of the main part, and those of the held-out part."""
    parts = []
    for batch, weights in batches:
        encoded = engine.encode_batch(batch)
        parts.append(PartCounts.of(encoded.counts(weights), encoded.characters))
    return parts


def held_out_key(window: Window) -> tuple[int, bool]:
    """A hash, and whether it is held out. Going by content is repeatable, and keeps copies of a text on one side."""
    key = zlib.crc32(window.text[-256:].encode(errors="replace"))
    return key, key % HOLD_OUT_ONE_IN == 0


def shards(windows: Iterable[Window], sample: Sample) -> Iterator[Shard]:
    shard = Shard([], [])
    characters = 0
    for window in windows:
        key, held_out = held_out_key(window)
        sample.offer(window, key, held_out)
        part = shard.held_out if held_out else shard.main
        part.append(window)
        characters += len(window.text)
        if characters >= SHARD_CHARACTERS or len(shard.main) >= _SHARD_TEXTS:
            yield shard
            shard = Shard([], [])
            characters = 0
    yield shard
