"""A batch of texts, with the characters that they hold."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from trimbed.errors import InputError

PRINTABLE_ASCII = bytes(range(0x20, 0x7F))


def lone_surrogate_error(error: UnicodeEncodeError) -> InputError:
    around = error.object[max(0, error.start - 20) : error.end + 20]
    return InputError(f"The corpus holds half a character (a lone surrogate) in {around!a}. Correct it.")


def distinct(numbers: NDArray[np.uint32]) -> NDArray[np.int64]:
    """`np.unique`, and many times as fast for code points and token ids."""
    is_there = np.zeros(int(numbers.max(initial=0)) + 1, bool)
    is_there[numbers] = True
    return np.flatnonzero(is_there)


class Batch:
    """Characters are code points here. Printable ASCII is left out, which makes most text quick to go through."""

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            others = [text.encode().translate(None, PRINTABLE_ASCII).decode() for text in texts]
        except UnicodeEncodeError as error:
            raise lone_surrogate_error(error) from None
        self.texts = texts
        self.lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.characters = np.frombuffer("".join(others).encode("utf-32-le"), np.uint32)  # of all texts, end to end
        self.characters_per_text = np.fromiter(map(len, others), np.int64, len(texts))
        self.distinct_characters = distinct(self.characters)

    def where(self, test: Callable[[str], object], *, at_least: int = 0) -> NDArray[np.bool_]:
        """Which texts of at least this length pass the test."""
        tested = self.lengths >= at_least
        texts = self.select(np.flatnonzero(tested)) if at_least else self.texts
        passed = np.zeros(len(self.texts), bool)
        passed[tested] = np.fromiter(map(bool, map(test, texts)), bool, len(texts))
        return passed

    def select(self, indices: NDArray[np.int64]) -> list[str]:
        return [self.texts[index] for index in indices.tolist()]
