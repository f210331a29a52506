"""Weighted sums and means of a table's rows."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.tables import OldTable

Rows = NDArray[np.float32]
Ids = NDArray[np.int64]

_ENTRIES_AT_ONCE = 512  # the work on each grows with their number


class Mixture(NamedTuple):
    """Recipes for `length` rows. Each place in the arrays is an entry: a row takes so much of an old one."""

    length: int
    targets: Ids  # those of one row lie together
    ids: Ids
    weights: Rows

    @classmethod
    def evenly(cls, ids_by_row: Sequence[Sequence[int]]) -> "Mixture":
        """An id that is listed twice counts twice."""
        ids = np.fromiter(chain.from_iterable(ids_by_row), np.int64)
        targets = np.repeat(np.arange(len(ids_by_row)), np.fromiter(map(len, ids_by_row), np.int64))
        return cls(len(ids_by_row), targets, ids, np.ones(len(ids), np.float32))

    def weighted(self, weights: Sequence[float]) -> "Mixture":
        return self._replace(weights=np.array(weights, np.float32))

    def only(self, kept: NDArray[np.bool_]) -> "Mixture":
        return Mixture(self.length, self.targets[kept], self.ids[kept], self.weights[kept])

    def totals(self) -> Rows:
        """The weight of each row, as a column."""
        return np.bincount(self.targets, self.weights, self.length).astype(np.float32)[:, None]


def weighted_sums(table: OldTable, mixture: Mixture) -> Rows:
    sums = np.zeros((mixture.length, table.mean.size), np.float32)
    for start in range(0, len(mixture.ids), _ENTRIES_AT_ONCE):
        part = slice(start, start + _ENTRIES_AT_ONCE)
        targets, row = np.unique(mixture.targets[part], return_inverse=True)
        ids, column = np.unique(mixture.ids[part], return_inverse=True)
        # A small matrix of mostly zeros is far quicker to multiply by than the rows are to add up one by one.
        weights = np.zeros((len(targets), len(ids)), np.float32)
        np.add.at(weights, (row, column), mixture.weights[part])
        sums[targets] += weights @ table.read(ids)
    return sums


def mix(table: OldTable, mixture: Mixture, otherwise: Rows) -> Rows:
    """Weighted means of old rows, and `otherwise` for a row with no weights."""
    totals = mixture.totals()
    rows = weighted_sums(table, mixture)
    rows /= totals.clip(min=1e-30)
    rows[totals[:, 0] <= 0] = otherwise
    return rows
