"""A model's tensors, in terms that hold for any file format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# What a table's rows do: a generating model reads them, predicts with them, or both; an encoder reads them.
Use = Literal["input", "output", "tied", "encoder", "bias", "other"]
Bytes = NDArray[np.uint8]

BLOCK_BYTES = 1 << 22
_ROWS_FOR_THE_MEAN = 16_384
_MOST_VALUES_TO_HOLD = 1 << 26


class StoredTensor(ABC):
    """One tensor's bytes in a file. It is read a block at a time, so memory does not grow with the model."""

    name: str
    shape: tuple[int, ...]
    type_name: str  # as the format calls it
    nbytes: int

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]:
        """Raises `InputError` for a type that cannot be read as numbers."""

    @abstractmethod
    def blocks(self) -> Iterator[Bytes]:
        """All of its bytes, in blocks whose lengths depend on nothing but `nbytes`."""

    @abstractmethod
    def take(self, axis: int, ids: NDArray[np.int64], lead: slice) -> Bytes:
        """A copy of some slices along `axis`, shaped (the axes before it, ids, bytes of the axes after it).

        `lead` picks among the axes before it, taken together as one.
        """

    def as_numbers(self, taken: Bytes) -> NDArray[Any]:
        """What `take` gave, with numbers along its last axis. A quantized tensor overrides this."""
        return taken.view(self.dtype)

    def row_blocks(self, axis: int, rows: int) -> Iterator[tuple[slice, slice]]:
        """Slices of the leading axes and of `rows` rows that visit a table in storage order, a block at a time."""
        leading = math.prod(self.shape[:axis])
        row_bytes = self.nbytes // self.shape[axis] // leading
        # Scattered rows each draw in the pages around them, so a block holds few.
        step = max(1, BLOCK_BYTES // 2 // row_bytes)
        for lead in range(leading):
            for start in range(0, rows, step):
                yield slice(lead, lead + 1), slice(start, start + step)


class ArrayTensor(StoredTensor):
    """For a format whose library gives a tensor as an array, which may be mapped from its file."""

    def __init__(self, name: str, values: NDArray[Any]) -> None:
        self.name = name
        self.shape = values.shape
        self.type_name = values.dtype.name
        self.nbytes = values.nbytes
        self._dtype = values.dtype
        self._bytes = values.reshape(-1).view(np.uint8)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def blocks(self) -> Iterator[Bytes]:
        for start in range(0, self.nbytes, BLOCK_BYTES):
            yield self._bytes[start : start + BLOCK_BYTES]

    def take(self, axis: int, ids: NDArray[np.int64], lead: slice) -> Bytes:
        return take_slices(self._bytes, self.shape, axis, ids, lead)


def take_slices(data: Bytes, shape: tuple[int, ...], axis: int, ids: NDArray[np.int64], lead: slice) -> Bytes:
    """`StoredTensor.take`, given a tensor's bytes."""
    table = data.reshape(math.prod(shape[:axis]), shape[axis], -1)
    return np.asarray(table[lead].take(ids, axis=1))


@dataclass(frozen=True, eq=False)
class OldTable:
    """A vocabulary tensor of the source, read as numbers: one flat row per token, whichever axis holds them."""

    tensor: StoredTensor
    axis: int
    use: Use

    @property
    def rows(self) -> int:
        return self.tensor.shape[self.axis]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.tensor.dtype

    @property
    def rows_at_once(self) -> int:
        """How many rows to `read` at a time, to keep memory small."""
        return max(1024, 2 * BLOCK_BYTES * self.rows // self.tensor.nbytes)

    def read(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        values = self.tensor.as_numbers(self.tensor.take(self.axis, ids, slice(None)))
        return values.swapaxes(0, 1).reshape(len(ids), -1).astype(np.float32, copy=False)

    def to_stored(self, rows: NDArray[Any]) -> Bytes:
        """The inverse of `read`, shaped like `StoredTensor.take`."""
        leading = math.prod(self.tensor.shape[: self.axis])
        stored = rows.astype(self.dtype).reshape(len(rows), leading, -1).swapaxes(0, 1)
        return np.ascontiguousarray(stored).view(np.uint8)

    def blocks(self, ids: NDArray[np.int64] | None = None) -> Iterator[NDArray[np.float32]]:
        """The rows of `ids`, or every row, a few at a time."""
        ids = np.arange(self.rows) if ids is None else ids
        for start in range(0, len(ids), self.rows_at_once):
            yield self.read(ids[start : start + self.rows_at_once])

    def gather(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """`read` for many rows. It holds them alone, and not the pages of the file around them."""
        gathered = np.empty((len(ids), math.prod(self.tensor.shape) // self.rows), np.float32)
        for start, rows in zip(range(0, len(ids), self.rows_at_once), self.blocks(ids), strict=True):
            gathered[start : start + len(rows)] = rows
        return gathered

    def held_if_small(self) -> "OldTable":
        """The same rows in memory, if they take no more than 256 MB there. Reading them is then much quicker."""
        if math.prod(self.tensor.shape) > _MOST_VALUES_TO_HOLD:
            return self
        return OldTable(ArrayTensor(self.tensor.name, self.gather(np.arange(self.rows))), 0, self.use)

    @cached_property
    def mean(self) -> NDArray[np.float32]:
        """The mean row, over an even sample of a long table."""
        ids = np.arange(0, self.rows, self.rows // _ROWS_FOR_THE_MEAN + 1)
        parts = np.array_split(ids, math.ceil(len(ids) / self.rows_at_once))
        total = np.sum([self.read(part).sum(axis=0, dtype=np.float64) for part in parts], axis=0)
        return np.asarray(total / len(ids), np.float32)

    def is_copy_of(self, other: "OldTable") -> bool:
        """Whether both hold the same values, as the stored copies of a tied table do."""
        ours, theirs = self.tensor, other.tensor
        if (ours.shape, ours.type_name, self.axis) != (theirs.shape, theirs.type_name, other.axis):
            return False
        return all(map(np.array_equal, ours.blocks(), theirs.blocks()))
