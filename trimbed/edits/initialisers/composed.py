"""The default initialiser: rows composed in the way that the table composes its own tokens.

A table holds thousands of tokens that are two others joined. A ridge regression on those learns what a row takes
from its first piece (mostly how it is predicted) and from its last (mostly how it is read). That is blended with the
pieces' mean, with old tokens that begin or end alike or have the same place in a word, and with the corpus's mean row.
A row that is predicted is then made rarer, along the direction in which the table tells frequent tokens from rare
ones, by more if the corpus seldom uses the token.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trimbed.edits.initialisers.inputs import NewTokens
from trimbed.edits.initialisers.mixing import Ids, Mixture, Rows, mix, weighted_sums
from trimbed.edits.initialisers.typical import typical_ids
from trimbed.edits.tables import OldTable

TERMS: tuple[str, ...] = ("mean", "long pieces", "first", "last", "from first", "from last", "same start", "same end")
TERMS += ("word start", "inside a word", "corpus")
# By the table's use, a weight for each of TERMS and then four for `Rarity.adjust`. benchmarks/extension_weights.py
# fits them. An output row only averages old rows, since a head can be far more sensitive than its values suggest.
WEIGHTS = {
    "tied": (0.22, 0.19, -0.13, -0.01, 0.71, 0.52, 0.19, 0.19, 0.49, 0.38, 0.62, 0.78, 0.33, 0.02, 0.28),
    "input": (0.15, 0.15, 0.0, 0.4, 0.4, 0.2, 0.3, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "output": (0.2, 0.0, 0.5, 0.0, 0.0, 0.0, 0.25, 0.05, 0.0, 0.0, 0.0, 0.0, 0.0, 0.2, 0.0),
    "encoder": (0.1, 1.0, -0.05, -0.15, 0.2, 0.5, 0.2, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
}
WIDEST_TABLE = 8192  # the regression's memory grows with the square of the width
_MOST_SAMPLED_ROWS = 50_000


class Rarity(NamedTuple):
    score: Any  # a centred row times this estimates the token's log frequency, relative to the average token's
    direction: Any  # how frequent tokens differ from rare ones, scaled so that a step changes that score by one

    def adjust(self, rows: Any, log_uses: Any, weights: Any) -> Any:
        """Takes away a share of each row's score, and a constant, then follows the corpus. Torch's tensors do too."""
        share, constant, along_direction, along_score = weights
        steps = along_direction * log_uses - share * (rows @ self.score) - constant
        shortest = self.score / (self.score @ self.score + 1e-30)  # the least change that moves the score by one
        adjusted = steps[:, None] * self.direction
        adjusted += along_score * log_uses[:, None] * shortest
        adjusted += rows
        return adjusted


class Composer:
    def __init__(self, table: OldTable, new: NewTokens) -> None:
        table = table.held_if_small()  # each row is read many times
        self._table = table
        self._new = new
        ids = np.array([i for i in new.ordinary.values() if i < table.rows], np.int64)
        self._typical, self._spread = typical_ids(table, ids)
        self._sample = self._typical[:: len(self._typical) // _MOST_SAMPLED_ROWS + 1]
        shift = sum(rows.sum(axis=0) for rows in self._blocks(self._sample, table.mean)) / len(self._sample)
        self.centre: Rows = table.mean + shift

    def rows(self) -> Rows:
        weights = WEIGHTS[self._table.use]
        rows = self.blend(dict(zip(TERMS, weights, strict=False)))
        adjustments = weights[len(TERMS) :]
        if any(adjustments):
            rows = self.rarity().adjust(rows, self._new.log_uses, adjustments)
        rows += self.centre
        return rows

    def blend(self, weights: Mapping[str, float]) -> Rows:
        """The weighted sum of some of TERMS, each a difference from the centre."""
        used = {term: weight for term, weight in weights.items() if weight}
        if "corpus" not in used:
            return self._of_each_token(used)
        with ThreadPoolExecutor(1) as pool:  # encoding the corpus lets go of the interpreter
            of_corpus = pool.submit(self._of_corpus)
            rows = self._of_each_token(used)
        rows += used["corpus"] * of_corpus.result()
        return rows

    def _of_each_token(self, used: Mapping[str, float]) -> Rows:
        new = self._new
        pieces = Mixture.evenly(new.pieces)
        first = Mixture.evenly([ids[:1] for ids in new.pieces])
        last = Mixture.evenly([ids[-1:] for ids in new.pieces])

        # The means of old rows are all taken at once.
        means: dict[str, Callable[[], Mixture]] = {
            "mean": lambda: pieces,
            "long pieces": lambda: self._by_length(pieces),
            "first": lambda: first,
            "last": lambda: last,
            "same start": lambda: self._typical_only(new.same_start),
            "same end": lambda: self._typical_only(new.same_end),
        }
        parts = [(used[term], mixture()) for term, mixture in means.items() if term in used]
        rows = self._centred_sums(Mixture.of_means(parts or [(0, pieces)]))

        for term, piece, half in (("from first", first, 0), ("from last", last, 1)):
            if term in used:
                self._add_predicted(rows, piece, used[term] * np.split(self._regression, 2)[half])
        for term, starts_word in (("word start", True), ("inside a word", False)):
            if term in used:
                self._add_mean_of_its_place(rows, first, used[term], starts_word=starts_word)
        return rows

    def rarity(self) -> Rarity:
        """Regresses log frequency on the rows, taking the tokenizer's own ranking for the frequencies."""
        prior = self._new.old_prior
        width = self.centre.size
        ids = np.array([i for i in self._sample.tolist() if prior.get(i)], np.int64)
        if len(ids) < 2 * width:  # too few to tell a direction from chance
            return Rarity(np.zeros(width, np.float32), np.zeros(width, np.float32))
        logs = np.log([prior[i] for i in ids.tolist()]).astype(np.float32)
        logs -= logs.mean()
        gram = np.zeros((width, width), np.float32)
        cross = np.zeros(width, np.float32)
        done = 0
        for rows in self._blocks(ids, self.centre):
            gram += rows.T @ rows
            cross += rows.T @ logs[done : done + len(rows)]
            done += len(rows)
        score = _ridge(gram, cross, len(ids))
        return Rarity(score, cross / max(float(cross @ score), 1e-30))

    @cached_property
    def _regression(self) -> Rows:
        """The matrix that best turns the rows of a left and a right piece, side by side, into the whole's row."""
        examples = self._new.examples
        # Only the whole must be typical: the commonest pieces have unusual rows, and most examples hold one.
        examples = examples[np.isin(examples[:, 0], self._typical) & (examples < self._table.rows).all(axis=1)]
        whole, left, right = examples.T
        # A constant takes up what sets the examples apart from their pieces, such as being rarer.
        with_constant = self._spread * self._centred_sums(Mixture.evenly(examples.T.tolist()))[:, None]
        with_whole, with_left, with_right = with_constant
        right_with_left = self._products(right, left)
        gram = np.block(
            [
                [self._squares(left), right_with_left.T, with_left.T],
                [right_with_left, self._squares(right), with_right.T],
                [with_left, with_right, np.float32(self._spread**2 * len(examples))],
            ]
        )
        cross = np.vstack([self._products(left, whole), self._products(right, whole), with_whole])
        return _ridge(gram, cross, len(examples))[:-1]

    def _squares(self, ids: Ids) -> Rows:
        """`_products(ids, ids)`, in half the time."""
        total = np.zeros((self.centre.size, self.centre.size), np.float32)
        distinct, times = np.unique(ids, return_counts=True)
        done = 0
        for rows in self._blocks(distinct, self.centre):
            rows *= np.sqrt(times[done : done + len(rows), None], dtype=np.float32)
            total += rows.T @ rows
            done += len(rows)
        return total

    def _products(self, pieces: Ids, others: Ids) -> Rows:
        """The sum of the outer products of two centred rows. A piece has many examples, and is multiplied once."""
        total = np.zeros((self.centre.size, self.centre.size), np.float32)
        order = np.argsort(pieces)
        distinct, places = np.unique(pieces[order], return_inverse=True)
        others = others[order]
        done = 0
        for rows in self._blocks(distinct, self.centre):
            partners = Mixture(len(rows), places - done, others, np.ones(len(others), np.float32))
            total += rows.T @ self._centred_sums(partners.only((done <= places) & (places < done + len(rows))))
            done += len(rows)
        return total

    def _add_predicted(self, rows: Rows, piece: Mixture, matrix: Rows) -> None:
        """What the regression makes of one piece of each token. Many tokens have the same."""
        distinct, places = np.unique(piece.ids, return_inverse=True)
        done = 0
        for pieces in self._blocks(distinct, self.centre):
            is_among = (done <= places) & (places < done + len(pieces))
            rows[piece.targets[is_among]] += (pieces @ matrix)[places[is_among] - done]
            done += len(pieces)

    def _add_mean_of_its_place(self, rows: Rows, first: Mixture, weight: float, *, starts_word: bool) -> None:
        """For the tokens that start a word, or those that do not, the mean row of the old ones that do the same."""
        is_there = self._new.starts_a_word == starts_word
        mean = self._mix(Mixture.evenly([self._sample[is_there[self._sample]].tolist()]))
        rows[first.targets[is_there[first.ids]]] += weight * mean

    def _by_length(self, pieces: Mixture) -> Mixture:
        ids = pieces.ids.tolist()
        lengths = {i: max(1, len(self._new.old.token_bytes(i).strip())) for i in set(ids)}
        return pieces.weighted([lengths[i] for i in ids])

    def _of_corpus(self) -> Rows:
        """The mean row of running text. Without a corpus, the tokenizer's own ranking gives the frequencies."""
        uses = self._new.old_uses or self._new.old_prior
        mixture = Mixture.evenly([list(uses)]).weighted(list(uses.values()))
        return self._mix(mixture.only(mixture.ids < self._table.rows))

    def _typical_only(self, mixture: Mixture) -> Mixture:
        return mixture.only(np.isin(mixture.ids, self._typical))

    def _centred_sums(self, mixture: Mixture) -> Rows:
        sums = weighted_sums(self._table, mixture)
        sums -= mixture.totals() * self.centre
        return sums

    def _mix(self, mixture: Mixture) -> Rows:
        rows = mix(self._table, mixture, self.centre)
        rows -= self.centre
        return rows

    def _blocks(self, ids: Ids, origin: Rows) -> Iterator[Rows]:
        for rows in self._table.blocks(ids):
            rows -= origin
            yield rows


def _ridge(gram: Rows, cross: Rows, examples: int) -> Rows:
    """The penalty grows as examples become few for the number of unknowns."""
    gram[np.diag_indices(len(gram))] += gram.diagonal().mean() * len(gram) / max(examples, 1) / 2 + 1e-12
    return np.linalg.solve(gram, cross).astype(np.float32)
