"""Weighted sums and means of a table's rows."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.tables import OldTable

Rows = NDArray[np.float32]
Ids = NDArray[np.int64]

_MOST_VALUES_TO_READ = 1 << 25


class Mixture(NamedTuple):
    """Recipes for `length` rows. Each place in the arrays is an entry: a row takes so much of an old one."""

    length: int
    targets: Ids
    ids: Ids
    weights: Rows

    @classmethod
    def evenly(cls, ids_by_row: Sequence[Sequence[int]]) -> "Mixture":
        """An id that is listed twice counts twice."""
        ids = np.fromiter(chain.from_iterable(ids_by_row), np.int64)
        targets = np.repeat(np.arange(len(ids_by_row)), np.fromiter(map(len, ids_by_row), np.int64))
        return cls(len(ids_by_row), targets, ids, np.ones(len(ids), np.float32))

    @classmethod
    def of_means(cls, parts: Sequence[tuple[float, "Mixture"]]) -> "Mixture":
        """Each row takes so much of its weighted mean in each of the parts."""
        return cls(
            length=parts[0][1].length,
            targets=np.concatenate([part.targets for _, part in parts]),
            ids=np.concatenate([part.ids for _, part in parts]),
            weights=np.concatenate([share * part.weights / part.totals()[part.targets, 0] for share, part in parts]),
        )

    def weighted(self, weights: Sequence[float]) -> "Mixture":
        return self._replace(weights=np.array(weights, np.float32))

    def only(self, kept: NDArray[np.bool_]) -> "Mixture":
        return Mixture(self.length, self.targets[kept], self.ids[kept], self.weights[kept])

    def totals(self) -> Rows:
        """The weight of each row, as a column."""
        return np.bincount(self.targets, self.weights, self.length).astype(np.float32)[:, None]


def weighted_sums(table: OldTable, mixture: Mixture) -> Rows:
    """Reads each row that it needs once, and holds no more than 128 MB of them."""
    from scipy.sparse import csr_array

    width = table.mean.size
    is_needed = np.bincount(mixture.ids) > 0
    ids = np.flatnonzero(is_needed)
    columns = (np.cumsum(is_needed) - 1)[mixture.ids]
    weights = csr_array((mixture.weights, (mixture.targets, columns)), (mixture.length, len(ids)))
    step = max(1, _MOST_VALUES_TO_READ // width)
    sums: Rows = weights[:, :step] @ table.gather(ids[:step])
    for start in range(step, len(ids), step):
        sums += weights[:, start : start + step] @ table.gather(ids[start : start + step])
    return sums


def mix(table: OldTable, mixture: Mixture, otherwise: Rows) -> Rows:
    """Weighted means of old rows, and `otherwise` for a row with no weights."""
    totals = mixture.totals()
    rows = weighted_sums(table, mixture)
    rows /= totals.clip(min=1e-30)
    rows[totals[:, 0] <= 0] = otherwise
    return rows
