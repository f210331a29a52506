"""Makes sure that encoding can produce a token: by merges that lead to it in BPE, by its score in Unigram."""

from collections.abc import Callable, Collection, Iterable
from itertools import pairwise

from trimbed.vocab.growth import Growth, symbols_of
from trimbed.vocab.merging import Merger
from trimbed.vocab.spec import TokenizerSpec

STEP = "step towards another token"
_MARGIN = 1e-3


class _GrowingMerger(Merger):
    def append(self, pair: tuple[str, str]) -> None:
        self._ranks[pair] = len(self._spec.merges)
        self._spec.merges.append(pair)


def merge_towards(grown: TokenizerSpec, growth: Growth, targets: Iterable[str], reason: str) -> None:
    """Append to `growth` the merges, and the tokens on the way, that build each target from its present pieces.

    A merge that comes last acts only once all the others are done, so no earlier token is lost.
    """
    merger = _GrowingMerger(TokenizerSpec(grown.document))  # a spec of its own, since it appends to the merges
    for target in targets:
        symbols = symbols_of(grown, target)
        growth.tokens |= {s: STEP for s in symbols if s not in grown.vocab and s not in growth.tokens}
        list(merger.replay(symbols))
        while len(symbols) > 1:
            # A merge into an existing token would set off the older merges that use it, and change other words.
            # Working from the end lets a word's forms with and without a space share their steps.
            pair = min(reversed(list(pairwise(symbols))), key=lambda pair: grown.merge_result(*pair) in grown.vocab)
            merger.append(pair)
            growth.merges.append(pair)
            if (result := grown.merge_result(*pair)) not in grown.vocab:
                growth.tokens.setdefault(result, STEP)
            list(merger.replay(symbols))
        if target not in grown.vocab:
            growth.tokens[target] = reason


def lift_scores(build: Callable[[], TokenizerSpec], growth: Growth, pieces: Collection[str]) -> TokenizerSpec:
    """Raise each piece that loses to a spelling of its own text to just above that spelling."""
    while True:  # lifting a piece can only beat longer ones, so this ends
        grown = build()
        stored, lifted = grown.model["vocab"], {}
        for piece in pieces:
            ids = grown.encoder.encode_word(piece)
            if len(ids) > 1 and (score := sum(stored[i][1] for i in ids) + _MARGIN) > stored[grown.vocab[piece]][1]:
                lifted[piece] = score
        if not lifted:
            return grown
        growth.scores |= lifted
