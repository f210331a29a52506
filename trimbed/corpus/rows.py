"""Picks the text out of a row, whatever format the row came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from trimbed.errors import InputError, suggest
from trimbed.vocab.chat import ChatTemplate

USUAL_COLUMNS = ("text", "messages")
ROWS_TO_JUDGE_BY = 100


@dataclass(frozen=True)
class RowOptions:
    text_column: str | None
    chat_template: Callable[[], ChatTemplate | None]


def fold(column: object) -> str:
    return str(column).strip().casefold()


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(turn, dict) and "role" in turn for turn in value)


def choose_column(columns: Mapping[str, bool], wanted: str | None, origin: str) -> str:
    """`columns` says for each column whether it holds text."""
    by_folded = {fold(name): name for name in reversed(list(columns))}
    listing = ", ".join(map(repr, islice(columns, 30))) or "none"
    if wanted is not None:
        if wanted in columns or fold(wanted) in by_folded:
            return wanted if wanted in columns else by_folded[fold(wanted)]
        hint = suggest(wanted, map(str, columns))
        raise InputError(f"{origin} has no column {wanted!r}.{hint} Its columns are: {listing}.")
    usual = [by_folded[name] for name in USUAL_COLUMNS if name in by_folded]
    textual = [name for name, holds_text in columns.items() if holds_text]
    if usual or len(textual) == 1:
        return (usual or textual)[0]
    raise InputError(f"Cannot tell which column of {origin} holds the text. Pick one with --text-column: {listing}.")


def texts_of(rows: Iterable[tuple[int, Any]], origin: str, unit: str, options: RowOptions) -> Iterator[str]:
    """The text of each numbered row. Empty rows and nulls hold none; any other row without text is an error."""
    rows = ((number, row) for number, row in rows if row is not None and row != {})
    first = list(islice(rows, ROWS_TO_JUDGE_BY))
    columns: dict[str, bool] = {}
    for _, row in first:
        for name, value in row.items() if isinstance(row, dict) else ():
            columns[name] = columns.get(name, False) or isinstance(value, str) or is_chat(value)
    column = choose_column(columns, options.text_column, origin) if columns else None

    for number, row in chain(first, rows):
        value = row.get(column, row) if isinstance(row, dict) else row
        if isinstance(value, str):
            yield value
        elif is_chat(value):
            try:
                if (template := options.chat_template()) is None:
                    raise InputError("it holds chat messages, and the model has no chat template")
                yield template.render(value)
            except InputError as error:
                raise InputError(f"{origin}, {unit} {number}: {error}. Give plain text for it instead.") from None
        elif value is not None and value != [] and value == value:  # pandas writes a null as NaN
            found = f"has no {column!r}" if value is row and column else f"holds {type(value).__name__}, not text"
            raise InputError(f"{origin}, {unit} {number} {found}. Correct that row, or check --text-column.")
