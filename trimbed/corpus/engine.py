"""Counts tokens with `tokie`, many times as fast as `tokenizers`, wherever the two are seen to agree.

`tokie` is close to exact but not exact. So it is compared with `tokenizers` on probes when it starts, on each
character the first time that it appears, and on a sample of every batch. Texts that hold a character or added token
that it got wrong go to `tokenizers`; after any other difference, everything does.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.probes import PROBES, added_token_probes

_WORTH_STARTING = 1_500_000  # characters; fewer take less time than loading and vetting the fast engine
_CHARACTERS_PER_LOAD = 75_000_000  # its cache of words has no bound, so it is loaded afresh
_FIRST_SAMPLE, _LATER_SAMPLES = 60_000, 4_000  # characters
_REFERENCE_BATCH = 500_000  # characters; `tokenizers` needs over 100 bytes for each
_UNSEEN, _AGREES, _DIFFERS = 0, 1, 2
_PRINTABLE_BYTES = bytes(range(0x20, 0x7F))
_PRINTABLE_ASCII = np.array(list(_PRINTABLE_BYTES))
_HAS_A_WORD = re.compile(r"[^\W_]").search
_COMPILE = "import sys, tokie; tokie.Tokenizer.from_json(sys.argv[1]).save(sys.argv[2])"
_IN_CONTEXT = "{0} a{0}b {0}{0} 1{0}1 .{0}.\n\n{0}\n  {0} {0}"


class Encoded(NamedTuple):
    order: NDArray[np.int64]  # the texts' indices, in the order that they were encoded
    ids: NDArray[np.uint32]  # of all texts, end to end
    lengths: NDArray[np.int64]
    vocab_size: int
    characters: set[str]  # other than printable ASCII

    def counts(self, weights: ArrayLike) -> NDArray[np.float64]:
        """Occurrences by token id, given a weight for each text."""
        by_token = np.repeat(np.asarray(weights, np.float64)[self.order], self.lengths)
        return np.bincount(self.ids, by_token, self.vocab_size).astype(np.float64)

    def tokens_per_text(self) -> NDArray[np.int64]:
        return self.lengths[np.argsort(self.order)]


class CountingEngine:
    def __init__(self, spec: TokenizerSpec, *, reference_only: bool = False) -> None:
        self._spec = spec
        self._may_start = not reference_only
        self._fast: Any = None
        self.is_fast = False
        self._verdicts = np.zeros(sys.maxunicode + 1, np.uint8)
        self._sample_size = _FIRST_SAMPLE
        self._characters_seen = 0
        self._misread: list[str] = []  # longer strings that the fast engine got wrong

    def encode(self, texts: Sequence[str]) -> Encoded:
        found = _Characters(texts)
        self._characters_seen += int(found.lengths.sum())
        if self._may_start and self._characters_seen >= _WORTH_STARTING:
            self._start()
        elif self.is_fast and self._characters_seen >= _CHARACTERS_PER_LOAD:
            self._load_fast()
        trusted = self._trusted(texts, found) if self.is_fast else np.zeros(len(texts), bool)
        parts, rest = [], np.arange(len(texts))
        if chosen := [texts[index] for index in rest[trusted].tolist()]:
            if (flat := self._encode_fast(chosen)) and self._sample_agrees(chosen, *flat):
                parts.append((rest[trusted], *flat))
                rest = rest[~trusted]
            else:
                self.is_fast = False
        batch_of = np.cumsum(found.lengths[rest] + 20) // _REFERENCE_BATCH
        for batch in np.split(rest, np.flatnonzero(np.diff(batch_of)) + 1):
            encoded = self._spec.encoder.encode([texts[index] for index in batch.tolist()])
            ids = np.fromiter(chain.from_iterable(encoded), np.uint32)
            parts.append((batch, ids, np.fromiter(map(len, encoded), np.int64)))
        order, ids, lengths = map(np.concatenate, zip(*parts, strict=True))
        return Encoded(order, ids, lengths, self._spec.size, set(map(chr, found.distinct.tolist())))

    def _start(self) -> None:
        self._may_start = False
        self._scratch = tempfile.TemporaryDirectory(prefix="trimbed-")
        stored, self._compiled = (Path(self._scratch.name, f"tokenizer.{kind}") for kind in ("json", "tkz"))
        stored.write_bytes(self._spec.encoding_json())
        # Each engine takes up to a second to load and holds the interpreter meanwhile, so one loads elsewhere.
        command = [sys.executable, "-P", "-c", _COMPILE, str(stored), str(self._compiled)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            self._spec.encoder.encode([])
        self._load_fast()
        if self._fast is not None:
            self._vet(_PRINTABLE_ASCII)
            added = list(self._spec.added_tokens.values())
            if added and not self._agrees_where_trusted(added_token_probes(added)):
                self._misread += added
            self.is_fast = bool((self._verdicts[_PRINTABLE_ASCII] == _AGREES).all()) and self._agrees_where_trusted(
                PROBES
            )

    def _load_fast(self) -> None:
        import tokie

        self._fast, self._characters_seen = None, 0  # the old one goes first
        self._fast = _unless_it_fails(tokie.Tokenizer.from_file, str(self._compiled))
        self.is_fast &= self._fast is not None

    def _agrees_where_trusted(self, texts: Sequence[str]) -> bool:
        return bool(self._agreement(list(compress(texts, self._trusted(texts, _Characters(texts))))).all())

    def _trusted(self, texts: Sequence[str], found: "_Characters") -> NDArray[np.bool_]:
        self._vet(found.distinct[self._verdicts[found.distinct] == _UNSEEN])
        # The engines disagree on text that normalises to nothing, whatever its characters.
        trusted = np.fromiter(map(bool, map(_HAS_A_WORD, texts)), bool, len(texts))
        if self._misread:
            holds_one = re.compile("|".join(map(re.escape, self._misread))).search
            trusted &= ~np.fromiter(map(bool, map(holds_one, texts)), bool, len(texts))
        if (self._verdicts[found.distinct] == _DIFFERS).any():
            places = np.flatnonzero(self._verdicts[found.points] == _DIFFERS)
            trusted[np.searchsorted(found.ends, places, side="right")] = False
        return trusted

    def _vet(self, points: NDArray[Any]) -> None:
        characters = list(map(chr, points.tolist()))
        agrees = self._agreement([_IN_CONTEXT.format(c) + f"  {c}'s" for c in characters])
        # A tab is got wrong only before an apostrophe, and code is too full of tabs to send all of it the slow way.
        for index in np.flatnonzero(~agrees).tolist():
            if self._agreement([_IN_CONTEXT.format(characters[index])])[0]:
                agrees[index] = True
                self._misread.append(f"{characters[index]}'")
        self._verdicts[points] = np.where(agrees, _AGREES, _DIFFERS)

    def _agreement(self, texts: list[str]) -> NDArray[np.bool_]:
        if not texts or not (flat := self._encode_fast(texts)):
            return np.zeros(len(texts), bool)
        pairs = zip(
            np.split(flat[0], np.cumsum(flat[1])[:-1]), self._spec.encoder.encode_where_possible(texts), strict=True
        )
        return np.array([fast.tolist() == reference for fast, reference in pairs])

    def _sample_agrees(self, texts: list[str], ids: NDArray[Any], lengths: NDArray[Any]) -> bool:
        stride = max(1, sum(map(len, texts)) // self._sample_size)
        self._sample_size = _LATER_SAMPLES
        sampled, ends = range(min(stride, len(texts)) // 2, len(texts), stride), np.cumsum(lengths)
        expected = self._spec.encoder.encode([texts[index] for index in sampled])
        return expected == [ids[ends[index] - lengths[index] : ends[index]].tolist() for index in sampled]

    def _encode_fast(self, texts: list[str]) -> tuple[NDArray[Any], NDArray[Any]] | None:
        flat = _unless_it_fails(self._fast.encode_batch_flat, texts, add_special_tokens=False)
        if flat is None or flat[0].max(initial=0) >= self._spec.size:
            return None
        return flat[0], flat[1].astype(np.int64)


class _Characters:
    """Which characters other than printable ASCII a batch has, and in which texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            others = [text.encode().translate(None, _PRINTABLE_BYTES).decode() for text in texts]
        except UnicodeEncodeError as error:
            around = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"The corpus holds half a character (a lone surrogate) in {around!a}. Correct it."
            ) from None
        self.lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.points = np.frombuffer("".join(others).encode("utf-32-le"), np.uint32)
        self.ends = np.cumsum(np.fromiter(map(len, others), np.int64, len(texts)))  # of each text, in `points`
        self.distinct = np.flatnonzero(np.bincount(self.points))


def _unless_it_fails(function: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # noqa: BLE001 (a Rust panic is no Exception)
        return None
