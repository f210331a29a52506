"""Shortcuts for large Unigram vocabularies, which take `tokenizers` longer to load than a trim takes to choose."""

from collections.abc import Iterable
from operator import itemgetter

import numpy as np

from trimbed.vocab.renumber import pipeline_ids, renumber
from trimbed.vocab.spec import TokenizerSpec

_MULTIPLIER = 0x9E3779B97F4A7C15
_SLOT_BITS = 22
_ROUNDING = 1e-6


def lowest_scoring_id(spec: TokenizerSpec) -> int:
    """An unknown character scores ten less than this piece, so without it an unknown could beat real pieces."""
    scores = list(map(itemgetter(1), spec.model["vocab"]))
    return scores.index(min(scores))


def narrowed_to_words(spec: TokenizerSpec, words: Iterable[str]) -> TokenizerSpec:
    """Only a piece that occurs in a word can take part in its segmentation."""
    longest = spec.derived(_longest_piece)
    parts = {
        word[at : at + n]
        for word in words
        for at in range(len(word))
        for n in range(1, min(longest, len(word) - at) + 1)
    }
    kept = {spec.vocab[part] for part in parts if part in spec.vocab}
    kept.update(pipeline_ids(spec), spec.fallback_bytes, [spec.derived(lowest_scoring_id), spec.unk_id or 0])
    return renumber(spec, {old: new for new, old in enumerate(sorted(kept))})


def _longest_piece(spec: TokenizerSpec) -> int:
    return max(map(len, spec.model_tokens.values()))


def maybe_outscored(spec: TokenizerSpec) -> list[int]:
    """Every piece that a run of shorter pieces may match or beat, and a few more.

    It runs Viterbi over all pieces at once. Scores are looked up by hash, where a collision can only raise one.
    """
    pieces = list(spec.model_tokens.values())
    scores = np.fromiter(map(itemgetter(1), spec.model["vocab"]), float, len(pieces))
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    starts = np.cumsum(lengths) - lengths
    points = np.frombuffer("".join(pieces).encode("utf-32-le"), np.uint32).astype(np.uint64) + np.uint64(1)
    multiplier = np.uint64(_MULTIPLIER)
    shift = np.uint64(64 - _SLOT_BITS)

    whole = np.zeros(len(pieces), np.uint64)  # each piece's hash
    ids = np.arange(len(pieces))
    for at in range(int(lengths.max())):
        ids = ids[lengths[ids] > at]
        whole[ids] = (whole[ids] + points[starts[ids] + at]) * multiplier
    score_of = np.full(1 << _SLOT_BITS, -np.inf, np.float32)
    rounded_up = np.nextafter(scores.astype(np.float32), np.float32(np.inf))
    np.maximum.at(score_of, (whole >> shift).view(np.int64), rounded_up)

    # The rest of a run scores no more than the best piece that can start it, or the best that can end it.
    lasts = points[starts + lengths - 1].view(np.int64)
    firsts = points[starts.clip(max=len(points) - 1)].view(np.int64)  # the last piece may be empty
    best_starting, best_ending = np.full((2, int(points.max()) + 1), -np.inf)
    np.maximum.at(best_starting, firsts, scores)
    np.maximum.at(best_ending, lasts, scores)

    best = np.full(len(points), -np.inf)  # of a piece's text up to and with each character
    for begin in range(int(lengths.max())):
        ids = np.flatnonzero(lengths > begin)
        so_far = best[starts[ids] + begin - 1] if begin else np.zeros(len(ids))
        if scores.max() <= 0:  # then no piece makes up for an earlier one
            at_most = np.minimum(best_starting[points[starts[ids] + begin]], best_ending[lasts[ids]])
            ahead = so_far + at_most >= scores[ids] - _ROUNDING
            ids = ids[ahead]
            so_far = so_far[ahead]
        place = starts[ids] + begin
        hashes = np.zeros(len(ids), np.uint64)
        end = starts[ids] + lengths[ids]
        if begin == 0:  # the piece itself does not count
            end -= 1
        going = place < end
        while going.any():
            place, end, so_far, hashes = place[going], end[going], so_far[going], hashes[going]
            hashes = (hashes + points[place]) * multiplier
            best[place] = np.maximum(best[place], so_far + score_of[(hashes >> shift).view(np.int64)])
            place = place + 1
            going = place < end
    outscored: list[int] = np.flatnonzero(best[starts + lengths - 1] >= scores - _ROUNDING).tolist()
    return outscored
