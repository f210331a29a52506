"""Cuts long documents into overlapping windows, so that memory is bounded and counts still add up.

A cut disturbs the tokens beside it. The same disturbances appear when the overlap is encoded alone, so they cancel:

    tokens("a b c d") = tokens("a b c") + tokens("b c d") - tokens("b c")

This needs no knowledge of the pipeline. It is exact if the tokenizer starts afresh anywhere inside the overlap,
so the overlap is put around a space between two words where there is one, and is long where there is none.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_USUAL, _LONGEST = 8_192, 32_768
_MARGIN, _WIDE_MARGIN = 64, 1_024
_BETWEEN_WORDS = re.compile(r"\w \w")


class Window(NamedTuple):
    text: str
    shared: int = 0  # how many leading characters ended the window before


def windows(document: str | Iterable[str]) -> Iterable[Window]:
    if isinstance(document, str):
        return (Window(document),) if len(document) <= 2 * _USUAL else _cut([document])
    return _cut(document)


def _cut(chunks: Iterable[str]) -> Iterator[Window]:
    text, start, shared = "", 0, 0

    def take(while_over: int) -> Iterator[Window]:
        nonlocal start, shared
        while len(text) - start > while_over and (overlap := _overlap(text, start)):
            yield Window(text[start : overlap.stop], shared)
            start, shared = overlap.start, len(overlap)

    for chunk in chunks:
        text, start = text[start:] + chunk, 0
        # Looking well past each cut makes the windows the same however the text was chunked.
        yield from take(while_over=2 * _LONGEST)
    yield from take(while_over=2 * _USUAL)
    if len(text) > start:
        yield Window(text[start:], shared)


def _overlap(text: str, start: int) -> range | None:
    if space := _BETWEEN_WORDS.search(text, start + _USUAL, min(start + _LONGEST, len(text) - _WIDE_MARGIN)):
        # Ending on spaces keeps half words out of the held-out share, where they would not cancel.
        left, right = space.start() - _MARGIN, space.end() + _MARGIN
        before, after = text.rfind(" ", left - _MARGIN, left), text.find(" ", right, right + _MARGIN)
        return range(left if before < 0 else before, right if after < 0 else after)
    middle = start + _LONGEST
    return range(middle - _WIDE_MARGIN, middle + _WIDE_MARGIN) if middle + _WIDE_MARGIN < len(text) else None
