"""Excel workbooks. Each cell is read as the sheet shows it."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, time
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from qa_bench.data.decoding import check_expansion
from qa_bench.data.exams.assembly import assemble
from qa_bench.data.exams.draft import FlawError, quoted
from qa_bench.data.exams.folders import SPLITS
from qa_bench.data.exams.merging import as_subject, merge_exams
from qa_bench.data.exams.table import HEAD, Row, draft_table, filled_rows, find_start, not_a_table
from qa_bench.data.limits import MAX_COLUMNS
from qa_bench.data.options import ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.progress import log

_LAST_ROW = 1_048_576
_UNSAVED_FORMULA = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_NUMBER_FORMAT = re.compile(
    r'(?P<before>[$€£¥]?)(?P<whole>[#,]*0+)(\.(?P<places>0+))?(?P<after>%|E\+0+|"[^"]*"|)'
)


def holds_exam(path: Path, options: ReadOptions) -> bool:
    return any(find_start(rows, options) for rows in read_sheets(path, HEAD).values())


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """Several sheets of questions are merged, as files for several subjects are."""
    sheets = read_sheets(path)
    found = {name: rows for name, rows in sheets.items() if find_start(rows[:HEAD], options)}
    if not found:
        raise not_a_table(next(iter(sheets.values()), [])[:HEAD], path, options)
    for name in sheets:
        if name not in found:
            log.info("Left out sheet %s of %s, which has no exam's header.", quoted(name), path)
    exams = {
        name: assemble(draft_table(iter(rows), path, options), path, options)
        for name, rows in found.items()
    }
    if len(exams) == 1:
        return next(iter(exams.values()))
    if any(name.lower() in SPLITS for name in exams):
        raise QABenchError(f"{path} has a sheet for each split. Save each as a file in one folder.")
    log.info("Merging the %d sheets of %s, each as a subject.", len(exams), path)
    return merge_exams([as_subject(replace(exam, name=name), name) for name, exam in exams.items()])


def read_sheets(path: Path, limit: int | None = None) -> dict[str, list[Row]]:
    """The first `limit` rows, or all, of each visible sheet that holds something."""
    with path.open("rb") as stream:
        try:
            with ZipFile(stream) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_expansion(path, path.stat().st_size, unpacked)
            with closing(load_workbook(stream, read_only=True, data_only=True)) as book:
                sheets = {
                    sheet.title: list(islice(filled_rows(_rows(sheet, path), path), limit))
                    for sheet in book.worksheets
                    if sheet.sheet_state == "visible"
                }
            if limit is None:
                _refuse_unsaved_formulas(path)
        except QABenchError:
            raise
        # openpyxl lets through whatever its zip, XML and type checks raise on a damaged file.
        except Exception as error:
            raise QABenchError(
                f"{path} cannot be read as an Excel workbook ({quoted(str(error))}). Save it again "
                "as .xlsx or .csv; if it is a zip archive, unpack it."
            ) from error
    return {name: rows for name, rows in sheets.items() if rows}


def _refuse_unsaved_formulas(path: Path) -> None:
    """A script writes a formula without its result, which would read as a blank cell."""
    with ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            if cell := _UNSAVED_FORMULA.search(archive.read(name)):
                raise QABenchError(
                    f"{path}, cell {cell[1].decode()}: the formula has no saved result. Open the "
                    "workbook in a spreadsheet program and save it, or store the cell as text."
                )


def _rows(sheet: Any, path: Path) -> Iterator[Row]:
    """Rows of one width, since a workbook does not store a row's trailing blanks."""
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    width = 0
    doubtful: list[str] = []
    for number, cells in enumerate(sheet.iter_rows(), 1):
        place = f"sheet {quoted(sheet.title)}, row {number}"
        if number > _LAST_ROW:
            raise FlawError(f"a sheet ends at row {_LAST_ROW:,}.").at(path, place)
        shown = [_shown(cell) for cell in cells]
        doubtful += (cell.coordinate for cell in cells if _is_yearless_date(cell))
        width = min(max(width, len(shown)), MAX_COLUMNS)
        yield place, shown + [""] * (width - len(shown))
    if doubtful:
        log.warning(
            "%s: Excel holds %s as a date. If it was typed as 1/2 or 3-4, format the cell as Text "
            "and type it again.",
            path,
            ", ".join(doubtful[:10]),
        )


def _is_yearless_date(cell: Any) -> bool:
    return isinstance(cell.value, date) and "y" not in cell.number_format.lower()


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).removesuffix(":00") if isinstance(value, time) else str(value)


def _number(value: float, style: str) -> str:
    """Excel keeps a typed 25% as 0.25 and a format, and may keep 007 as 7."""
    if "?/" in style:
        fraction = Fraction(abs(value)).limit_denominator(999)
        whole, part = divmod(fraction, 1) if " " in style else (0, fraction)
        return "-" * (value < 0) + (" ".join(str(x) for x in (whole, part) if x) or "0")
    if not (match := _NUMBER_FORMAT.fullmatch(style.partition(";")[0].replace('"$"', "$"))):
        return f"{value:.15g}"
    places, after = len(match["places"] or ""), match["after"]
    if after.startswith("E"):
        return f"{value:.{places}E}"
    width = match["whole"].count("0") + (places and places + 1)
    grouping = "," if "," in match["whole"] else ""
    digits = f"{value * 100 if after == '%' else value:0{width}{grouping}.{places}f}"
    return match["before"] + digits + after.strip('"')
