"""Excel workbooks, read as their sheets show them."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from qa_bench.errors import QABenchError
from qa_bench.exam import SPLITS, Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import Draft, quoted
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.table import draft_table, find_start, not_a_table
from qa_bench.exams.merging import as_subject, merge_exams, read_parts
from qa_bench.files.archives import open_member
from qa_bench.files.delimited import HEAD, Row, filled_rows
from qa_bench.files.limits import MAX_MERGED
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import check_expansion, raised
from qa_bench.progress import log

_SPAN = re.compile(rb"<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?ref=\W([A-Z]+\d+:[A-Z]+\d+)")
# Quoted or escaped text, a currency, and what shows nothing: colours, padding and fill.
_LITERAL = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]\w*\]|[_*].'
_AFFIX = rf"(?:{_LITERAL}|[-+$€£¥%() ])*+"
_SECTION = re.compile(
    rf"(?P<before>{_AFFIX})"
    r"(?:General|(?P<whole>[#0]+(?:,[#0]+)*)(?:\.(?P<places>0*)(?P<spare>#*))?(?P<power>E\+0+)?)"
    rf"(?P<after>{_AFFIX})(?:;|$)"
)


def drafts(file: ExamFile) -> Iterator[Draft]:
    for rows in _sheets_of_questions(file).values():
        yield from draft_table(iter(rows), file.path, file.options)


def read(file: ExamFile) -> Exam:
    """Several sheets of questions are merged, as files for several subjects are."""
    path, sheets = file.path, _sheets_of_questions(file)

    def read_sheet(name: str, options: ReadOptions) -> Exam:
        return assemble(draft_table(iter(sheets[name]), path, options), path, options)

    exams = read_parts(read_sheet, sheets, sheets, file.options)
    if len(exams) == 1:
        return next(iter(exams.values()))
    if any(name.lower() in SPLITS for name in exams):
        raise QABenchError(f"{path} has a sheet for each split. Save each as a file in one folder.")
    log.info("Merging the %d sheets of %s, each as a subject.", len(exams), path)
    return merge_exams([as_subject(replace(exam, name=name), name) for name, exam in exams.items()])


def _sheets_of_questions(file: ExamFile) -> dict[str, list[Row]]:
    sheets = read_sheets(file.path, quiet=file.glance)
    found = {name: rows for name, rows in sheets.items() if find_start(rows[:HEAD], file.options)}
    if not found:
        raise not_a_table(next(iter(sheets.values()), [])[:HEAD], file.path, file.options)
    for name in () if file.glance else sorted(sheets.keys() - found):
        log.info("Left out sheet %s of %s, which has no exam's header.", quoted(name), file.path)
    return found


def read_sheets(path: Path, quiet: bool = False) -> dict[str, list[Row]]:
    """The rows of each visible sheet that holds something."""
    try:
        _check_size(path)
        book = _open(path, results=False)
        # Only the two together tell a blank from a formula that has no saved result.
        has_formulas = any(cell.data_type == "f" for sheet in book for cell in _cells(sheet))
        results = _open(path, results=True) if has_formulas else book
    except QABenchError:
        raise
    # openpyxl lets through whatever its zip, XML and type checks raise on a damaged file.
    except Exception as error:
        raise QABenchError(
            f"{path} cannot be read as an Excel workbook ({quoted(str(error))}). Save it again "
            "as .xlsx or .csv."
        ) from error
    visible = [sheet for sheet in book if sheet.sheet_state == "visible"]
    doubtful = [
        cell.coordinate
        for sheet in visible
        for cell in _cells(sheet)
        if cell.data_type == "d" and not {"d", "y"} <= set(cell.number_format.lower())
    ]
    if doubtful and not quiet:
        log.warning(
            "%s: Excel holds %s as a date or time. If it was typed as 1/2, 3-4 or 3:1, format the "
            "cell as Text and type it again.",
            *(path, ", ".join(doubtful[:10])),
        )
    sheets = {sheet.title: _rows(sheet, results[sheet.title], path) for sheet in visible}
    return {name: rows for name, rows in sheets.items() if rows}


def _check_size(path: Path) -> None:
    """openpyxl makes an object of every cell in a merged or linked range."""
    from openpyxl.worksheet.cell_range import CellRange

    with ZipFile(path) as archive:
        check_expansion(path, path.stat().st_size, sum(m.file_size for m in archive.infolist()))
        parts = (open_member(archive, member).read() for member in archive.infolist())
        sizes = [CellRange(span.decode()).size for part in parts for span in _SPAN.findall(part)]
    if sum(size["rows"] * size["columns"] for size in sizes) > MAX_MERGED:
        raise QABenchError(f"{path} merges over {MAX_MERGED:,} cells, the limit. Unmerge them.")


def _open(path: Path, results: bool) -> Any:
    from openpyxl import load_workbook

    # openpyxl warns of each feature that it would lose in saving.
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        return load_workbook(stream, data_only=results, keep_links=False, rich_text=True)


def _cells(sheet: Any) -> list[Any]:
    """Those that hold something. `iter_rows` would make all those up to a stray one, far away."""
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _rows(sheet: Any, results: Any, path: Path) -> list[Row]:
    name, texts = f"sheet {quoted(sheet.title)}", defaultdict[int, dict[int, str]](dict)
    for typed in _cells(sheet):
        cell = results.cell(typed.row, typed.column)
        if cell.data_type == "e" or (cell.value is None and cell.data_type == "n"):
            raise QABenchError(
                f"{path}, {name}, row {cell.row}: the formula in {cell.coordinate} has no result. "
                "Correct it and save the workbook from a spreadsheet program, or store the cell as "
                "text."
            )
        if cell.value is not None and (text := _shown(cell)).strip():
            texts[cell.row][cell.column] = text
    # A cell that is merged down the side of several questions, such as a topic, is in each.
    for span in sheet.merged_cells.ranges:
        text = texts.get(span.min_row, {}).get(span.min_col, "")
        for row in filter(texts.__contains__, range(span.min_row, span.max_row + 1)):
            texts[row][span.min_col] = text
    columns = range(1, 1 + max(map(max, texts.values()), default=0))
    rows = ((f"{name}, row {n}", [texts[n].get(x, "") for x in columns]) for n in sorted(texts))
    return list(filled_rows(rows, path))


def _shown(cell: Any) -> str:
    if cell.data_type == "s":
        return _string(cell.value)
    if cell.data_type == "n":
        return _number(float(cell.value), cell.number_format)
    if cell.data_type == "b":
        return str(cell.value).upper()
    return str(cell.value).removesuffix(" 00:00:00").removesuffix(":00")


def _string(value: Any) -> str:
    """Plain text, or the runs of rich text."""
    from openpyxl.utils.escape import unescape

    text = ""
    for run in [value] if isinstance(value, str) else value:
        superscript = not isinstance(run, str) and run.font.vertAlign == "superscript"
        text += raised(str(run)) if superscript else str(run)
    return (unescape(text) if "_x" in text else text).replace("\r\n", "\n")


def _number(value: float, style: str) -> str:
    """Excel keeps a typed 25% as 0.25 and a format. An unusual format gives its 15 digits."""
    general = f"{value:.15g}"
    if "?/" in style:
        return _fraction(value, style)
    if style == "General" or not (section := _SECTION.match(style)):
        return general
    sign = "-" * (value < 0)
    if value < 0 and (negative := _SECTION.match(style, section.end())):
        section, sign = negative, ""
    number = Decimal(general).copy_abs()
    if "%" in re.sub(_LITERAL, "", section["before"] + section["after"]):
        number *= 100
    digits = _digits(number, section) if section["whole"] else general.lstrip("-")
    before, after = (
        re.sub(_LITERAL, lambda match: "".join(filter(None, match.groups())), section[side])
        for side in ("before", "after")
    )
    return f"{sign}{before}{digits}{after}"


def _digits(number: Decimal, section: re.Match[str]) -> str:
    fixed = len(section["places"] or "")
    places = fixed + len(section["spare"] or "")
    with localcontext(rounding=ROUND_HALF_UP):
        if section["power"]:
            mantissa, _, power = f"{number:.{places}E}".partition("E")
            return f"{mantissa}E{int(power) if number else 0:+0{len(section['power']) - 1}}"
        whole, _, part = f"{number:.{places}f}".partition(".")
    whole = f"{int(whole):,}" if "," in section["whole"] else whole
    part = part.rstrip("0").ljust(fixed, "0")
    return whole.zfill(section["whole"].count("0")) + (part and f".{part}")


def _fraction(value: float, style: str) -> str:
    fraction = Fraction(abs(value)).limit_denominator(999)
    whole, part = divmod(fraction, 1) if " " in style else (0, fraction)
    return "-" * (value < 0) + (" ".join(str(x) for x in (whole, part) if x) or "0")
