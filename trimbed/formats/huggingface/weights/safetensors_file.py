"""Streams safetensors files: an 8-byte length, a JSON header, then each tensor's bytes.

The `safetensors` library reads and writes whole tensors, so its memory would grow with the embedding table.
"""

import json
import math
import mmap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.tables import BLOCK_BYTES, StoredTensor, take_slices
from trimbed.errors import InputError, first_line
from trimbed.source import Source

# Each type's name in NumPy, with ml_dtypes, and in torch.
NUMPY_NAMES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "I64": "int64",
    "I32": "int32",
    "I16": "int16",
    "I8": "int8",
    "U8": "uint8",
    "BOOL": "bool",
}


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    start: int = 0  # after the header

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def resized(self, axis: int, size: int) -> "TensorInfo":
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return TensorInfo(self.name, self.dtype, shape, self.nbytes // self.shape[axis] * size)


class WeightFile:
    """Reads the header at once, and the tensors (downloading them, if need be) only when asked."""

    def __init__(self, source: Source, file: str) -> None:
        source.require(file)
        self.source, self.file = source, file
        header = self._local_header() if source.is_on_disk(file) else source.remote_header(file)
        self.metadata: dict[str, str] | None = header.pop("__metadata__", None)
        in_order = sorted(header.items(), key=lambda item: item[1]["data_offsets"])
        self.tensors = {
            name: TensorInfo(name, entry["dtype"], tuple(entry["shape"]), end - start, start)
            for name, entry in in_order
            for start, end in [entry["data_offsets"]]
        }

    @cached_property
    def path(self) -> Path:
        return self.source.path(self.file)

    @cached_property
    def _data_start(self) -> int:
        with self.path.open("rb") as stream:
            return 8 + int.from_bytes(stream.read(8), "little")

    def _local_header(self) -> dict[str, Any]:
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self.path, "numpy"):  # checks the offsets against the shapes and the file's length
                pass
        except SafetensorError as error:
            raise InputError(
                f"{self.file} in {self.source.name} is cut off or damaged ({first_line(error)}). "
                "Download or copy it again; in a git clone, run `git lfs pull`."
            ) from None
        with self.path.open("rb") as stream:
            header: dict[str, Any] = json.loads(stream.read(self._data_start)[8:])
        return header

    def _mapped(self, tensor: TensorInfo) -> NDArray[np.uint8]:
        """Callers map afresh for each block, so that the pages they touched do not add up."""
        # `np.memmap` makes twice the system calls, and after each it waits for any thread that holds the interpreter.
        with self.path.open("rb", buffering=0) as stream:
            mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, np.uint8, tensor.nbytes, self._data_start + tensor.start)

    def blocks(self, tensor: TensorInfo) -> Iterator[NDArray[np.uint8]]:
        for start in range(0, tensor.nbytes, BLOCK_BYTES):
            yield self._mapped(tensor)[start : start + BLOCK_BYTES]

    def rows(self, tensor: TensorInfo, axis: int, ids: NDArray[np.int64], lead: slice) -> NDArray[np.uint8]:
        """Slices along `axis`, shaped (axes before it, ids, bytes of the axes after it)."""
        return take_slices(self._mapped(tensor), tensor.shape, axis, ids, lead)


class FileTensor(StoredTensor):
    def __init__(self, file: WeightFile, info: TensorInfo) -> None:
        self.name, self.shape, self.type_name, self.nbytes = info.name, info.shape, info.dtype, info.nbytes
        self._file = file
        self._info = info

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.type_name not in NUMPY_NAMES:
            raise InputError(f"Cannot make new rows for {self.name} of type {self.type_name}.")
        name = NUMPY_NAMES[self.type_name]
        if name in np.sctypeDict:
            return np.dtype(name)
        import ml_dtypes

        number_type: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(number_type)

    def blocks(self) -> Iterator[NDArray[np.uint8]]:
        return self._file.blocks(self._info)

    def take(self, axis: int, ids: NDArray[np.int64], lead: slice) -> NDArray[np.uint8]:
        return self._file.rows(self._info, axis, ids, lead)


def lay_out_weights(path: Path, tensors: Iterable[TensorInfo], metadata: Mapping[str, str] | None) -> None:
    """Makes a file with its header and its full length, in which the tensors are yet to be filled in."""
    header: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    offset = 0
    for tensor in tensors:
        span = [offset, offset + tensor.nbytes]
        offset += tensor.nbytes
        header[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": span}
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % 8)
    with path.open("wb") as stream:
        stream.write(len(encoded).to_bytes(8, "little") + encoded)
        stream.truncate(stream.tell() + offset)


def fill_weights(path: Path, blocks: Iterable[NDArray[Any]]) -> None:
    """`blocks` gives the bytes of all the tensors, in order."""
    with path.open("r+b") as stream:
        stream.seek(8 + int.from_bytes(stream.read(8), "little"))
        for block in blocks:
            stream.write(block.data)
