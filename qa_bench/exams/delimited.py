"""CSV, TSV and their relations."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exams.table import HEAD, Row, filled_rows
from qa_bench.files.limits import MAX_CELL, MAX_COLUMNS

_SEPARATORS = "\t,;|"

NumberedRow = tuple[int, list[str]]


def read_rows(
    lines: Sequence[str],
    path: Path,
    first_row: Callable[[list[Row]], int | None],
    on_titles: Callable[[list[Row]], object] = len,
) -> Iterator[Row]:
    """The rows below any titles, split by the separator with which `first_row` finds a table."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    heads = {separator: _head(lines, path, separator) for separator in _SEPARATORS}
    starts = {separator: first_row(list(_placed(head))) for separator, head in heads.items()}
    separator = max(heads, key=lambda mark: (starts[mark] is not None, _usual_width(heads[mark])))
    # Titles are free text, which need not keep to the rules of quoting.
    if row := starts[separator]:
        on_titles(list(_placed(heads[separator][:row])))
        titles = heads[separator][row][0] - 1
        lines = ["\n"] * titles + list(lines[titles:])
    rows = _split(lines, path, separator, strict=True)
    if separator == "\t" and not _is_quoted(lines):
        rows = ((number, line.split("\t")) for number, line in enumerate(lines, 1))
    return filled_rows(_placed(rows), path)


def _head(lines: Sequence[str], path: Path, separator: str) -> list[NumberedRow]:
    rows = _split(lines, path, separator, strict=False)
    stripped = ((number, [cell.strip() for cell in cells[:MAX_COLUMNS]]) for number, cells in rows)
    head: list[NumberedRow] = []
    with suppress(QABenchError):
        head += islice((row for row in stripped if any(row[1])), HEAD)
    return head


def _placed(rows: Iterable[NumberedRow]) -> Iterator[Row]:
    return ((f"line {number}", cells) for number, cells in rows)


def _usual_width(head: list[NumberedRow]) -> int:
    return sorted(len(cells) for _, cells in head)[len(head) // 2] if head else 0


def _is_quoted(lines: Sequence[str]) -> bool:
    """Spreadsheets quote the cells of a TSV file; scripts leave a quotation mark as plain text."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _split(lines: Sequence[str], path: Path, separator: str, strict: bool) -> Iterator[NumberedRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        cause = "a quotation mark is not closed, or text follows it"
        if "limit" in str(error):
            cause = f"a cell is over the limit of {MAX_CELL:,} characters, or is not closed"
        raise QABenchError(
            f'{path}, line {number}: {cause}. Put the whole cell between two ", and write "" for '
            "each one inside it."
        ) from None
