"""`id,answer` tables: a system's predictions, or a key."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from qa_bench.data.answers.matching import ById
from qa_bench.data.exams.delimited import read_rows
from qa_bench.data.exams.draft import Draft, FlawError, quoted
from qa_bench.data.exams.files import is_json
from qa_bench.data.exams.headers import find_column, word
from qa_bench.data.exams.json_records import read_records
from qa_bench.data.exams.table import HEAD, Row
from qa_bench.data.options import ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.progress import log
from qa_bench.workspace.spreadsheet import unguard

Line = tuple[str, str, str]
"""A place in the file, an id, and an answer, which may be blank."""

# Where a table has both a system's answers and the right ones, these name the system's.
_PREDICTED = re.compile(
    r"(model|system|student|my)?pred(ict(ion|ed))?s?(answer|label|option|choice|letter)?"
    r"|(model|system|student|my|chosen|selected)(answer|option|choice|output|response)"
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
    header = list(records[0][1]) if records else []
    return [("line 1", header), *((at, [_cell(r.get(h)) for h in header]) for at, r in records)]


def workbook_rows(path: Path) -> list[Row]:
    """The rows of a workbook's first sheet."""
    from qa_bench.data.exams.workbook import read_sheets

    return next(iter(read_sheets(path).values()), [])


def answer_lines(
    rows: Sequence[Row], path: Path, options: ReadOptions, *, predicted: bool = False
) -> Iterator[Line]:
    """A system's answers, or the key. With no header, a table must have just the two columns."""
    found = _header(rows[:HEAD], options)
    if not found and (not rows or len(rows[0][1]) != 2):
        raise QABenchError(
            f"{path} is in no form that qa-bench knows. Give a TREC file, a table with the "
            "columns id and answer, or the samples that lm-evaluation-harness logs."
        )
    row, id_, answer = found or (-1, 0, 1)
    if found and predicted:
        answer = _predictions_column(rows[row][1], answer, path)
    width = len(rows[max(row, 0)][1])
    for place, cells in rows[row + 1 :]:
        if any(cells[width:]):
            raise QABenchError(
                f"{path}, {place}: the row has {len(cells)} cells, not {width}. Put double quotes "
                "around any cell that holds the separator."
            )
        if not found or cells != rows[row][1]:
            padded = cells + [""] * width
            yield place, padded[id_], padded[answer]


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


def _header(head: Sequence[Row], options: ReadOptions) -> tuple[int, int, int] | None:
    """The header's row, and its id and answer columns."""
    for row, (_, cells) in enumerate(head):
        try:
            id_, answer = (find_column(cells, role, options) for role in ("id", "answer"))
        except FlawError:
            continue
        if answer is None:
            answer = next(iter(_predicted(cells)), None)
        if id_ is None and len(cells) == 2 and answer == 1:
            id_ = 0
        if id_ is not None and answer is not None:
            return row, id_, answer
    return None


def _predicted(header: list[str]) -> list[int]:
    """The columns that are named as predictions, those that say so outright first."""
    columns = [column for column, name in enumerate(header) if _PREDICTED.fullmatch(word(name))]
    return sorted(columns, key=lambda column: "pred" not in word(header[column]))


def _predictions_column(header: list[str], usual: int, path: Path) -> int:
    """A file of predictions may carry the key too, which would score 100%."""
    bare = [column for column, name in enumerate(header) if word(name) == "answer"]
    column = [*_predicted(header), *bare, usual][0]
    if sum(map(bool, header)) > 2:
        log.info(
            'Taking the answers in %s from %s. If that is wrong, name their column "prediction".',
            path,
            quoted(header[column]),
        )
    return column


def _cell(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return ";".join(str(item).strip() for item in items if item is not None)
