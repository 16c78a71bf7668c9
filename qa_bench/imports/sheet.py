"""`id,answer` tables: a system's predictions, or a key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exams.delimited import read_rows
from qa_bench.exams.draft import Draft, FlawError, quoted
from qa_bench.exams.files import is_json
from qa_bench.exams.headers import find_column, word
from qa_bench.exams.json_records import read_records
from qa_bench.exams.table import HEAD, Row
from qa_bench.files.limits import MAX_COLUMNS
from qa_bench.files.options import ReadOptions
from qa_bench.files.writing import unguard
from qa_bench.imports.matching import ById

Line = tuple[str, str, str]
"""A place in the file, an id, and an answer, which may be blank."""

# Whole headers only: in a table that has none, "immune response" is an answer.
_PREDICTED = re.compile(
    r"(model|system|student|my)?pred(ict(ion|ed))?s?(answer|label|option|choice|letter)?"
    r"|(model|llm|system|student|my|chosen|selected)(answer|option|choice|output|response)"
    r"|response|output|guess|choice|chosen|selected"
)


def text_rows(text: list[str], path: Path, options: ReadOptions) -> list[Row]:
    """The rows of a delimited file, or JSON records as rows under a header."""
    if not is_json(text, path):
        return list(read_rows(text, path, lambda head: (_header(head, options) or [None])[0]))
    records = list(read_records("".join(text), path))
    for place, record in records:
        if not isinstance(record, dict):
            raise QABenchError(f'{path}, {place}: this is not {{"id": "…", "answer": "…"}}.')
    if len(records) == 1 and not _header([("", list(records[0][1]))], options):
        return [(f"id {quoted(id_)}", [id_, _cell(cell)]) for id_, cell in records[0][1].items()]
    header = list(dict.fromkeys(name for _, record in records for name in record))
    if len(header) > MAX_COLUMNS:
        raise QABenchError(f"{path} has over {MAX_COLUMNS:,} different fields, the limit.")
    return [("line 1", header), *((at, [_cell(r.get(h)) for h in header]) for at, r in records)]


def workbook_rows(path: Path) -> list[Row]:
    """The rows of a workbook's first sheet."""
    from qa_bench.exams.workbook import read_sheets

    return next(iter(read_sheets(path).values()), [])


@dataclass(frozen=True)
class Sheet:
    """A table with a column of ids. Without a header, its names are blank."""

    names: list[str]
    rows: list[Row]
    id: int
    key: int | None
    """The column that a key would be in."""

    def lines(self, column: int) -> list[Line]:
        return [(place, cells[self.id], cells[column]) for place, cells in self.rows]


def read_sheet(rows: Sequence[Row], path: Path, options: ReadOptions) -> Sheet:
    """With no header, a table must have just the two columns."""
    found = _header(rows[:HEAD], options)
    if not found and (not rows or len(rows[0][1]) != 2):
        raise QABenchError(
            f"{path} is in no form that qa-bench knows. Give a TREC file, a table with the "
            "columns id and answer, or a log of lm-evaluation-harness or Inspect."
        )
    row, id_, key = found or (-1, 0, 1)
    names = rows[row][1] if found else ["", ""]
    body = []
    for place, cells in rows[row + 1 :]:
        if any(cells[len(names) :]):
            raise QABenchError(
                f"{path}, {place}: the row has {len(cells)} cells, not {len(names)}. Put double "
                "quotes around any cell that holds the separator."
            )
        if cells != names:
            body.append((place, cells + [""] * (len(names) - len(cells))))
    return Sheet(names, body, id_, key)


def draft_answers(lines: Sequence[Line], path: Path, ids: ById) -> list[Draft]:
    """Each answer beside its question's options, so that it is read as an exam's key is."""
    drafts: dict[str, Draft] = {}
    for place, id_, answer in lines:
        try:
            question = ids.question(id_)
            if earlier := drafts.get(question.id):
                raise FlawError(f"the id {quoted(id_)} is also on {earlier.place}. Keep one.")
        except FlawError as flaw:
            raise flaw.at(path, place) from None
        typed = unguard(answer) or None
        drafts[question.id] = Draft(place, question.id, question.stem, question.options, typed)
    return list(drafts.values())


def _header(head: Sequence[Row], options: ReadOptions) -> tuple[int, int, int | None] | None:
    """The header's row, its id column and, if one is named so, its answer column."""
    bare = None
    for row, (_, cells) in enumerate(head):
        try:
            id_, answer = (find_column(cells, role, options) for role in ("id", "answer"))
        except FlawError:
            continue
        if answer is None:
            answer = next((i for i, c in enumerate(cells) if _PREDICTED.fullmatch(word(c))), None)
        if id_ is None and answer and (len(cells) == 2 or not cells[0]):
            id_ = 0
        if id_ is not None and answer is not None:
            return row, id_, answer
        # A column may be named after its system, but "No" may also be a title or an answer.
        if id_ is not None and sum(map(bool, cells)) > (1 if id_ == 0 else 2):
            bare = bare or (row, id_, None)
    return bare


def _cell(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return ";".join(str(item).strip() for item in items if item is not None)
