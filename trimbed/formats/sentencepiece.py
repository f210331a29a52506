"""Makes a SentencePiece model follow an edit of the tokenizer that was converted from it.

A piece's id in the tokenizer is its place in the file plus an offset, which tokenizer classes hard-code:

    XLM-R's file       <unk> <s>   </s> ,     .  ▁
    its tokenizer      <s>   <pad> </s> <unk> ,  .  ▁  <mask>      offset 1
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trimbed.backends import facts_for
from trimbed.edits.rowmap import RowMap
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec

# The kinds of piece, and of model, as sentencepiece_model.proto numbers them.
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(1, 7)
_UNIGRAM, _BPE = 1, 2


class SentencePieceFile:
    """Each `InputError` that it raises is worded as the reason to leave the file out."""

    def __init__(self, path: Path, spec: TokenizerSpec) -> None:
        from google.protobuf.message import DecodeError
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        try:
            self._model = ModelProto.FromString(path.read_bytes())
        except DecodeError:
            raise InputError("holds the old vocabulary, and is no SentencePiece model") from None
        self._spec = spec
        pieces = self._model.pieces
        facts = facts_for(spec)
        is_that_kind = {_UNIGRAM: facts.uses_scores, _BPE: facts.uses_merges}
        if not is_that_kind.get(self._model.trainer_spec.model_type):
            raise InputError("is another kind of model than tokenizer.json, so it cannot follow the edit")
        first = next((place for place, piece in enumerate(pieces) if piece.type == _NORMAL), None)
        if first is None or spec.vocab.get(pieces[first].piece, -1) < first:
            raise _other_numbering()
        self._offset = spec.vocab[pieces[first].piece] - first
        # With an offset, the tokenizer has its own order for the special pieces at the start.
        self._fixed_pieces = first if self._offset else 0

    @property
    def pinned_count(self) -> int:
        """How many of the lowest ids must keep their numbers, for the offset to stay."""
        return self._fixed_pieces + self._offset

    @property
    def counted_from(self) -> list[int]:
        """Where language codes start, which mBART's class and its like count on from the last piece."""
        end = len(self._model.pieces) + self._offset
        has_more_than_a_mask = len(self._spec.model_tokens) > end + 1
        return [end] if self._offset and has_more_than_a_mask else []

    def edited(self, spec: TokenizerSpec, rows: RowMap) -> bytes:
        old = self._model
        # Starting afresh drops the self-test, whose old answers would stop the file from loading.
        new = type(old)(pieces=old.pieces[: self._fixed_pieces])
        for part in ("trainer_spec", "normalizer_spec", "denormalizer_spec"):
            if old.HasField(part):
                getattr(new, part).CopyFrom(getattr(old, part))
        old_ids = rows.sources.tolist()
        places = [old_id - self._offset for old_id in old_ids[self.pinned_count : self._end(spec, old_ids)]]
        new.pieces.extend(self._pieces_from(places, spec))
        self._score(new.pieces, spec, old_ids)
        _describe(new, [*range(self._fixed_pieces), *places], len(old.pieces))
        return bytes(new.SerializeToString())

    def _end(self, spec: TokenizerSpec, old_ids: list[int]) -> int:
        """Tokens that followed the last piece, such as T5's sentinels, stay outside the file if they are still last."""
        old_end = len(self._model.pieces) + self._offset
        last = next(token_id for token_id in reversed(spec.model_tokens) if old_ids[token_id] < old_end)
        return last + 1

    def _pieces_from(self, places: list[int], spec: TokenizerSpec) -> Iterator[Any]:
        """The old piece at each place, or a new one for a place outside the file."""
        # Reading a field of a message is slow, and there can be 250,000 pieces.
        old_pieces, old_tokens, offset = self._model.pieces, self._spec.tokens, self._offset
        count = len(old_pieces)
        for new_id, place in enumerate(places, self.pinned_count):
            if not 0 <= place < count:
                text = spec.tokens.get(new_id, f"<unused_row_{new_id}>")
                yield self._model.SentencePiece(piece=text, type=_kind(spec, new_id))
                continue
            piece = old_pieces[place]
            # Fine-tunes rename spare special tokens, in tokenizer.json alone.
            if piece.piece != old_tokens.get(place + offset) and piece.type == _NORMAL:
                raise _other_numbering()
            yield piece

    def _score(self, pieces: Any, spec: TokenizerSpec, old_ids: list[int]) -> None:
        if spec.has_scores:
            scores = self._new_unigram_scores(spec, old_ids)
        else:
            scores = self._new_merge_scores(spec)
            _require_same_merging(pieces, self._spec, spec)
        for piece in pieces if scores else ():
            if piece.type == _NORMAL and piece.piece in scores:
                piece.score = scores[piece.piece]

    def _new_unigram_scores(self, spec: TokenizerSpec, old_ids: list[int]) -> dict[str, float]:
        old_entries = self._spec.model["vocab"]
        count = len(old_entries)
        entries = zip(spec.model["vocab"], old_ids, strict=False)
        return dict(entry for entry, old_id in entries if not (0 <= old_id < count and entry == old_entries[old_id]))

    def _new_merge_scores(self, spec: TokenizerSpec) -> dict[str, float]:
        """SentencePiece has no list of merges: it joins the pair that makes the piece with the highest score."""
        old_merges = iter(self._spec.merges)
        # Once a merge is new or out of its old order, the search has used up the old ones, and all after it are new.
        results = [spec.merge_result(*merge) for merge in spec.merges if merge not in old_merges]
        if not results:
            return {}
        lowest = min(piece.score for piece in self._model.pieces)
        # Llama's lowest score is -1e9, where 32 bits cannot tell steps of 1 apart.
        step = max(1.0, 2 * float(np.spacing(np.float32(abs(lowest)))))
        return {token: lowest - step * rank for rank, token in enumerate(dict.fromkeys(results), start=1)}


