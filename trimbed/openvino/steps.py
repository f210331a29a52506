"""What a handler returns: OpenVINO's stock operations, described as plain data.

Patterns are PCRE2 in Unicode mode. Text steps work on each piece of text and leave added tokens alone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

# Unicode sets these noncharacters aside for a program's own use. They mark places between one step and the next.
OPEN, DIVIDE, CLOSE = "\ufdd0", "\ufdd1", "\ufdd2"

NO_TOKEN = -1  # given where `tokenizers` raises an error: for unknown text, in a model without an unknown token


@dataclass(frozen=True)
class Replace:
    """Replaces each match. `$1` is a group; for text from a file use `patterns.replace_with_text`."""

    pattern: str
    template: str
    text_start_only: bool = False


@dataclass(frozen=True)
class Table:
    """Replaces the longest key at each position. No key or value may hold NUL."""

    rules: Mapping[str, str]


@dataclass(frozen=True)
class Split:
    """Cuts at both ends of each match. The pattern must never match the empty string."""

    pattern: str
    keep: Literal["all", "matches", "gaps"] = "all"


@dataclass(frozen=True)
class ByteSymbols:
    """Writes each byte in the byte-level alphabet."""


@dataclass(frozen=True)
class AddedTokens:
    """Sets aside the first group of each match as an added token, and drops the rest of the match."""

    pattern: str
    ids: Mapping[str, int]


@dataclass(frozen=True)
class Model:
    """Turns each piece into ids. The operation works on `symbols`; `ids` gives the real id of each."""

    operation: str
    symbols: Sequence[str | bytes]
    ids: Sequence[int]
    attributes: Mapping[str, Any]
    inputs: Sequence[Any] = ()  # after the symbols: lists of strings, or numpy arrays
    prepare: Sequence[Replace | ByteSymbols] = ()
    whole_words: Mapping[str, int] = field(default_factory=dict)  # looked up first, and never cut


@dataclass(frozen=True)
class Template:
    """(token id, type id) for each place. The ids -1 and -2 stand for the first and second text."""

    single: Sequence[tuple[int, int]]
    pair: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class EachToken:
    """Rewrites each token when decoding. A lone byte is written as in Python's `surrogateescape`."""

    rewrite: Callable[[str], str]
    first: Callable[[str], str] | None = None  # instead of `rewrite`, for the first token
    last: Callable[[str], str] | None = None
    once_joined: Sequence[Replace | Table] | None = None  # the same on joined text; None where there is no such form


@dataclass(frozen=True)
class DropRepeats:
    """Keeps one of each run of equal tokens when decoding."""


@dataclass(frozen=True)
class Join:
    """Makes the tokens one text when decoding."""


@dataclass(frozen=True)
class Later:
    """Steps that take time to work out, which `inspect` has no need of."""

    build: Callable[[], Sequence["Step"]]


Step = Replace | Table | Split | ByteSymbols | AddedTokens | Model | Template | EachToken | DropRepeats | Join | Later
