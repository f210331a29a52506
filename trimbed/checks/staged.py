"""The default check. It reads a staged result back from disk and holds it against the source, without torch."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import numpy as np

from trimbed.checks import outcome
from trimbed.checks.by_format import checks_for
from trimbed.checks.new_tokens import trained_checks
from trimbed.checks.tokenizer import tokenizer_checks
from trimbed.edits.edit import Promise, VocabEdit
from trimbed.edits.model import ModelDescription
from trimbed.edits.rowmap import RowMap
from trimbed.edits.tables import Bytes, StoredTensor
from trimbed.errors import InputError
from trimbed.formats import StoredModel
from trimbed.progress import Report, step_progress
from trimbed.results.checks import Check


def check_staged(source: StoredModel, edit: VocabEdit, folder: Path, finish_writing: Callable[[], None]) -> list[Check]:
    """The bytes of the result's tensors are there only once `finish_writing` returns."""
    try:
        result = source.read_back(folder)
        if Promise.STANDS_ALONE in edit.promises:
            return trained_checks(result.tokenizers["."], edit)
        return _against_the_source(source, result, edit, finish_writing)
    except InputError as error:
        return [Check("readable", False, str(error))]


def _against_the_source(
    source: StoredModel, result: StoredModel, edit: VocabEdit, finish_writing: Callable[[], None]
) -> list[Check]:
    own = checks_for(source, result)
    checks = own.files()
    if not all(check.passed for check in checks):
        return checks
    old, new = source.description, result.description
    with ThreadPoolExecutor(1) as pool:  # comparing bytes lets go of the interpreter
        weights = pool.submit(copy_context().run, _weights_check, old, new, edit.rows, finish_writing)
        of_ids = own.stored_ids()  # first, so that what it loads can go before the tokenizer is loaded
        checks += [*tokenizer_checks(source, result, edit, own), *of_ids]
        checks.append(outcome("sizes", _size_faults(old, new, edit.rows), "the tokenizer, configs and tensors agree"))
    if old.tensors:
        checks.append(weights.result())
    return checks


def _weights_check(
    old: ModelDescription, new: ModelDescription, rows: RowMap, finish_writing: Callable[[], None]
) -> Check:
    finish_writing()
    others = len(old.tensors) - len(old.table_axes)
    detail = f"all kept rows, and the {others} other tensors, are byte-identical"
    with step_progress("Checking", sum(tensor.nbytes for tensor in old.tensors.values())) as report:
        return outcome("weights", weight_faults(old, new, rows, report), detail)


def weight_faults(
    old: ModelDescription, new: ModelDescription, rows: RowMap, report: Report = lambda done: None
) -> Iterator[str]:
    for key in sorted(old.tensors.keys() ^ new.tensors.keys()):
        yield f"{key} is in only one of the two"
    done = 0
    for key, before in old.tensors.items():
        after = new.tensors[key]
        axis = old.table_axes.get(key)
        shape = list(before.shape)
        if axis is not None:
            shape[axis] = rows.sizes[shape[axis]]
        if (after.type_name, list(after.shape)) != (before.type_name, shape):
            yield f"{before.name} is {after.type_name} {list(after.shape)} and should be {before.type_name} {shape}"
        elif axis is not None:
            yield from _row_faults(before, after, axis, rows)
        elif not all(map(_same_bytes, before.blocks(), after.blocks())):
            yield f"{before.name} was changed"
        done += before.nbytes
        report(done)


def _row_faults(before: StoredTensor, after: StoredTensor, axis: int, rows: RowMap) -> Iterator[str]:
    sources = rows.for_table(before.shape[axis])
    copied = np.flatnonzero(sources >= 0)
    for lead, part in before.row_blocks(axis, len(copied)):
        ids = copied[part]
        if not _same_bytes(before.take(axis, sources[ids], lead), after.take(axis, ids, lead)):
            yield f"{before.name} has a wrong row among ids {ids[0]} to {ids[-1]}"


def _same_bytes(one: Bytes, other: Bytes) -> bool:
    word = np.uint64 if one.size % 8 == 0 else np.uint8  # eight bytes at a time is several times as fast
    return np.array_equal(one.reshape(-1).view(word), other.reshape(-1).view(word))


def _size_faults(old: ModelDescription, new: ModelDescription, rows: RowMap) -> Iterator[str]:
    expected = set(rows.sizes.values())
    if set(new.sizes) != expected:
        yield f"the configs and tensors have {sorted(new.sizes)} rows and should have {sorted(expected)}"
    if _tokens_without_a_row(new) > _tokens_without_a_row(old):
        yield f"{_tokens_without_a_row(new)} tokens have no row"


def _tokens_without_a_row(model: ModelDescription) -> int:
    return max(0, model.spec.size - max(model.sizes, default=model.spec.size))
