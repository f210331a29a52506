"""Ranks tokens by how much use they can expect on text that nobody has seen yet."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trimbed.backends import backend_for
from trimbed.corpus.gather import Evidence
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.scripts import token_scripts

Shares = NDArray[np.float64]

CORPUS_WEIGHT = 0.5
PRIOR_WEIGHT = 0.1


class Ranking:
    def __init__(
        self, spec: TokenizerSpec, evidence: Evidence, required: Iterable[int], *, held_out: bool = True
    ) -> None:
        self._spec, self._required = spec, required
        zeros = np.zeros(spec.size)
        self.corpus = evidence.counts.weighted(held_out=held_out) if evidence.counts else zeros
        self.language = sum((language.frequencies for language in evidence.languages), zeros)

    @cached_property
    def observed(self) -> Shares:
        """Each token's share of the corpus and the languages together."""
        return _shares(CORPUS_WEIGHT * _shares(self.corpus) + (1 - CORPUS_WEIGHT) * _shares(self.language))

    @cached_property
    def expected(self) -> Shares:
        spec = self._spec
        prior = np.zeros(spec.size)
        by_id = backend_for(spec).prior(spec)
        prior[list(by_id)] = list(by_id.values())
        scripts = token_scripts(spec)
        use = self.observed.copy()
        if not use.any():
            use[list(self._required)] = 1
        names = np.full(spec.size, "", object)
        names[list(scripts)] = list(scripts.values())
        _, group = np.unique(names.astype(str), return_inverse=True)
        scale = np.bincount(group, _shares(use)) / np.maximum(np.bincount(group, prior), 1e-300)
        return self.observed + PRIOR_WEIGHT * prior * scale[group] + 1e-15 * _shares(prior)


def with_use_as_parts(use: Shares, dependencies: Mapping[int, Iterable[int]], spec: TokenizerSpec) -> Shares:
    """Adds to each token the use of those built from it, so that a part never ranks below its whole."""
    if not dependencies:
        return use
    total = use.tolist()
    for token_id in sorted(dependencies, key=lambda token_id: -len(spec.tokens[token_id])):
        for part in dependencies[token_id]:
            total[part] += total[token_id]
    return np.array(total)


def best_first(scores: Shares) -> NDArray[np.int64]:
    return np.argsort(-scores, kind="stable")


def _shares(counts: Shares) -> Shares:
    return counts / total if (total := counts.sum()) else counts
