"""The rows of a sheet, or of a whole workbook, each with the exam's question that it is about."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.formats.xlsx import read_sheets
from qa_bench.exams.headers import word
from qa_bench.exams.sheets import sheet_rows
from qa_bench.files.delimited import HEAD, Row
from qa_bench.files.text import WORKBOOK, kind_of
from qa_bench.files.writing import unguard
from qa_bench.imports.answers import ById, ByStem
from qa_bench.progress import log


class Header(NamedTuple):
    """Its row, its cells, and the column that has each role."""

    row: int
    names: list[str]
    id: int
    """The stem's, if there are no ids."""
    stem: int | None = None
    key: int | None = None
    system: int | None = None

    def finder(self, exam: Exam) -> ById:
        return (ByStem if self.id == self.stem else ById)(exam, unguard)


class Table(NamedTuple):
    """At most one row for each question."""

    system: str
    """In a file of several tables: the name of its sheet, or that in its column of systems."""
    header: Header
    rows: list[tuple[str, Question, list[str]]]
    """The place, the question, and a cell for each header."""

    def title(self, column: str) -> str:
        return f"{self.system} {column}".strip()

    def is_taken(self, column: str, take: str) -> bool:
        return word(take) in (word(column), word(self.title(column)))


_FindHeader = Callable[[list[Row]], Header | None]
_Sheet = tuple[Header, list[Row]]
_HEADLESS = Header(-1, ["id", "answer"], id=0, key=1)


def is_workbook(path: Path) -> bool:
    return path.is_file() and kind_of(path) == WORKBOOK


def read_tables(
    path: Path, exam: Exam, encoding: str | None, find: _FindHeader, *, whole: bool = True
) -> list[Table]:
    """Unless the `whole` file is to be on the exam, the rows of other questions are passed over."""
    if is_workbook(path):
        sheets = _workbook(path, exam, find, whole)
    else:
        rows = sheet_rows(path, encoding, lambda head: found.row if (found := find(head)) else None)
        sheets = {"": _sheet(rows, find, str(path))}
    tables = [t for name, own in sheets.items() for t in _tables(name, own, path, exam, whole)]
    if not tables:
        raise QABenchError(f"{path} answers no question. Check that it is the right file.")
    return tables


def _sheet(rows: list[Row], find: _FindHeader, place: str) -> _Sheet:
    """The header, and the rows below it that do not repeat it."""
    header = find(rows[:HEAD])
    if header is None and not (rows and len(rows[0][1]) == 2):
        raise QABenchError(
            f"{place} is in no form that qa-bench knows. Give a TREC file, a table with the "
            "columns id and answer, or a log of lm-evaluation-harness or Inspect. Written answers "
            "may have a column question in place of id."
        )
    header = header or _HEADLESS
    width, body = len(header.names), rows[header.row + 1 :]
    padded = ((at, cells + [""] * (width - len(cells))) for at, cells in body)
    return header, [row for row in padded if row[1] != header.names]


def _workbook(path: Path, exam: Exam, find: _FindHeader, whole: bool) -> dict[str, _Sheet]:
    """Sheets about the same questions are a system each. Others are the parts of one table."""
    book, asked = read_sheets(path), {}
    for name, rows in book.items():
        header = find(rows[:HEAD]) or _HEADLESS
        found = map(header.finder(exam).get, (cells[header.id] for _, cells in rows))
        if ids := {question.id for question in found if question}:
            asked[name] = ids
    if not asked:
        return {"": _sheet(next(iter(book.values()), []), find, str(path))}
    sheets = {name: _sheet(book[name], find, f"{path}, sheet {quoted(name)}") for name in asked}
    for is_wanted in (_has_cells, *[_is_no_key] * whole, _has_answers):
        sheets = {name: own for name, own in sheets.items() if is_wanted(name, own)} or sheets
    if left := ", ".join(quoted(name) for name in book if name not in sheets):
        message = "Left out sheet %s of %s: it is the key, or has no column of answers to %s."
        log.warning(message, left, path, exam.title)
    pairs = combinations((asked[name] for name in sheets), 2)
    if any(2 * len(one & other) > min(len(one), len(other)) for one, other in pairs):
        return sheets
    (first, (header, _)), *others = sheets.items()
    for name, (other, _) in others:
        if list(map(word, other.names)) != list(map(word, header.names)):
            raise QABenchError(
                f"{path}: the sheets {quoted(first)} and {quoted(name)} differ both in their "
                "questions and in their columns. If they are parts of one table, give them one "
                "header. If not, save each as a file."
            )
    return {"": (header, [row for _, rows in sheets.values() for row in rows])}


def _has_cells(name: str, sheet: _Sheet) -> bool:
    """Unlike a sheet that is yet to be filled in."""
    header, rows = sheet
    naming = (header.id, header.stem)
    return any(cell for _, cells in rows for n, cell in enumerate(cells) if n not in naming)


def _is_no_key(name: str, sheet: _Sheet) -> bool:
    return not re.fullmatch(r"(answer)?key|gold\w*|groundtruth|references?|solutions?", word(name))


def _has_answers(name: str, sheet: _Sheet) -> bool:
    """Unlike a sheet of tags or comments."""
    header, _ = sheet
    names = " ".join(word(each) for n, each in enumerate(header.names) if n != header.id)
    return header.key is not None or bool(re.search("answer|pred|response|output", names))


def _tables(name: str, sheet: _Sheet, path: Path, exam: Exam, whole: bool) -> Iterator[Table]:
    header, body = sheet
    ids, width = header.finder(exam), len(header.names)
    by_system: dict[str, list[Row]] = defaultdict(list)
    for row in body:
        by_system["" if header.system is None else row[1][header.system]].append(row)
    for system, rows in sorted(by_system.items()):
        dropped = ids.passed_over([cells[header.id] for _, cells in rows], path, whole=whole)
        placed: dict[str, tuple[str, Question, list[str]]] = {}
        for place, cells in rows:
            if (id_ := cells[header.id]) in dropped:
                continue
            try:
                if any(cells[width:]):
                    raise FlawError(
                        f"the row has {len(cells)} cells, not {width}. Put double quotes around "
                        "any cell that holds the separator."
                    )
                question = ids.question(id_, "" if header.stem is None else cells[header.stem])
                if earlier := placed.get(question.id):
                    raise FlawError(f"{quoted(id_)} is also on {earlier[0]}. Keep one.")
            except FlawError as flaw:
                raise flaw.at(path, place) from None
            placed[question.id] = place, question, cells
        if placed:
            yield Table(f"{name} {system}".strip(), header, list(placed.values()))
