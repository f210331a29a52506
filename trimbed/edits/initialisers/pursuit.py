"""Orthogonal matching pursuit: writes a vector as a mix of a few others, chosen one at a time."""

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.initialisers.mixing import Rows

# Choosing among the nearest few is quicker than choosing among all, and carries over to another table better.
_CANDIDATES = 64
_TERMS = 32
_RIDGE = 0.3


class Pursuit:
    def __init__(self, atoms: Rows) -> None:
        """It takes `atoms` over, and changes them."""
        self._lengths = np.linalg.norm(atoms, axis=1).clip(min=1e-12)
        atoms /= self._lengths[:, None]
        self._directions = atoms

    def mix(self, targets: Rows) -> tuple[NDArray[np.int64], Rows]:
        """For each target, which atoms it takes and their weights. Memory grows with targets times atoms."""
        likeness = targets @ self._directions.T
        count = min(_CANDIDATES, len(self._directions))
        candidates = np.argpartition(likeness, -count, axis=1)[:, -count:]
        each = np.arange(len(targets))[:, None]
        near = self._directions[candidates]
        gram = near @ near.transpose(0, 2, 1) + _RIDGE * np.eye(count, dtype=np.float32)
        wanted = likeness[each, candidates]

        chosen = np.zeros((len(targets), 0), np.int64)
        unexplained = wanted
        for _ in range(min(_TERMS, count)):
            gains = np.abs(unexplained)
            gains[each, chosen] = -1
            chosen = np.column_stack([chosen, gains.argmax(axis=1)])
            of_chosen = gram[each, chosen]
            among_chosen = np.take_along_axis(of_chosen, chosen[:, None, :], axis=2)
            weights = np.linalg.solve(among_chosen, wanted[each, chosen][..., None])[..., 0]
            unexplained = wanted - (weights[:, None, :] @ of_chosen)[:, 0]
        atoms = candidates[each, chosen]
        return atoms, weights / self._lengths[atoms]
