"""`NewTokens`: what an initialiser is told about the tokens that need rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from trimbed.backends import backend_for, trainable_backend
from trimbed.edits.initialisers.mixing import Ids, Mixture, Rows
from trimbed.edits.rowmap import NEW
from trimbed.trainers.folding import folded, has_phrases
from trimbed.vocab import TokenizerSpec

_MOST_EXAMPLES = 50_000
_CHARACTERS_TO_COUNT = 4_000_000
_TEXTS_AT_ONCE = 512
_NEIGHBOURS = 8  # on each side
_CHARACTERS_TO_COMPARE = 32


@dataclass(frozen=True)
class NewTokens:
    old: TokenizerSpec
    tokens: list[str]  # as the vocabulary writes them, in the order of their rows
    pieces: list[list[int]]  # the old ids that spelled each; none for a special token
    count_uses: Callable[[], NDArray[np.int64]]  # of each in a sample of the corpus; zeros without one
    count_kept_uses: Callable[[], Mapping[int, int]] = dict  # of the old tokens beside them there, by old id

    @classmethod
    def of(
        cls, old: TokenizerSpec, new: TokenizerSpec, sources: NDArray[np.int64], rows: int, texts: Iterable[str]
    ) -> "NewTokens":
        """`rows` is the number of old ids that every table has a row for. `texts` are in random order."""
        spell = trainable_backend(old.model_type).speller(old)

        def pieces(token_id: int) -> list[int]:
            if token_id in new.special_ids or token_id in new.fallback_bytes:
                return []
            token = new.tokens[token_id]
            ids = old.encoder.encode_where_possible([token])[0] if token_id in new.added_tokens else spell(token)
            return [i for i in ids or () if i < rows]

        @cache
        def counts() -> NDArray[np.int64]:
            return _uses(new, texts if new.can_encode else (), len(sources))

        def count_kept_uses() -> dict[int, int]:
            used = (counts() > 0) & (sources >= 0) & (sources < rows)
            return dict(zip(sources[used].tolist(), counts()[used].tolist(), strict=True))

        ids = np.flatnonzero(sources == NEW).tolist()
        return cls(old, [new.tokens[i] for i in ids], list(map(pieces, ids)), lambda: counts()[ids], count_kept_uses)

    @cached_property
    def log_uses(self) -> Rows:
        """How much more each token is used than the average new one, in nats."""
        logs = np.log(self.count_uses() + 2, dtype=np.float32)
        return np.asarray(logs - logs.mean(), np.float32)

    @cached_property
    def old_uses(self) -> Counter[int]:
        """How often the corpus uses each old token, alone or as a piece of a new one."""
        uses = Counter(self.count_kept_uses())
        for ids, times in zip(self.pieces, self.count_uses().tolist(), strict=True):
            for token_id in ids:
                uses[token_id] += times
        return +uses

    @cached_property
    def old_prior(self) -> Mapping[int, float]:
        """How common the old tokenizer itself takes each of its tokens to be."""
        return backend_for(self.old).prior(self.old)

    @cached_property
    def ordinary(self) -> dict[str, int]:
        """The old tokens that stand for text."""
        return {token: i for i, token in self.old.model_tokens.items() if i not in self.old.control_ids}

    @cached_property
    def starts_a_word(self) -> NDArray[np.bool_]:
        """By old id."""
        starts = np.zeros(self.old.size, bool)
        for token_id, form in self.old.surface_forms.items():
            starts[token_id] = form.startswith(" ") if form else self.old.token_bytes(token_id).startswith(b" ")
        return starts

    @cached_property
    def examples(self) -> NDArray[np.int64]:
        """Old tokens that are two others joined, as (whole, left, right): cases where the right answer is known."""
        prefix = self.old.prefix
        ids = self.ordinary
        found = []
        for token in list(ids)[:: len(ids) // _MOST_EXAMPLES + 1]:
            pairs = []
            for at in range(len(prefix) + 1 if token.startswith(prefix) else 1, len(token)):
                left = ids.get(token[:at])
                right = None if left is None else ids.get(prefix + token[at:])
                if left is not None and right is not None:
                    pairs.append((left, right))
            if pairs:
                # Low ids are frequent tokens, so this is the cut that encoding would most likely make.
                found.append((ids[token], *min(pairs, key=max)))
        return np.array(found, np.int64).reshape(-1, 3)

    @cached_property
    def same_start(self) -> Mixture:
        """The old tokens that begin most like each new one."""
        return _neighbours(self.tokens, self.ordinary)

    @cached_property
    def same_end(self) -> Mixture:
        return _neighbours([t[::-1] for t in self.tokens], {t[::-1]: i for t, i in self.ordinary.items()})


def leading_ids(spec: TokenizerSpec, texts: Iterable[str]) -> Ids:
    """The ids of the first few megabytes of `texts`, run together."""
    parts = [ids for ids, _ in _encoded(spec, ((text, 1) for text in _leading(texts)))]
    return np.concatenate([np.zeros(0, np.int64), *parts])


def _uses(spec: TokenizerSpec, texts: Iterable[str], size: int) -> Ids:
    """How often each id is among the `leading_ids`."""
    leading = list(_leading(texts))
    weighted = ((text, 1) for text in leading) if not leading or has_phrases(spec) else folded(leading)
    uses = np.zeros(size)
    for ids, times in _encoded(spec, weighted):
        uses += np.bincount(ids, times, size)
    return uses.clip(min=0).astype(np.int64)  # a text that cannot be encoded loses its frame too


def _leading(texts: Iterable[str]) -> Iterator[str]:
    read = 0
    for text in texts:
        yield text
        read += len(text)
        if read >= _CHARACTERS_TO_COUNT:
            return


def _encoded(spec: TokenizerSpec, weighted: Iterator[tuple[str, int]]) -> Iterator[tuple[Ids, Ids]]:
    """For a few texts at a time, their ids and the weight of each."""
    while batch := list(islice(weighted, _TEXTS_AT_ONCE)):
        texts, weights = zip(*batch, strict=True)
        encoded = [ids or [] for ids in spec.encoder.encode_where_possible(texts)]
        yield np.fromiter(chain.from_iterable(encoded), np.int64), np.repeat(weights, list(map(len, encoded)))


def _neighbours(tokens: Sequence[str], ids: dict[str, int]) -> Mixture:
    """Those nearest in alphabetical order, each weighted by the square of the length that it shares."""
    ordered = sorted(ids)
    old, new = (np.array(each, f"U{_CHARACTERS_TO_COMPARE}") for each in (ordered, tokens))
    targets = np.argsort(new)  # so that tokens with the same neighbours are mixed together
    new = new[targets]
    near = np.searchsorted(old, new)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    exists = (near >= 0) & (near < len(old))
    near = near.clip(0, len(old) - 1)

    old_points, new_points = (each.view(np.uint32).reshape(len(each), -1) for each in (old, new))
    shared = np.zeros(near.shape, np.float32)
    alike = exists
    for at in range(_CHARACTERS_TO_COMPARE):
        alike = alike & (old_points[near, at] == new_points[:, at, None]) & (new_points[:, at, None] > 0)
        shared += alike
    near_ids = np.array([ids[token] for token in ordered])[near]
    mixture = Mixture(len(tokens), np.repeat(targets, near.shape[1]), near_ids.ravel(), shared.ravel() ** 2)
    return mixture.only(mixture.weights > 0)
