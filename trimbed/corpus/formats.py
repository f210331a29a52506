"""Reads one corpus file, in any format and compression, as a stream of documents."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any

import msgspec
import zstandard

from trimbed.corpus.delimited import read_delimited
from trimbed.corpus.rows import USUAL_COLUMNS, RowOptions, choose_column, fold, texts_of
from trimbed.errors import InputError, first_line
from trimbed.recipe import Dataset, Format

# A row's text; or a text file, which is one document however long, and so comes in chunks.
Document = str | Iterator[str]

MAX_ROW_CHARACTERS = 1 << 28
_CHUNK_CHARACTERS = 1 << 20
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
    ".zst": zstandard.open,
}
_FORMATS: dict[str, Format] = {
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv", ".tsv": "csv"},
    **{".parquet": "parquet", ".arrow": "arrow", ".feather": "arrow", ".txt": "text"},
}
_DAMAGED = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, zstandard.ZstdError)


def format_of(name: str) -> Format | None:
    path = PurePath(name.lower())
    return _FORMATS.get(path.with_suffix("").suffix if path.suffix in _DECOMPRESSORS else path.suffix)


def read_file(raw: IO[bytes], name: str, dataset: Dataset, options: RowOptions) -> Iterator[Document]:
    decompress = _DECOMPRESSORS.get(PurePath(name.lower()).suffix)
    stream = decompress(raw) if decompress else raw
    kind = dataset.format or format_of(name)
    if kind in ("parquet", "arrow"):
        yield from texts_of(enumerate(_columnar_rows(stream, kind, name, options), 1), name, "row", options)
        return
    chunks = _decode(stream, name, dataset.encoding, by_line=kind != "text" or dataset.max_samples is not None)
    first = next(chunks, "")
    chunks = chain([first], chunks)
    if kind is None and name == "stdin" and first.lstrip().startswith('{"'):
        kind = "jsonl"
    if kind == "jsonl":
        yield from texts_of(_json_lines(_whole_lines(chunks, name), name), name, "line", options)
    elif kind == "json":
        yield from texts_of(enumerate(_json_rows(chunks, name, options), 1), name, "row", options)
    elif kind in ("csv", "plain-tsv"):
        yield from read_delimited(_whole_lines(chunks, name), name, options.text_column, quoted=kind == "csv")
    else:
        yield islice(chunks, dataset.max_samples)


def _decode(stream: IO[bytes], name: str, encoding: str | None, by_line: bool) -> Iterator[str]:
    """Chunks of text with every kind of line end turned into `\\n`; with `by_line`, none runs past a line's end."""
    try:
        codec = codecs.lookup(encoding or "utf-8").name
        text = io.TextIOWrapper(stream, "utf-8-sig" if codec == "utf-8" else codec)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as utf-8, utf-16 or cp1252.") from None
    read = text.readline if by_line else text.read
    try:
        chunk = read(_CHUNK_CHARACTERS).removeprefix("\ufeff")
        if chunk.count("\0", 0, 200) > 1:  # UTF-16 without a byte-order mark is valid UTF-8 as often as not
            raise UnicodeError
        while chunk:
            yield chunk
            chunk = read(_CHUNK_CHARACTERS)
    except UnicodeError:
        raise InputError(
            f"{name} is not {codec} text. Name its encoding with --encoding (such as utf-16 or cp1252), "
            "or leave the file out if it is not text."
        ) from None
    except _DAMAGED as error:
        raise InputError(f"{name} is damaged or cut off ({first_line(error)}). Copy or download it again.") from None
    finally:
        with suppress(ValueError):
            text.detach()  # the caller closes the file, and stdin stays open


def _whole_lines(chunks: Iterable[str], name: str) -> Iterator[str]:
    pending: list[str] = []
    for chunk in chunks:
        pending.append(chunk)
        if chunk.endswith("\n"):
            yield "".join(pending)
            pending.clear()
        elif len(pending) * _CHUNK_CHARACTERS > MAX_ROW_CHARACTERS:
            raise InputError(f"{name} has a line over the limit of 256 million characters. Split it into rows.")
    yield "".join(pending)


def _json_lines(lines: Iterable[str], name: str) -> Iterator[tuple[int, Any]]:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(lines, 1):
        try:
            yield number, decode(line)
        except msgspec.DecodeError as error:
            if "NaN" in line:  # no JSON, but Python and pandas write it
                with suppress(ValueError):
                    yield number, json.loads(line)
                    continue
            if line.strip():
                raise InputError(f"{name}, line {number}: {error}. Correct or remove that line.") from None


def _json_rows(chunks: Iterator[str], name: str, options: RowOptions) -> Iterator[Any]:
    """The rows of an array, of an object that wraps an array, or of JSON Lines under a `.json` name."""
    import ijson

    events = ijson.parse(ijson.from_iter(chunk.encode() for chunk in chunks), multiple_values=True, use_float=True)
    try:
        head = list(islice(events, 2000))
        wanted = [fold(options.text_column)] if options.text_column else USUAL_COLUMNS
        is_row = any(fold(key) in wanted and event in ("string", "null") for key, event, _ in head)
        is_row |= any(key.endswith(".item.role") and key.count(".") == 2 and key[:5] != "item." for key, _, _ in head)
        is_row |= sum(key == "" and event == "start_map" for key, event, _ in head) > 1
        arrays = {key: True for key, event, _ in head if event == "start_array" and "." not in key}
        if "" in arrays:
            prefix = "item"
        elif is_row or not arrays:
            prefix = ""
        else:
            prefix = choose_column(arrays, options.text_column if options.text_column in arrays else None, name)
            prefix += ".item"
        yield from ijson.items(chain(head, events), prefix)
    except ijson.JSONError as error:
        raise InputError(
            f"{name} is not valid JSON ({first_line(error)}). `python -m json.tool` shows the line to correct."
        ) from None


def _columnar_rows(stream: IO[bytes], kind: str, name: str, options: RowOptions) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column_of(schema: Any) -> str:
        types = {field.name: getattr(field.type, "value_type", field.type) for field in schema}
        textual = {
            key: "string" in str(type_) and (not type_.num_fields or "role" in str(type_))
            for key, type_ in types.items()
        }
        return choose_column(textual, options.text_column, name)

    try:
        if kind == "parquet":
            file = pq.ParquetFile(stream, buffer_size=1 << 22)
            column = column_of(file.schema_arrow)
            batches = file.iter_batches(batch_size=256, columns=[column])
        elif stream.read(6) == b"ARROW1":
            file = pa.ipc.open_file(stream)
            column, batches = column_of(file.schema), map(file.get_batch, range(file.num_record_batches))
        else:
            stream.seek(0)
            batches = pa.ipc.open_stream(stream)
            column = column_of(batches.schema)
        for batch in batches:
            for start in range(0, len(batch), 256):
                yield from batch.column(column).slice(start, 256).to_pylist()
    except (pa.ArrowException, OSError, *_DAMAGED) as error:
        raise InputError(f"{name} is not a readable {kind} file ({first_line(error)}). Copy it again.") from None
