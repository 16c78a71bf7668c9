"""The cells of an Excel workbook, as its sheets show them."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from qa_bench.errors import QABenchError
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.number_formats import shown_number
from qa_bench.exams.table import Row, filled_rows
from qa_bench.files.text import check_expansion, raised
from qa_bench.progress import log


def read_sheets(path: Path, limit: int | None = None) -> dict[str, list[Row]]:
    """The first `limit` rows, or all, of each visible sheet that holds something."""
    # openpyxl warns of each feature that it would lose in saving.
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            book = _Workbook(stream, path)
            sheets = dict(book.sheets(limit))
        except QABenchError:
            raise
        # openpyxl lets through whatever its zip, XML and type checks raise on a damaged file.
        except Exception as error:
            raise QABenchError(
                f"{path} cannot be read as an Excel workbook ({quoted(str(error))}). Save it again "
                "as .xlsx or .csv."
            ) from error
    if book.doubtful and limit is None:
        log.warning(
            "%s: Excel holds %s as a date or time. If it was typed as 1/2, 3-4 or 3:1, format the "
            "cell as Text and type it again.",
            path,
            ", ".join(book.doubtful[:10]),
        )
    return {name: rows for name, rows in sheets.items() if rows}


class _Sheet(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's own reader of a sheet.

    Its public ones either leave out merged cells and rich text, or build every cell of any range.
    Neither tells a blank from a formula that has no saved result.
    """

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        blank = cell["value"] is None and cell["data_type"] == "n"
        if blank and element.find(FORMULA_TAG) is not None:
            cell["data_type"] = "e"
        return cell


class _Workbook:
    def __init__(self, stream: BinaryIO, path: Path) -> None:
        with ZipFile(stream) as archive:
            check_expansion(path, path.stat().st_size, sum(m.file_size for m in archive.infolist()))
        self._path = path
        self._book = load_workbook(stream, read_only=True, keep_links=False, rich_text=True)
        self.doubtful: list[str] = []
        """Times, and dates that lack a year or a day: what Excel makes of a typed 3:1 or 1/2."""

    def sheets(self, limit: int | None) -> Iterator[tuple[str, list[Row]]]:
        for sheet in self._book.worksheets:
            if sheet.sheet_state == "visible":
                with sheet._get_source() as source:
                    parser = _Sheet(source, sheet._shared_strings, data_only=True, rich_text=True)
                    rows = list(islice(filled_rows(self._rows(sheet, parser), self._path), limit))
                # A workbook does not store a row's trailing blanks.
                width = max((len(cells) for _, cells in rows), default=0)
                for _, cells in rows:
                    cells += [""] * (width - len(cells))
                merged = parser.merged_cells.mergeCell if parser.merged_cells else ()
                yield sheet.title, _filled_down(rows, [cells.bounds for cells in merged])

    def _rows(self, sheet: Any, parser: _Sheet) -> Iterator[Row]:
        name = quoted(sheet.title)
        for number, row in parser.parse():
            place = f"sheet {name}, row {number}"
            cells: list[str] = []
            for cell in (ReadOnlyCell(sheet, **fields) for fields in row):
                try:
                    text = self._shown(cell)
                except FlawError as flaw:
                    raise flaw.at(self._path, place) from None
                if text:
                    cells += [""] * (cell.column - len(cells))
                    cells[cell.column - 1] = text
            yield place, cells

    def _shown(self, cell: Any) -> str:
        if cell.data_type == "e":
            raise FlawError(
                f"the formula in {cell.coordinate} has no result. Correct it and save the workbook "
                "from a spreadsheet program, or store the cell as text."
            )
        if cell.value is None:
            return ""
        if cell.data_type == "s":
            return _string(cell.value)
        if cell.data_type != "n":
            return str(cell.value).upper() if cell.data_type == "b" else _moment(cell.value)
        style = cell.number_format if cell.has_style else "General"
        if style == "General" or not is_date_format(style):
            return shown_number(float(cell.value), style)
        if not {"d", "y"} <= set(style.lower()):
            self.doubtful.append(cell.coordinate)
        return _moment(from_excel(cell.value, self._book.epoch))


def _filled_down(rows: list[Row], merged: list[tuple[int, int, int, int]]) -> list[Row]:
    """A cell that is merged down the side of several questions, such as a topic, is in each."""
    numbers = [int(place.rpartition(" ")[2]) for place, _ in rows] if merged else []
    for column, top, _, bottom in merged:
        spanned = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        if spanned and column <= len(spanned[0][1]):
            for _, cells in spanned[1:]:
                cells[column - 1] = spanned[0][1][column - 1]
    return rows


def _string(value: Any) -> str:
    """Plain text, or the runs of rich text."""
    text = ""
    for run in [value] if isinstance(value, str) else value:
        superscript = not isinstance(run, str) and run.font.vertAlign == "superscript"
        text += raised(str(run)) if superscript else str(run)
    return (unescape(text) if "_x" in text else text).replace("\r\n", "\n")


def _moment(value: datetime | time) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).removesuffix(":00")
