"""Tables for a terminal. Nothing is ever cut: text wraps, and columns that do not fit go below."""

import io
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from qa_bench.report.table import Table, one_line, panels

_GAP = 2
_NARROWEST_TEXT = 18
_UNLIMITED = 10**9
# In a pipe: the longest cell that stays on one line, and the widths that longer ones wrap to.
_LONGEST_UNWRAPPED = 80
_NARROWEST_PROSE = 40
_PIPE_WIDTH = 100


@dataclass(frozen=True)
class _Strip:
    """A column as it is drawn, with the widths at which it needs no wrapping and no broken word."""

    header: Text
    cells: list[Text]
    numeric: bool
    natural: int
    least: int


def render_terminal(tables: Sequence[Table]) -> str:
    """Fit the terminal, or `COLUMNS`. In a pipe only prose wraps, so that `grep` finds a row."""
    on_screen = sys.stdout.isatty()
    limited = on_screen or "COLUMNS" in os.environ
    width = max(shutil.get_terminal_size().columns, 20) if limited else _UNLIMITED
    out = io.StringIO()
    console = Console(
        file=out, width=width, height=25, force_terminal=on_screen, force_jupyter=False
    )
    for number, table in enumerate(tables):
        if number:
            console.print()
        if table.title:
            console.print(Text(one_line(table.title), "bold"), overflow="fold")
        strips = [_strip(table, place, width) for place in range(len(table.columns))]
        if not strips:
            continue
        room = width
        if not limited:
            strips = list(map(_piped, strips))
            room = max(_PIPE_WIDTH, sum(strip.least + _GAP for strip in strips))
        for part, panel in enumerate(panels([strip.least for strip in strips], _GAP, room)):
            if part:
                console.print()
            console.print(_draw([strips[place] for place in panel], room))
        for note in table.notes:
            console.print(Text(one_line(note), "dim"), overflow="fold")
    return "".join(line.rstrip(" ") + "\n" for line in out.getvalue().splitlines())


def _strip(table: Table, place: int, width: int) -> _Strip:
    column, cells = table.columns[place], [row[place] for row in table.rows]
    marks = max((len(cell.marks) + 1 for cell in cells if cell.marks), default=0)
    header = one_line(column.name)
    texts = [one_line(cell.text) for cell in cells]
    body = max(map(cell_len, texts), default=0)
    natural = max(body + marks, cell_len(header), 1)
    if column.numeric:
        least = max(body + marks, *map(cell_len, header.split()), 1)
    else:
        longest = max(map(cell_len, " ".join([header, *texts]).split()), default=1)
        least = max(longest, min(natural, _NARROWEST_TEXT))
    drawn = []
    for cell, text in zip(cells, texts, strict=True):
        suffix = f" {cell.marks}" if cell.marks else ""
        # Rich would strip the spaces that keep digits in line, so numbers are padded here.
        padding = body - cell_len(text) if column.numeric else 0
        drawn.append(Text.assemble(" " * padding, (text, "bold" if cell.strong else ""), suffix))
    return _Strip(Text(header), drawn, column.numeric, natural, min(least, width))


def _piped(strip: _Strip) -> _Strip:
    if strip.numeric or strip.natural <= _LONGEST_UNWRAPPED:
        return replace(strip, least=strip.natural)
    # Chinese has no spaces, so there a whole passage passes for one word.
    return replace(strip, least=min(max(strip.least, _NARROWEST_PROSE), _PIPE_WIDTH))


def _widths(panel: list[_Strip], width: int) -> list[int]:
    """Narrow the widest text first. Break a word only if two columns cannot fit otherwise."""
    widths = [min(strip.natural, width) for strip in panel]
    for floors in (
        [strip.least for strip in panel],
        [strip.least if strip.numeric else 2 for strip in panel],
        [2] * len(panel),
    ):
        while sum(widths) + _GAP * (len(panel) - 1) > width:
            slack = [place for place, floor in enumerate(floors) if widths[place] > floor]
            if not slack:
                break
            widths[max(slack, key=widths.__getitem__)] -= 1
    return widths


def _draw(panel: list[_Strip], width: int) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    columns = []
    for strip, size in zip(panel, _widths(panel, width), strict=True):
        strip.header.justify = "right" if strip.numeric else "left"
        drawn.add_column(strip.header, width=size, overflow="fold")
        indent = size - max((cell.cell_len for cell in strip.cells), default=0)
        columns.append([Text(" " * indent * strip.numeric) + cell for cell in strip.cells])
    for row in zip(*columns, strict=True):
        drawn.add_row(*row)
    return drawn
