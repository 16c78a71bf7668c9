"""CSV, TSV and their relations."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from qa_bench.data.exams.table import HEAD, Row, filled_rows
from qa_bench.data.limits import MAX_CELL
from qa_bench.errors import QABenchError

_SEPARATORS = "\t,;|"


def read_rows(
    lines: Sequence[str], path: Path, fits: Callable[[list[Row]], object]
) -> Iterator[Row]:
    """The rows, split by a separator with which the first of them `fits`, or else the likeliest."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    heads: dict[str, list[Row]] = {separator: [] for separator in _SEPARATORS}
    for separator, head in heads.items():
        with suppress(QABenchError):
            head += islice(_rows(lines, path, separator, strict=False), HEAD)
    separator = max(heads, key=lambda mark: (bool(fits(heads[mark])), _usual_width(heads[mark])))
    if separator == "\t" and not _is_quoted(lines):
        cells = ((f"line {number}", line.split("\t")) for number, line in enumerate(lines, 1))
        return filled_rows(cells, path)
    return _rows(lines, path, separator, strict=True)


def _usual_width(head: list[Row]) -> int:
    return sorted(len(cells) for _, cells in head)[len(head) // 2] if head else 0


def _is_quoted(lines: Sequence[str]) -> bool:
    """Spreadsheets quote the cells of a TSV file; scripts leave a quotation mark as plain text."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _rows(lines: Sequence[str], path: Path, separator: str, strict: bool) -> Iterator[Row]:
    def numbered() -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        number = 1
        try:
            for cells in reader:
                yield f"line {number}", cells
                number = reader.line_num + 1
        except csv.Error as error:
            cause = "a quotation mark is not closed, or text follows it"
            if "limit" in str(error):
                cause = f"a cell is over the limit of {MAX_CELL:,} characters, or is not closed"
            raise QABenchError(
                f'{path}, line {number}: {cause}. Put the whole cell between two ", and write "" '
                "for each one inside it."
            ) from None

    return filled_rows(numbered(), path)
