"""Finds out which texts a fast engine encodes exactly as `tokenizers` does.

The two are compared on probes at the start, and on each character and token the first time that it appears.
Long pieces and long tokens, which tokie 0.1 is known to get wrong, are never left to either engine.
"""

import re
import sys
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimbed.backends import facts_for
from trimbed.corpus.counting.batch import PRINTABLE_ASCII, Batch, distinct
from trimbed.corpus.counting.fast_tokenizer import FastTokenizer, FlatIds
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.probes import ORDINARY, PROBES

_UNSEEN, _AGREES, _DIFFERS = 0, 1, 2
_HAS_A_WORD = re.compile(r"[^\W_]").search
_CHARACTER_PROBE = "{0} a{0}b {0}{0} 1{0}1 .{0}.\n\n{0}\n  {0} {0}"
_BEFORE_APOSTROPHE = "  {0}'s .{0}'s"
_BEFORE_SIGNED_WORD = "{0}.a{0}_a{0}-a{0}(a{0}.get{0}_id"
_SIGNED_WORD = r"(?:[^\w\s]|_)[^\s!-@\[-`{-~]"  # a sign, and then an ASCII letter or any character beyond ASCII
_ADDED_TOKEN_PROBES = ("{0}", "a{0}b", "one {0} two", "{0}  {0}\n", "{0}{0}.{0}1")
_BESIDE_ADDED_TOKEN = "{1}{0}{1}{0}{1} a"
_ADDED_TOKEN_FLAGS = ("lstrip", "rstrip", "single_word", "normalized")
_BLANK_LINE = r"[\r\n][^\S\r\n]+[\r\n]"  # with spaces on it
_BLANK_LINE_PROBES = ["a\n \nb", "a\n  \n  b", "a\n\t\n", "a\r\n \r\nb", ".\n    \n\nb"]

# tokie stores a token's length in one byte.
_LONGEST_TOKEN_BYTES = 255
# It shares a piece of 10,000 bytes among its threads, and merges nothing across their cuts. Such a piece has 2,500
# characters or more, so it covers a whole block.
_BLOCK = 1_000
_WORD_END = re.compile(r"[^\W_][\s,.，。、]")


class Vetting:
    def __init__(self, spec: TokenizerSpec, fast: FastTokenizer) -> None:
        self._spec, self._fast = spec, fast
        self._character_verdicts = np.zeros(sys.maxunicode + 1, np.uint8)
        self._token_verdicts = np.zeros(spec.size, np.uint8)
        self._token_verdicts[[*spec.added_tokens, *spec.fallback_bytes]] = _AGREES
        self._misread: set[str] = set()  # patterns; a text that holds one is not trusted
        self._long_tokens = _long_tokens(spec)
        self._added_tokens_in_use = _one_added_token_of_each_kind(spec)

    def passes_probes(self) -> bool:
        """Whether the engine follows this tokenizer well enough to be used at all."""
        ascii_points = np.array(list(PRINTABLE_ASCII))
        self._vet_characters(ascii_points)
        if (self._character_verdicts[ascii_points] == _DIFFERS).any():
            return False
        if not self._agreement(_BLANK_LINE_PROBES).all():  # as with the patterns of Llama 3 and Qwen
            self._misread.add(_BLANK_LINE)
        added = self._spec.added_tokens.values()
        self._vet_added_tokens([probe.format(token) for token in added for probe in _ADDED_TOKEN_PROBES])
        return self._agrees_where_trusted([*PROBES, *_long_probes(self._spec)]) and self._takes_words_whole()

    def trusted(self, batch: Batch) -> NDArray[np.bool_]:
        """Which texts may be given to the engine."""
        points = batch.distinct_characters
        self._vet_characters(points[self._character_verdicts[points] == _UNSEEN])
        # The engines disagree on text that normalises to nothing, whatever its characters.
        trusted = batch.where(_HAS_A_WORD)
        trusted &= ~batch.where(_may_hold_a_long_piece, at_least=2 * _BLOCK)
        if self._long_tokens:
            trusted &= ~batch.where(self._holds_a_long_token, at_least=min(map(len, self._long_tokens)))
        if self._misread:
            trusted &= ~batch.where(re.compile("|".join(sorted(self._misread))).search)
        if (self._character_verdicts[points] == _DIFFERS).any():
            trusted &= ~_any_per_text(self._character_verdicts[batch.characters] == _DIFFERS, batch.characters_per_text)
        return trusted

    def doubtful(self, encoded: FlatIds) -> NDArray[np.bool_]:
        """Which texts the engine gave a token that `tokenizers` may not give."""
        used = distinct(encoded.ids)
        unseen = used[self._token_verdicts[used] == _UNSEEN].tolist()
        self._token_verdicts[unseen] = _AGREES
        self._token_verdicts[_doubtful_tokens(self._spec, unseen)] = _DIFFERS
        if (self._token_verdicts[used] == _AGREES).all():
            return np.zeros(len(encoded.lengths), bool)
        return _any_per_text(self._token_verdicts[encoded.ids] == _DIFFERS, encoded.lengths)

    def _takes_words_whole(self) -> bool:
        """With `ignore_merges`, a word gets its own token even if no merge builds it. tokie misses the long ones."""
        if not self._spec.model.get("ignore_merges"):
            return True
        words = [word for word in self._spec.surface_forms.values() if word]
        encoded = self._fast.encode(words)
        if encoded is None:
            return False
        split = list(compress(words, encoded.lengths != 1))
        return self._agrees_where_trusted(list(compress(split, ~self._agreement(split))))

    def _holds_a_long_token(self, text: str) -> bool:
        return any(token in text for token in self._long_tokens)

    def _vet_characters(self, points: NDArray[Any]) -> None:
        characters = list(map(chr, points.tolist()))
        agrees = self._agreement([_CHARACTER_PROBE.format(character) for character in characters])
        self._character_verdicts[points] = np.where(agrees, _AGREES, _DIFFERS)
        agreeing = list(map(chr, points[agrees].tolist()))

        # A tab is got wrong only before some signs, and code is too full of tabs to send all of it the slow way.
        self._vet_before(agreeing, _BEFORE_APOSTROPHE, "'")
        self._vet_before(list(filter(str.isspace, agreeing)), _BEFORE_SIGNED_WORD, _SIGNED_WORD)  # as with Qwen

        tokens = self._added_tokens_in_use
        self._vet_added_tokens([_BESIDE_ADDED_TOKEN.format(each, token) for each in agreeing for token in tokens])

    def _vet_before(self, characters: list[str], probe: str, what_follows: str) -> None:
        agrees = self._agreement([probe.format(character) for character in characters])
        self._misread.update(re.escape(character) + what_follows for character in compress(characters, ~agrees))

    def _vet_added_tokens(self, probes: list[str]) -> None:
        if probes and not self._agrees_where_trusted(probes):
            self._misread.update(map(re.escape, self._spec.added_tokens.values()))
            self._added_tokens_in_use = []

    def _agrees_where_trusted(self, texts: Sequence[str]) -> bool:
        batch = Batch(texts)
        return bool(self._agreement(batch.select(np.flatnonzero(self.trusted(batch)))).all())

    def _agreement(self, texts: list[str]) -> NDArray[np.bool_]:
        encoded = self._fast.encode(texts) if texts else None
        if encoded is None:
            return np.zeros(len(texts), bool)
        pairs = zip(encoded.of_texts(range(len(texts))), self._spec.encoder.encode_where_possible(texts), strict=True)
        return np.array([fast == reference for fast, reference in pairs])


