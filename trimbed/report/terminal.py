"""Draws a result in the terminal. All text goes in as `Text`, so none of it is read as markup."""

from collections.abc import Sequence
from itertools import cycle

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from trimbed.report.blocks import Bars, Block, Curve, Facts, Note, Table, Tokens, printable

_COLOURS = ("black on light_sky_blue1", "black on navajo_white1", "black on dark_sea_green2", "black on thistle1")


def show(heading: str, blocks: Sequence[Block]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # a file or pipe has no edge to wrap at
    console.print(_text(heading, "bold"), soft_wrap=True)
    for block in blocks:
        if isinstance(block, Note):
            console.print(Text("\n") + _text(block.text, "yellow"), soft_wrap=True)
        elif not isinstance(block, Curve) and block.rows and getattr(block, "in_terminal", True):
            if block.title:
                console.print(Text("\n") + _text(block.title, "bold"))
            with console.capture() as drawn:
                console.print(_grid(block, coloured=console.color_system is not None and not console.no_color))
            console.file.write("".join(line.rstrip() + "\n" for line in drawn.get().splitlines()))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _grid(block: Facts | Table | Bars | Tokens, coloured: bool) -> Grid:
    if isinstance(block, Bars):
        rows = [(label, *(f"{value:,.0f}" for value in values)) for label, values in block.rows]
        block = Table(block.title, ["", *block.series], rows, range(1, len(block.series) + 1))
    grid = Grid(box=None, show_header=isinstance(block, Table), header_style="dim", padding=(0, 0, 0, 2))
    if isinstance(block, Table):
        for index, column in enumerate(block.columns):
            grid.add_column(_text(column), justify="right" if index in block.numeric else "left", overflow="fold")
        for row in block.rows:
            grid.add_row(*map(_text, row))
        return grid
    grid.add_column(style="dim")
    grid.add_column(overflow="fold")
    for label, value in block.rows:
        if isinstance(value, str):
            grid.add_row(_text(label), _text(value))
        else:
            pieces = (_text(piece, colour) for piece, colour in zip(value, cycle(_COLOURS), strict=False))
            grid.add_row(_text(label), Text(" " if coloured else " | ").join(pieces))
    return grid
