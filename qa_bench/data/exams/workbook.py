"""The cells of an Excel workbook, as its sheets show them.

openpyxl reads the structure. Its cell reader is several times slower than this one, and
does not tell a blank cell from a formula that has no saved result. Calamine is fast, but gives
no number formats, and reads such a formula or an error as a blank.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from lxml.etree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring

from qa_bench.data.decoding import check_expansion, raised
from qa_bench.data.exams.draft import FlawError, quoted
from qa_bench.data.exams.number_formats import shown_number
from qa_bench.data.exams.table import Row, filled_rows
from qa_bench.data.limits import MAX_COLUMNS
from qa_bench.errors import QABenchError
from qa_bench.progress import log

_ROW, _STRING, _INLINE, _VALUE, _FORMULA, _TEXT, _RUN, _MERGE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "si", "is", "v", "f", "t", "r", "mergeCell")
)
_SUPERSCRIPT = "{*}rPr/{*}vertAlign[@val='superscript']"


def read_sheets(path: Path, limit: int | None = None) -> dict[str, list[Row]]:
    """The first `limit` rows, or all, of each visible sheet that holds something."""
    with path.open("rb") as stream:
        try:
            book = _Workbook(stream, path)
            sheets = dict(book.sheets(limit))
        except QABenchError:
            raise
        # openpyxl lets through whatever its zip, XML and type checks raise on a damaged file.
        except Exception as error:
            raise QABenchError(
                f"{path} cannot be read as an Excel workbook ({quoted(str(error))}). Save it again "
                "as .xlsx or .csv; if it is a zip archive, unpack it."
            ) from error
    if book.doubtful and limit is None:
        log.warning(
            "%s: Excel holds %s as a date or time. If it was typed as 1/2, 3-4 or 3:1, format the "
            "cell as Text and type it again.",
            path,
            ", ".join(book.doubtful[:10]),
        )
    return {name: rows for name, rows in sheets.items() if rows}


class _Workbook:
    def __init__(self, stream: BinaryIO, path: Path) -> None:
        self._path, self._reader = path, ExcelReader(stream, read_only=True, keep_links=False)
        archive = self._reader.archive
        check_expansion(path, path.stat().st_size, sum(m.file_size for m in archive.infolist()))
        self._reader.read_manifest()
        self._reader.read_workbook()
        part = self._reader.package.find(SHARED_STRINGS)
        self._strings = [*map(_string, self._elements(part.PartName[1:], _STRING))] if part else []
        self._formats = ["General"]
        if ARC_STYLE in archive.namelist():
            self._formats = _number_formats(archive.read(ARC_STYLE)) or self._formats
        self.doubtful: list[str] = []
        """Times, and dates that lack a year or a day: what Excel makes of a typed 3:1 or 1/2."""

    def sheets(self, limit: int | None) -> Iterator[tuple[str, list[Row]]]:
        for sheet, part in self._reader.parser.find_sheets():
            if sheet.state == "visible":
                merged: list[str] = []
                rows = filled_rows(self._rows(sheet.name, part.target, merged), self._path)
                yield sheet.name, _filled_down(list(islice(rows, limit)), merged)

    def _elements(self, part: str, *tags: str) -> Iterator[Any]:
        with self._reader.archive.open(part) as stream:
            for _, element in iterparse(stream, tag=tags, resolve_entities=False):
                yield element
                element.clear()

    def _rows(self, name: str, part: str, merged: list[str]) -> Iterator[Row]:
        """Rows of one width, since a workbook does not store a row's trailing blanks.

        The ranges of merged cells come after the rows, and are added to `merged`.
        """
        width, sheet = 0, quoted(name)
        for number, row in enumerate(self._elements(part, _ROW, _MERGE), 1):
            if row.tag == _MERGE:
                merged.append(row.get("ref"))
                continue
            place = f"sheet {sheet}, row {int(row.get('r', number))}"
            cells, column = [""] * width, 0
            try:
                for cell in row:
                    letters = cell.get("r", "").rstrip("0123456789")
                    column = column_index_from_string(letters) if letters else column + 1
                    if text := self._shown(cell):
                        cells += [""] * (column - len(cells))
                        cells[column - 1] = text
            except FlawError as flaw:
                raise flaw.at(self._path, place) from None
            width = min(len(cells), MAX_COLUMNS)
            yield place, cells

    def _shown(self, cell: Any) -> str:
        kind, value, formula = cell.get("t", "n"), "", False
        for part in cell:
            if (tag := part.tag) == _INLINE:
                return _string(part)
            value = (part.text or "") if tag == _VALUE else value
            formula |= tag == _FORMULA
        if kind == "e" or (formula and kind == "n" and not value):
            raise FlawError(
                f"the formula in {cell.get('r')} has no result. Correct it and save the workbook "
                "from a spreadsheet program, or store the cell as text."
            )
        if not value or kind not in ("s", "b", "n"):
            return value
        if kind != "n":
            return self._strings[int(value)] if kind == "s" else str(value == "1").upper()
        style = self._formats[int(cell.get("s", 0))]
        if style == "General" or not is_date_format(style):
            return shown_number(float(value), style)
        if not {"d", "y"} <= set(style.lower()):
            self.doubtful.append(cell.get("r"))
        return _moment(from_excel(float(value), self._reader.wb.epoch))


def _filled_down(rows: list[Row], merged: list[str]) -> list[Row]:
    """A cell that is merged down the side of several questions, such as a topic, is in each."""
    numbers = [int(place.rpartition(" ")[2]) for place, _ in rows] if merged else []
    for column, top, _, bottom in map(range_boundaries, merged):
        spanned = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        if spanned and column <= len(spanned[0][1]):
            for _, cells in spanned[1:]:
                cells[column - 1] = spanned[0][1][column - 1]
    return rows


def _number_formats(styles: bytes) -> list[str]:
    """The number format of each cell style."""
    root = fromstring(styles)
    custom = {int(f.get("numFmtId")): f.get("formatCode") for f in root.findall("{*}numFmts/*")}
    known = {**BUILTIN_FORMATS, **custom}
    return [known.get(int(xf.get("numFmtId", 0)), "General") for xf in root.findall("{*}cellXfs/*")]


def _string(element: Any) -> str:
    """Plain or rich text, without the phonetic hints that may follow it."""
    text = ""
    for child in element:
        if (tag := child.tag) == _TEXT:
            text += child.text or ""
        elif tag == _RUN:
            run = child.findtext(_TEXT) or ""
            text += run if child.find(_SUPERSCRIPT) is None else raised(run)
    return (unescape(text) if "_x" in text else text).replace("\r\n", "\n")


def _moment(value: datetime | time) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).removesuffix(":00")
