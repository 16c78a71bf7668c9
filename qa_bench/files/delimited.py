"""CSV, TSV and their relations: which separator a file has, and its rows of cells."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_COLUMNS, MAX_LINE

HEAD = 50
"""Among how many rows a table must begin."""

Row = tuple[str, list[str]]
"""A place in a file, and the cells there, stripped and not all blank."""

_Numbered = tuple[int, list[str]]


class Shape(NamedTuple):
    """What a file's first rows show."""

    separator: str
    head: list[Row]
    start: int | None
    """The row of `head` where the table begins, if one was found."""
    line: int
    """That row's line, or else the first."""


def sniff(lines: Iterable[str], path: Path, first_row: Callable[[list[Row]], int | None]) -> Shape:
    """By the separator with which `first_row` finds a table, or else that gives the most cells.

    `lines` is gone through several times, here and in `read_rows`.
    """
    shapes = []
    for separator in "\t,;|":
        numbered = _head(lines, path, separator)
        start = first_row(head := [(f"line {number}", cells) for number, cells in numbered])
        shapes.append(Shape(separator, head, start, numbered[start][0] if start else 1))
    return max(shapes, key=lambda shape: (shape.start is not None, _usual_width(shape.head)))


def read_rows(lines: Iterable[str], path: Path, shape: Shape) -> Iterator[Row]:
    """The rows from where the table begins. The titles above need not keep to quoting's rules."""
    body = islice(lines, shape.line - 1, None)
    rows = _split(body, path, shape.separator, shape.line, strict=True)
    if shape.separator == "\t" and not _is_quoted(islice(lines, shape.line - 1, None)):
        rows = enumerate((line.split("\t") for line in body), shape.line)
    return filled_rows(((f"line {number}", cells) for number, cells in rows), path)


def filled_rows(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    """The rows that hold something."""
    for place, cells in rows:
        if len(cells) > MAX_COLUMNS and any(cell.strip() for cell in cells[MAX_COLUMNS:]):
            raise QABenchError(
                f"{path}, {place}: there are over {MAX_COLUMNS:,} columns, the limit."
            )
        stripped = list(map(str.strip, cells[:MAX_COLUMNS]))
        if any(stripped):
            yield place, stripped


def _head(lines: Iterable[str], path: Path, separator: str) -> list[_Numbered]:
    rows = _split(lines, path, separator, 1, strict=False)
    stripped = ((number, [cell.strip() for cell in cells[:MAX_COLUMNS]]) for number, cells in rows)
    head: list[_Numbered] = []
    with suppress(QABenchError):
        head += islice((row for row in stripped if any(row[1])), HEAD)
    return head


def _usual_width(head: list[Row]) -> int:
    return sorted(len(cells) for _, cells in head)[len(head) // 2] if head else 0


def _is_quoted(lines: Iterable[str]) -> bool:
    """Spreadsheets quote the cells of a TSV file; scripts leave a quotation mark as plain text."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _split(
    lines: Iterable[str], path: Path, separator: str, first: int, strict: bool
) -> Iterator[_Numbered]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error:
        raise QABenchError(
            f"{path}, line {number}: a quotation mark is not closed, or text follows it. Put the "
            'whole cell between two ", and write "" for each one inside it.'
        ) from None
