"""Loads a rewritten SentencePiece model in `sentencepiece`, and holds it against the source's and tokenizer.json."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from trimbed.vocab import TokenizerSpec
from trimbed.vocab.probes import ORDINARY

_PIECES_IN_A_TEXT = 8
_MOST_TEXTS_OF_PIECES = 300


@dataclass
class Pieces:
    """A SentencePiece model, with the tokenizer that lies beside it."""

    path: Path
    spec: TokenizerSpec

    @cached_property
    def stored(self) -> Any:
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        return ModelProto.FromString(self.path.read_bytes())

    @cached_property
    def processor(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.path.read_bytes())

    @cached_property
    def offset(self) -> int:
        """What the tokenizer adds to a piece's place, going by the first ordinary piece."""
        place, piece = next((at, each) for at, each in enumerate(self.stored.pieces) if each.type == each.NORMAL)
        return self.spec.vocab.get(piece.piece, -1) - place

    def cuts(self, text: str) -> tuple[list[str], list[str]]:
        """By `sentencepiece` and by `tokenizers`. Both get the same normalized text, so only vocabularies count."""
        own = self.processor.id_to_piece(self.processor.encode(text))
        token_ids = self.spec.encoder.encode_word(self.processor.normalize(text))
        return own, [self.spec.tokens[token_id] for token_id in token_ids]


def sentencepiece_faults(old: Pieces, new: Pieces) -> Iterator[str]:
    try:
        new.processor  # noqa: B018 (loading it is the test)
    except (RuntimeError, OSError, ValueError) as error:
        yield f"sentencepiece cannot load it ({error})"
        return
    yield from _setting_faults(old, new)
    yield from _piece_faults(old, new)
    del old.stored, new.stored  # makes room for the tokenizer, which is loaded next
    yield from _text_faults(old, new)


def _setting_faults(old: Pieces, new: Pieces) -> Iterator[str]:
    was, now = old.stored, new.stored
    if (was.normalizer_spec, was.denormalizer_spec) != (now.normalizer_spec, now.denormalizer_spec):
        yield "its normalizer was changed"
    if now.trainer_spec.vocab_size != len(now.pieces):
        yield f"it has {len(now.pieces)} pieces, and says {now.trainer_spec.vocab_size}"
    for field in was.trainer_spec.DESCRIPTOR.fields_by_name:
        before, after = getattr(was.trainer_spec, field), getattr(now.trainer_spec, field)
        if field.endswith("_id"):
            before, after = _piece_at(was, before), _piece_at(now, after)
            if after is None and before not in new.spec.vocab:
                continue
        if before != after and field not in ("vocab_size", "control_symbols", "user_defined_symbols"):
            yield f"its {field} was {before!r:.80} and is {after!r:.80}"


def _piece_at(model: Any, place: int) -> str | None:
    return str(model.pieces[place].piece) if 0 <= place < len(model.pieces) else None


def _piece_faults(old: Pieces, new: Pieces) -> Iterator[str]:
    if new.offset != old.offset:
        yield f"the tokenizer's ids were {old.offset} above its own, and are {new.offset} above"
    old_pieces, new_pieces = old.stored.pieces, new.stored.pieces
    is_trim = new.spec.vocab.keys() <= old.spec.vocab.keys()
    old_ids, old_count, new_count = old.spec.vocab, len(old_pieces), len(new_pieces)
    for token_id, token in new.spec.model_tokens.items():
        place = token_id - new.offset
        old_place = old_ids.get(token, -1) - old.offset
        before = old_pieces[old_place] if 0 <= old_place < old_count else None
        after = new_pieces[place] if 0 <= place < new_count else None
        if before == after and token in old_ids:  # it is as it was, or was never in the file
            continue
        name = token if before is None else before.piece
        if after is None or after.piece != name:
            yield f"{token!r} has id {token_id}, and is not piece {place}"
        elif before is not None and before.type != after.type:
            yield f"{token!r} became another kind of piece"
        elif not _may_score(new.spec, token_id, after.score, is_trim):
            yield f"{token!r} has the wrong score"
    if len(new_pieces) + new.offset > new.spec.size:
        yield "it has pieces that the tokenizer lacks"


def _may_score(spec: TokenizerSpec, token_id: int, score: float, is_trim: bool) -> bool:
    """Whether a piece may have a score that it did not have before. BPE's are judged by the text that they cut."""
    if token_id in spec.added_tokens:
        return True
    if spec.has_scores:
        return math.isclose(score, spec.model["vocab"][token_id][1], rel_tol=1e-6)
    return not is_trim


def _text_faults(old: Pieces, new: Pieces) -> Iterator[str]:
    """The two libraries cut a few texts differently in the source too, and that is no fault of the edit."""
    fresh = [token for token in new.spec.model_tokens.values() if token not in old.spec.vocab]
    starts = range(0, len(fresh), _PIECES_IN_A_TEXT)[:_MOST_TEXTS_OF_PIECES]
    of_new_pieces = ["".join(fresh[start : start + _PIECES_IN_A_TEXT]).replace("▁", " ") for start in starts]
    for text in (*ORDINARY, *of_new_pieces):
        if any(token in text for token in new.spec.added_tokens.values()):  # those are found before the model runs
            continue
        own, expected = new.cuts(text)
        if own == expected or _is_a_tie(new, own, expected):
            continue
        own_before, expected_before = old.cuts(text)
        is_promised = bool(fresh) or new.spec.vocab.keys() >= set(own_before)
        if own_before == expected_before and is_promised:
            yield f"sentencepiece and tokenizer.json cut {text[:60]!r} differently"


def _is_a_tie(model: Pieces, one: list[str], other: list[str]) -> bool:
    """Unigram cuts that score alike, between which rounding decides."""
    if not model.spec.has_scores:
        return False
    entries, ids = model.spec.model["vocab"], model.spec.vocab
    totals = [sum(entries[ids[piece]][1] for piece in cut if piece in ids) for cut in (one, other)]
    return math.isclose(*totals, rel_tol=1e-5)