def _may_hold_a_long_piece(text: str) -> bool:
    """True if no word ends in one of the text's blocks."""
    starts = range(0, len(text) - _BLOCK + 1, _BLOCK)
    return not all(_WORD_END.search(text, start, start + _BLOCK) for start in starts)


def _doubtful_tokens(spec: TokenizerSpec, ids: list[int]) -> list[int]:
    vocab = spec.model["vocab"]
    if spec.has_scores:
        # tokie rounds Unigram scores to 32 bits, which can settle a tie the other way.
        scores = np.array([vocab[token_id][1] for token_id in ids], np.float64)
        is_rounded = np.abs(scores - scores.astype(np.float32)) > 1e-12
        return list(compress(ids, is_rounded))
    if spec.model.get("merges"):
        # It gives a word's own token even if the merges do not build that token.
        return spec.encoder.split_when_alone({token_id: spec.tokens[token_id] for token_id in ids})
    return []


def _long_tokens(spec: TokenizerSpec) -> list[str]:
    # A character has four bytes at most, so few tokens need to be measured.
    candidates = [token_id for token_id, token in spec.model_tokens.items() if 4 * len(token) > _LONGEST_TOKEN_BYTES]
    spellings = map(spec.token_bytes, candidates)
    return [spelling.decode(errors="ignore") for spelling in spellings if len(spelling) > _LONGEST_TOKEN_BYTES]


def _long_probes(spec: TokenizerSpec) -> list[str]:
    """A text that is one long piece to a tokenizer that never splits, and words on both sides of WordPiece's limit."""
    limit = min(facts_for(spec).word_limit(spec) or 100, 2 * _BLOCK)
    return [" ".join(ORDINARY[:2] * 100), "a" * limit, "a" * (limit + 1)]


def _one_added_token_of_each_kind(spec: TokenizerSpec) -> list[str]:
    entries = spec.document.get("added_tokens") or []
    by_flags = {tuple(map(entry.get, _ADDED_TOKEN_FLAGS)): entry["content"] for entry in entries}
    return list(by_flags.values())


def _any_per_text(flags: NDArray[np.bool_], flags_per_text: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The flags of all texts lie end to end."""
    flagged = np.zeros(len(flags_per_text), bool)
    flagged[np.searchsorted(np.cumsum(flags_per_text), np.flatnonzero(flags), side="right")] = True
    return flagged
