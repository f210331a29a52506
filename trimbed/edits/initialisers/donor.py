"""Rows for a model that moves onto another model's tokenizer, from what that donor knows of each token.

A missing token is written as a sparse mix of shared tokens in the donor's table, and the same mix is taken in ours
(Goddard and Fernandes Neto, 2025). Some shared tokens are held out, since their right rows are known. They tell how
much to add of the token's own pieces, and whether the outcome is nearer the truth than `composed` is.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.edit import VocabEdit
from trimbed.edits.initialisers import blend, mean_of_pieces
from trimbed.edits.initialisers.inputs import NewTokens
from trimbed.edits.initialisers.mixing import Rows
from trimbed.edits.initialisers.pursuit import Pursuit
from trimbed.edits.initialisers.typical import typical_ids
from trimbed.edits.rowmap import NEW
from trimbed.edits.tables import OldTable

Ids = NDArray[np.int64]

_ANCHOR_BYTES = 1 << 28  # of the donor's rows in memory
_MOST_ANCHORS = 50_000
_TOKENS_AT_ONCE = 128
_MOST_HELD_OUT = 500
_FEWEST_HELD_OUT = 20
# A near tie goes to `composed`, which gives up some cosine on purpose to make a new token rarer.
_LEAD_TO_WIN = 0.1


class Trial(NamedTuple):
    """How the two do on the held-out tokens of one table, as mean cosines with the true rows."""

    donor: float
    composed: float
    weights: Rows  # of the mix, and of the pieces' mean

    @property
    def donor_wins(self) -> bool:
        return self.donor > self.composed + _LEAD_TO_WIN


class _HeldOut(NewTokens):
    """Old tokens, treated as if they were new."""

    @cached_property
    def ordinary(self) -> dict[str, int]:
        hidden = set(self.tokens)
        return {token: i for token, i in super().ordinary.items() if token not in hidden}


class DonorMix:
    def __init__(self, donor: OldTable, edit: VocabEdit, new: NewTokens, tables: Collection[OldTable]) -> None:
        """`tables` are the model's own, which will get the mix."""
        rows = min(table.rows for table in tables)
        self._donor = donor
        self._new = new
        self._new_ids = np.array(edit.rows.ids_of(NEW))
        usable = {i for i in new.ordinary.values() if i < rows}
        ordinary = np.array(sorted(usable))
        for table in tables:
            usable.intersection_update(typical_ids(table, ordinary)[0].tolist())
        self._shared = {a: b for a, b in edit.rows.id_map.items() if a in usable and b < donor.rows}
        examples = new.examples[np.isin(new.examples[:, 0], list(self._shared)) & (new.examples < rows).all(axis=1)]
        # The rarer half, since missing tokens are rare too. Most of those stay, to be mixed.
        rare = examples[len(examples) // 2 :]
        self._held_out = rare[:: max(3, len(rare) // _MOST_HELD_OUT)]

    @property
    def is_possible(self) -> bool:
        return len(self._held_out) >= _FEWEST_HELD_OUT

    def trial(self, table: OldTable) -> Trial:
        ids = self._held_out[:, 0]
        tokens = [self._new.old.tokens[i] for i in ids.tolist()]
        held_out = _HeldOut(self._new.old, tokens, self._held_out[:, 1:].tolist(), lambda: np.zeros_like(ids))
        centre = _mean_row(table, self._anchors)
        truth = table.read(ids) - centre
        mixed = self._apply(self._held_out_mix, table, centre)
        terms = np.stack([mixed, mean_of_pieces(table, held_out) - centre], axis=-1)
        weights = np.linalg.lstsq(terms.reshape(-1, 2), truth.reshape(-1))[0]
        return Trial(_cosine(terms @ weights, truth), _cosine(blend(table, held_out) - centre, truth), weights)

    def rows(self, table: OldTable, trial: Trial) -> Rows:
        centre = _mean_row(table, self._anchors)
        rows = mean_of_pieces(table, self._new)
        mixed = self._apply(self._new_mix, table, centre)
        places = self._places_to_mix
        rows[places] = centre + trial.weights[0] * mixed + trial.weights[1] * (rows[places] - centre)
        return rows

    @cached_property
    def _places_to_mix(self) -> Ids:
        """A token that the model reads as one of its own needs no estimate, and a special one has no pieces."""
        has_several = np.array([len(ids) > 1 for ids in self._new.pieces])
        return np.flatnonzero(has_several & (self._new_ids < self._donor.rows))

    @cached_property
    def _anchors(self) -> Ids:
        """The old ids of the tokens that mixes are made of."""
        ids = np.setdiff1d(list(self._shared), self._held_out[:, 0])
        most = min(_MOST_ANCHORS, _ANCHOR_BYTES // self._donor.mean.nbytes)
        return ids[np.linspace(0, len(ids) - 1, min(len(ids), most), dtype=np.int64)]

    @cached_property
    def _pursuit(self) -> tuple[Pursuit, Rows]:
        """With the centre of the donor's rows."""
        ids = self._in_the_donor(self._anchors)
        centre = _mean_row(self._donor, ids)
        atoms = np.empty((len(ids), centre.size), np.float32)
        for part in _parts(len(ids), self._donor.rows_at_once):
            atoms[part] = self._donor.read(ids[part]) - centre
        return Pursuit(atoms), centre

    @cached_property
    def _held_out_mix(self) -> list[tuple[Ids, Rows]]:
        return self._mix(self._in_the_donor(self._held_out[:, 0]))

    @cached_property
    def _new_mix(self) -> list[tuple[Ids, Rows]]:
        return self._mix(self._new_ids[self._places_to_mix])

    def _in_the_donor(self, old_ids: Ids) -> Ids:
        return np.array([self._shared[i] for i in old_ids.tolist()])

    def _mix(self, donor_ids: Ids) -> list[tuple[Ids, Rows]]:
        pursuit, centre = self._pursuit
        parts = _parts(len(donor_ids), _TOKENS_AT_ONCE)
        return [pursuit.mix(self._donor.read(donor_ids[part]) - centre) for part in parts]

    def _apply(self, mix: list[tuple[Ids, Rows]], table: OldTable, centre: Rows) -> Rows:
        """As differences from the centre."""
        mixed = [np.zeros((0, centre.size), np.float32)]
        for atoms, weights in mix:
            rows = table.read(self._anchors[atoms].reshape(-1)).reshape(*atoms.shape, -1) - centre
            mixed.append((weights[:, None, :] @ rows)[:, 0])
        return np.concatenate(mixed)


def _parts(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _mean_row(table: OldTable, ids: Ids) -> Rows:
    total = sum(rows.sum(axis=0) for rows in table.blocks(ids))
    return np.asarray(total / len(ids), np.float32)


def _cosine(rows: Rows, others: Rows) -> float:
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(others, axis=1)
    return float(np.mean((rows * others).sum(axis=1) / lengths.clip(min=1e-30)))
