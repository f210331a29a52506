"""The handler for Unigram.

`tokenizers` adds scores in 64 bits, so `4 44` and `44 4` tie, and the one with the longer last piece wins. OpenVINO
adds them in 32 bits, where rounding picks the winner instead. Two changes to the scores keep such ties exact:

- Each character has a typical cost, which is taken out of every piece that holds it. All ways to cut a word gain
  the same, so the best stays the best, and totals stay near zero, where 32 bits are most precise.
- Scores are rounded to a grid on which adding loses nothing. Runs such as `----` tie most, and get a coarser one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimbed.openvino.handlers.bpe import fallback_ids
from trimbed.openvino.patterns import literal, unused_characters
from trimbed.openvino.registry import register_handler
from trimbed.openvino.steps import NO_TOKEN, ByteSymbols, Later, Model, Replace, Step
from trimbed.vocab.bytelevel import SYMBOL_OF_BYTE, to_symbols
from trimbed.vocab.spec import TokenizerSpec

UNKNOWN_PENALTY = 10.0  # an unknown character scores this much below the worst piece, on both sides

# On a grid of 2**-n, 32 bits add exactly up to 2**(24 - n). A coarser grid keeps more ties, and makes false ones.
_GRID = 2.0**-19
_RUN_GRID = 2.0**-16
_COST_GRID = 2.0**-8

Scores = NDArray[np.float64]


@register_handler("model", "Unigram")
def unigram(
    spec: TokenizerSpec, vocab: list[Sequence[Any]], unk_id: int | None = None, byte_fallback: bool = False
) -> list[Step]:
    fallback = fallback_ids(spec) if byte_fallback else {}
    return [Later(lambda: [_model(vocab, NO_TOKEN if unk_id is None else unk_id, fallback)])]


def _model(vocab: list[Sequence[Any]], unk_id: int, fallback: dict[int, int]) -> Model:
    ids = {piece: token_id for token_id, (piece, _) in enumerate(vocab) if piece}
    stored = np.array([score for _, score in vocab], float)
    scores = _centred(list(ids), stored[list(ids.values())]).tolist()
    pieces = dict(zip(ids, zip(ids.values(), scores, strict=True), strict=True))
    lowest = float(stored.min())
    prepare: list[Replace | ByteSymbols] = []
    if fallback:
        # The operation has no byte fallback. Written in bytes, a byte token is one more piece, and with the
        # penalty on its first byte a character spelled in bytes costs what an unknown one does.
        pieces = {to_symbols(piece): entry for piece, entry in pieces.items()}
        for byte, token_id in fallback.items():
            is_continuation = 0x80 <= byte < 0xC0
            pieces[SYMBOL_OF_BYTE[byte]] = (token_id, 0.0 if is_continuation else lowest - UNKNOWN_PENALTY)
        prepare.append(ByteSymbols())
    elif "\0" in "".join(pieces):  # the operation keeps its pieces as C strings
        spare = unused_characters(pieces)
        nul, other = next(spare), next(spare)
        pieces = {piece.replace("\0", nul): entry for piece, entry in pieces.items()}
        prepare += [Replace(literal(nul), other), Replace(r"\x00", nul)]
    # No text holds this piece. It keeps the worst score as it was, and is the unknown token if there is no other.
    entries = [*pieces.values(), (unk_id, lowest)]
    all_ids = [token_id for token_id, _ in entries]
    all_scores = [score for _, score in entries]
    attributes = {"unk_token_id": all_ids.index(unk_id), "byte_fallback": False, "fuse_unk": True}
    symbols: list[str | bytes] = [*pieces, b"\xff\xff"]
    return Model("UnigramTokenizer", symbols, all_ids, attributes, [np.array(all_scores, np.float32)], prepare)


def _centred(pieces: list[str], scores: Scores) -> Scores:
    """A character costs its share of the score: in its best run if it has runs, or else on average over its pieces."""
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    # For each character of each piece: its code point, and the piece's place.
    points = np.frombuffer("".join(pieces).encode("utf-32-le"), np.uint32)
    owners = np.repeat(np.arange(len(pieces)), lengths)
    firsts = points[np.cumsum(lengths) - lengths]
    is_run = np.bincount(owners, points != firsts[owners], len(pieces)) == 0

    shares = scores / lengths
    chances = np.where(scores < 0, np.exp(scores.clip(max=0)), 0)
    weights = np.bincount(points, chances[owners])
    costs = np.bincount(points, (chances * shares)[owners]) / np.where(weights, weights, 1)
    in_runs = np.full(len(costs), -np.inf)
    counts_as_a_run = is_run & (lengths > 1) & (scores < 0)
    np.maximum.at(in_runs, firsts[counts_as_a_run], shares[counts_as_a_run])
    costs = _on_grid(np.where(in_runs > -np.inf, in_runs, costs), _COST_GRID)
    # A character that is no piece itself can be unknown, and the operation's score for that cannot be moved.
    costs[~np.isin(np.arange(len(costs)), firsts[lengths == 1])] = 0
    return _on_grid(scores, np.where(is_run, _RUN_GRID, _GRID)) - np.bincount(owners, costs[points], len(pieces))


def _on_grid(scores: Scores, grid: float | Scores) -> Scores:
    return np.asarray(np.rint(scores / grid) * grid + 0.0)  # adding zero turns -0.0 into 0.0
