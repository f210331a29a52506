from hypothesis import given
from hypothesis import strategies as st

from trimbed.backends.unigram.scores import best_split
from trimbed.backends.unigram.shortcuts import maybe_outscored
from trimbed.vocab import TokenizerSpec

PIECES = st.text("ab字", max_size=5)


@given(st.integers(-1, 2).flatmap(lambda top: st.dictionaries(PIECES, st.integers(-12, top), min_size=2, max_size=40)))
def test_no_piece_that_its_parts_match_or_beat_is_missed(tenths):
    scores = {piece: score / 10 for piece, score in tenths.items()}
    spec = TokenizerSpec({"model": {"type": "Unigram", "vocab": [list(entry) for entry in scores.items()]}})
    beaten = {piece for piece, score in scores.items() if piece and best_split(scores, piece) >= score}
    assert {spec.tokens[token_id] for token_id in maybe_outscored(spec)} >= beaten
