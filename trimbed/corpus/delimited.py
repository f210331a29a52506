"""CSV and TSV as people save them: any common separator, a title above the header, empty rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from trimbed.corpus.rows import ROWS_TO_JUDGE_BY, USUAL_COLUMNS, choose_column, fold
from trimbed.errors import InputError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # a file of one column leaves its commas unquoted when it was saved with semicolons
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+%TZeE-]*")
_COLUMN_NAME = re.compile(r"\w[\w.-]*( \w+)?")
_MAX_CELL_CHARACTERS = 1 << 28

Table = list[list[str]]


def read_delimited(lines: Iterable[str], origin: str, wanted: str | None, *, quoted: bool) -> Iterator[str]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    lines = iter(lines)
    head = list(islice(lines, ROWS_TO_JUDGE_BY))
    tables = {separator: _parse(head, separator, quoted) for separator in (_SEPARATORS if quoted else "\t")}
    if not any(tables.values()):
        return
    separator, header_row, column = _find_header(tables, origin, wanted)
    width = len(header := tables[separator][header_row])
    spaced = width > 1 and all(name.startswith(" ") for name in header[1:])  # typed by hand: "id, text"
    separator = separator if width > 1 else _NO_SEPARATOR
    reader = csv.reader(
        chain(head, lines),
        delimiter=separator,
        strict=True,
        skipinitialspace=spaced,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    try:
        filled = 0
        for row in reader:
            if "".join(row).strip() and (filled := filled + 1) > header_row + 1:
                if len(row) <= column or "".join(row[width:]).strip():
                    raise csv.Error(f"it has {len(row)} cells and the header has {width}")
                yield row[column]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{origin}, line {line} is a broken row ({error}). Correct it; "
            "for tab-separated text whose quotation marks are plain text, pass --format plain-tsv."
        ) from None


def _parse(lines: list[str], separator: str, quoted: bool) -> Table:
    table: Table = []
    with suppress(csv.Error):  # reported, with its line, when the file is read
        rows = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
        table.extend(row for row in rows if "".join(row).strip())
    return table


def _find_header(tables: dict[str, Table], origin: str, wanted: str | None) -> tuple[str, int, int]:
    """The separator, the header's place among the rows that are not empty, and the text's column."""
    names = {fold(wanted)} if wanted else set(USUAL_COLUMNS)
    named = [
        (at, -len(row), separator)
        for separator, table in tables.items()
        for at, row in enumerate(table[:20])
        if not names.isdisjoint(map(fold, row))
    ]
    if named:
        at, _, separator = min(named)
    else:
        separator = max(tables, key=lambda separator: _regularity(tables[separator]))
        width = _usual_width(tables[separator]) if _regularity(tables[separator]) else 1
        at = next((at for at, row in enumerate(tables[separator]) if sum(map(bool, row)) >= min(width, 2)), 0)
    header, *body = tables[separator][at:]
    holds_text = {
        name: any(not _NUMBER_OR_DATE.fullmatch(row[index]) for row in body if index < len(row))
        for index, name in enumerate(header)
    }
    column = choose_column(holds_text, wanted, origin)
    if not named and not _COLUMN_NAME.fullmatch(column.strip()):
        raise InputError(
            f"Cannot find the header of {origin}: {column[:40]!r} does not look like a column's name. "
            "Name the column with --text-column, or pass --format text if the file has no header."
        )
    return separator, at, header.index(column)


def _usual_width(table: Table) -> int:
    return Counter(map(len, table)).most_common(1)[0][0] if table else 0


def _regularity(table: Table) -> int:
    """How many rows a separator splits alike; none unless most of them are."""
    width = _usual_width(table)
    alike = sum(len(row) == width for row in table)
    return alike if width > 1 and alike > 0.6 * len(table) else 0