def _other_numbering() -> InputError:
    return InputError("numbers its pieces otherwise than tokenizer.json, so it cannot follow the edit")


def _kind(spec: TokenizerSpec, token_id: int) -> int:
    if token_id not in spec.tokens:
        return _UNUSED
    if token_id in spec.special_ids:
        return _CONTROL
    return _USER_DEFINED if token_id in spec.added_tokens else _NORMAL


def _require_same_merging(pieces: Any, old: TokenizerSpec, new: TokenizerSpec) -> None:
    """SentencePiece joins any two pieces that spell a third. That differs only for a piece that no merge reaches."""
    fresh = new.vocab.keys() - old.vocab.keys()
    if not fresh:
        return
    ordinary = {piece.piece for piece in pieces if piece.type == _NORMAL}
    for token_id in new.encoder.split_when_alone(new.model_tokens):
        token = new.tokens[token_id]
        parts = [new.tokens[part] for part in new.encoder.encode_word(token)]
        if token in ordinary and len(parts) == 2 and not fresh.isdisjoint([token, *parts]):
            raise InputError(f"SentencePiece would make the piece {token!r}, which tokenizer.json never makes")


def _describe(model: Any, places: list[int], old_count: int) -> None:
    """Bring what the file says about its own pieces up to date. `places` are those that its pieces had before."""
    trainer = model.trainer_spec
    trainer.vocab_size = len(model.pieces)
    for field in ("unk_id", "bos_id", "eos_id", "pad_id"):
        old_place = getattr(trainer, field)
        new_place = places.index(old_place) if 0 <= old_place < old_count and old_place in places else -1
        if new_place != old_place:
            setattr(trainer, field, new_place)
    special = {piece.piece: piece.type for piece in model.pieces if piece.type != _NORMAL}
    for symbols in (trainer.control_symbols, trainer.user_defined_symbols):
        symbols[:] = [symbol for symbol in symbols if symbol in special]
    kinds = list(special.values())
    if _UNKNOWN not in kinds or (trainer.byte_fallback and kinds.count(_BYTE) < 256):
        raise InputError("cannot do without its unknown and byte pieces, and tokenizer.json did not need them all")
