"""`TokenizerSpec`: a tokenizer.json, held exactly as it was stored, and the facts that follow from it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from trimbed.errors import InputError
from trimbed.source import PathLike, Source
from trimbed.vocab import bytelevel
from trimbed.vocab.encoder import KNOWN_MODEL_TYPES, Encoder, Pipeline
from trimbed.vocab.gguf.choice import model_header, tokenizes_by_gguf
from trimbed.vocab.gguf.rebuilding import needs_original, rebuild
from trimbed.vocab.gguf.vocabulary import Vocabulary
from trimbed.vocab.reading import read_document

if TYPE_CHECKING:
    from skeletoken import TokenizerModel

Document = dict[str, Any]
_T = TypeVar("_T")

STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_SEQUENCE_KEYS = dict(zip(STAGES, ("normalizers", "pretokenizers", "processors", "decoders"), strict=True))


class TokenizerSpec:
    """A tokenizer as data. Treat it as read-only: an edit makes a new one."""

    def __init__(self, document: Document, *, is_from_gguf: bool = False) -> None:
        self.document = document
        self.is_from_gguf = is_from_gguf
        self.model: Document = document["model"]
        self._derived: dict[object, Any] = {}

    @classmethod
    def load(
        cls,
        model: object,
        revision: str | None = None,
        *,
        trust_remote_code: bool = False,
        converted_from: PathLike | None = None,
    ) -> "TokenizerSpec":
        """From a Hub id, folder, tokenizer.json or GGUF, or a `tokenizers`, `transformers` or skeletoken object."""
        if isinstance(model, TokenizerSpec):
            return model
        if isinstance(model, str | os.PathLike):
            model = Source.open(model, revision, tokenizer_only=True)
        if isinstance(model, Source) and tokenizes_by_gguf(model):
            return cls.from_gguf(Vocabulary(model_header(model)), converted_from, trust_remote_code)
        return cls(read_document(model, trust_remote_code))

    @classmethod
    def from_gguf(cls, vocabulary: Vocabulary, converted_from: PathLike | None, trust: bool) -> "TokenizerSpec":
        original = None
        if converted_from and needs_original(vocabulary):
            original = cls.load(converted_from, trust_remote_code=trust).document
        return cls(rebuild(vocabulary, original), is_from_gguf=True)

    def derived(self, compute: Callable[["TokenizerSpec"], _T]) -> _T:
        """`compute(self)`, worked out once."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(_T, self._derived[compute])

    def to_json(self) -> bytes:
        return msgspec.json.encode(self.document)

    @cached_property
    def model_type(self) -> str:
        if "type" in self.model:
            return str(self.model["type"])
        # Old files name no type, and a backend is found by its type. `tokenizers` tells them apart by the same fields.
        if "merges" in self.model:
            return "BPE"
        if self.has_scores:
            return "Unigram"
        return "WordPiece" if "max_input_chars_per_word" in self.model else "WordLevel"

    @property
    def has_scores(self) -> bool:
        """Whether the vocabulary is stored as a list of [token, score], and not as ids by token."""
        # Any family may use either form, and a vocabulary is read and renumbered without its backend.
        return isinstance(self.model["vocab"], list)

    @cached_property
    def model_tokens(self) -> dict[int, str]:
        """The model's own vocabulary by id, without the added tokens that follow it."""
        stored = self.model["vocab"]
        if self.has_scores:
            return dict(enumerate(map(itemgetter(0), stored)))
        return dict(sorted(zip(stored.values(), stored, strict=True)))

    @cached_property
    def added_tokens(self) -> dict[int, str]:
        return {entry["id"]: entry["content"] for entry in self.document.get("added_tokens") or []}

    @cached_property
    def special_ids(self) -> set[int]:
        return {entry["id"] for entry in self.document.get("added_tokens") or [] if entry.get("special")}

    @cached_property
    def tokens(self) -> dict[int, str]:
        """Every token by id. Ids can have gaps."""
        has_them = self.added_tokens.items() <= self.model_tokens.items()
        return self.model_tokens if has_them else self.model_tokens | self.added_tokens

    @cached_property
    def vocab(self) -> dict[str, int]:
        """Every id by token. Of a piece listed twice, encoding gives the later id, and so does this."""
        return dict(zip(self.tokens.values(), self.tokens, strict=True))

    @cached_property
    def size(self) -> int:
        """The highest id plus one."""
        return max(self.tokens, default=-1) + 1

    @cached_property
    def unk_id(self) -> int | None:
        token = self.model.get("unk_token")
        return self.model.get("unk_id") if token is None else self.vocab.get(token)

    @cached_property
    def control_ids(self) -> set[int]:
        """The tokens that are no piece of ordinary text: added tokens, fallback bytes and the unknown token."""
        unknown = [] if self.unk_id is None else [self.unk_id]
        return {*self.added_tokens, *self.fallback_bytes, *unknown}

    @cached_property
    def merges(self) -> list[tuple[str, str]]:
        """BPE's merges, best rank first, whichever of the two stored forms they are in."""
        stored = self.model.get("merges") or []
        pairs = (merge.split(" ") for merge in stored) if stored and isinstance(stored[0], str) else stored
        return [(left, right) for left, right in pairs]

    def merge_result(self, left: str, right: str) -> str:
        return left + right[len(self.prefix) :]

    def steps(self, stage: str) -> list[Document]:
        """A stage's steps in order, with nested sequences flattened."""
        return list(flatten(self.document.get(stage), stage))

    @cached_property
    def prefix(self) -> str:
        """What marks a token that continues a word, such as `##`."""
        return self.model.get("continuing_subword_prefix") or ""

    @cached_property
    def suffix(self) -> str:
        """What marks a token that ends a word, such as `</w>`."""
        return self.model.get("end_of_word_suffix") or ""

    @cached_property
    def space_marker(self) -> str | None:
        """The character that stands for a space in SentencePiece-style vocabularies, usually `▁`."""
        for step in self.steps("pre_tokenizer") + self.steps("normalizer") + self.steps("decoder"):
            if step["type"] == "Metaspace":
                return str(step["replacement"])
            if step["type"] == "Replace" and step["content"] == "▁":
                return "▁"
        return None

    @cached_property
    def is_byte_level(self) -> bool:
        return any(step["type"] == "ByteLevel" for step in self.steps("pre_tokenizer") + self.steps("normalizer"))

    @cached_property
    def fallback_bytes(self) -> dict[int, int]:
        """The byte that each byte-fallback token stands for, by id."""
        tokens = bytelevel.BYTE_OF_FALLBACK_TOKEN if self.model.get("byte_fallback") else {}
        return {self.vocab[token]: byte for token, byte in tokens.items() if token in self.vocab}

    @property
    def is_lossless(self) -> bool:
        """Whether it is meant to spell any text, in bytes where it must."""
        return self.is_byte_level or bool(self.model.get("byte_fallback"))

    def token_bytes(self, token_id: int) -> bytes:
        """The UTF-8 bytes that a token stands for, whole characters or not."""
        token = self.tokens[token_id]
        if token_id in self.fallback_bytes:
            return bytes([self.fallback_bytes[token_id]])
        if token_id in self.added_tokens:
            return token.encode()
        token = token.removeprefix(self.prefix).removesuffix(self.suffix) or token
        if self.is_byte_level:
            return bytelevel.to_bytes(token)
        return (token.replace(self.space_marker, " ") if self.space_marker else token).encode()

    @cached_property
    def surface_forms(self) -> dict[int, str | None]:
        """The text that each token stands for, or None where it is not whole text."""
        forms: dict[int, str | None] = {}
        unusual: Iterable[int] = self.tokens
        marker = "Ġ" if self.is_byte_level else self.space_marker
        if marker and not (self.prefix or self.suffix):
            # The largest vocabularies are of this kind, and most of their tokens need no detour through bytes.
            forms = {token_id: token.replace(marker, " ") for token_id, token in self.tokens.items()}
            unusual = [*self.added_tokens, *self.fallback_bytes]
            if self.is_byte_level:
                unusual += [i for i, token in self.tokens.items() if not bytelevel.is_plain(token)]
        for token_id in unusual:
            try:
                forms[token_id] = self.token_bytes(token_id).decode()
            except UnicodeDecodeError:
                forms[token_id] = None
        return forms

    @cached_property
    def ids_by_surface_form(self) -> dict[str | None, list[int]]:
        ids: dict[str | None, list[int]] = {}
        for token_id, form in self.surface_forms.items():
            ids.setdefault(form, []).append(token_id)
        return ids

    @cached_property
    def characters(self) -> set[str]:
        """Every character that some token of the model is written with."""
        import numpy as np  # quicker than a set of the text, but `tokenize` does without it

        points = np.frombuffer("".join(self.model_tokens.values()).encode("utf-32-le"), np.uint32)
        return set(map(chr, np.flatnonzero(np.bincount(points)).tolist()))

    @cached_property
    def fingerprint(self) -> str:
        """The same for two tokenizers whose normalizer, pre-tokenizer, model and added tokens are stored alike."""
        parts = [self.document.get(key) for key in ("normalizer", "pre_tokenizer", "added_tokens", "model")]
        return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()

    @cached_property
    def word_fingerprint(self) -> str:
        """The same for a model and its GGUF. Conversion respells only markers and spaces, and pads the vocabulary."""
        words = {token_id: token for token_id, token in self.tokens.items() if token.lstrip("▁#").isalnum()}
        return hashlib.sha256(msgspec.json.encode(sorted(words.items()))).hexdigest()

    def encoding_json(self) -> bytes:
        """The file as it encodes whole texts repeatably: no truncation, padding or BPE dropout."""
        # Naming the type spares `tokenizers` from trying each family in turn.
        model = self.model | {"type": self.model_type}
        if "dropout" in model:
            model["dropout"] = None
        return msgspec.json.encode(self.document | {"model": model, "truncation": None, "padding": None})

    @cached_property
    def encoder(self) -> Encoder:
        if not self.can_encode:
            raise InputError(
                f"`tokenizers` has no model of type {self.model_type!r}, so no text can be encoded with it. Unless "
                "that is a plugin's family, tokenizer.json is malformed: restore or export it again."
            )
        return Encoder(self.encoding_json())

    def encodes_to_itself(self, token: str) -> bool:
        """Whether the model gives a token for its own text. One that it does not is given for no text."""
        return self.encoder.encode_word(token) == [self.vocab[token]]

    @property
    def can_encode(self) -> bool:
        """False for a plugin's family that `tokenizers` does not know."""
        # This is a fact about the library, which no backend can change.
        return self.model_type in KNOWN_MODEL_TYPES

    @cached_property
    def pipeline(self) -> Pipeline:
        """The stages before the model, which load in no time whatever the vocabulary's size."""
        return Pipeline(self.document)

    @cached_property
    def typed(self) -> "TokenizerModel":
        """skeletoken's typed view, for plugins. It is a copy, and takes seconds to import."""
        from skeletoken import TokenizerModel

        return TokenizerModel.from_string(Encoder.canonical_json(self.to_json()))


def flatten(step: Document | None, stage: str) -> Iterator[Document]:
    if step is not None and step.get("type") == "Sequence":
        for inner in step[_SEQUENCE_KEYS[stage]]:
            yield from flatten(inner, stage)
    elif step is not None:
        yield step
