"""Writes a checkpoint's weight files and their indexes, without building the model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from trimbed.edits.edit import VocabEdit
from trimbed.edits.rowmap import RowMap
from trimbed.edits.tables import Bytes, OldTable
from trimbed.formats.edited_rows import edited_blocks
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.formats.huggingface.description import tensor_key
from trimbed.formats.huggingface.files.weights import safetensors_name
from trimbed.formats.huggingface.output import place_in, write_json
from trimbed.formats.huggingface.weights.safetensors_file import TensorInfo, WeightFile, fill_weights, lay_out_weights


def lay_out_all_weights(checkpoint: Checkpoint, rows: RowMap, folder: Path) -> None:
    for file, weights in checkpoint.weights.items():
        lay_out_weights(place_in(folder, file), _new_tensors(checkpoint, file, rows), weights.metadata)
    for file in checkpoint.plan.indexes if checkpoint.weights else ():
        _write_index(checkpoint, file, rows, folder)


def fill_all_weights(checkpoint: Checkpoint, tables: dict[str, OldTable], edit: VocabEdit, folder: Path) -> None:
    for file, weights in checkpoint.weights.items():
        fill_weights(folder / file, _blocks(file, weights, tables, edit))


def _new_tensors(checkpoint: Checkpoint, file: str, rows: RowMap) -> list[TensorInfo]:
    tables = checkpoint.tables[file]
    return [
        tensor.resized(tables[name].axis, rows.sizes[tables[name].rows]) if name in tables else tensor
        for name, tensor in checkpoint.weights[file].tensors.items()
    ]


def _blocks(file: str, weights: WeightFile, tables: dict[str, OldTable], edit: VocabEdit) -> Iterator[Bytes]:
    def table_key(tensor: TensorInfo) -> str | None:
        key = tensor_key(file, tensor.name)
        return key if key in tables else None

    for key, group in groupby(weights.tensors.values(), table_key):
        if key:
            yield from edited_blocks(tables[key], edit.rows, edit.new_rows.get(key))
        else:  # the format allows no gap between two tensors
            first, *others = group
            yield from weights.blocks(replace(first, nbytes=first.nbytes + sum(each.nbytes for each in others)))


def _write_index(checkpoint: Checkpoint, file: str, rows: RowMap, folder: Path) -> None:
    index = checkpoint.source.read_config(file)
    index["weight_map"] = {name: safetensors_name(shard) for name, shard in index["weight_map"].items()}
    module = str(PurePosixPath(file).parent)
    shards = {checkpoint.source.inner_path(module, shard) for shard in index["weight_map"].values()}
    tensors = [tensor for shard in shards for tensor in _new_tensors(checkpoint, shard, rows)]
    totals = {
        "total_size": sum(tensor.nbytes for tensor in tensors),
        "total_parameters": sum(tensor.count for tensor in tensors),
    }
    index["metadata"] = {key: totals.get(key, value) for key, value in (index.get("metadata") or {}).items()}
    write_json(place_in(folder, safetensors_name(file)), index)
