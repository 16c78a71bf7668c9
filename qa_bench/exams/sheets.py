"""Sheets that say something of each question by its id: answers, tags, verdicts or corrections."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import FlawError, as_references, quoted
from qa_bench.exams.files import is_json, read_lines
from qa_bench.exams.formats.json_records import canonical_lines, read_records
from qa_bench.exams.formats.xlsx import read_sheets
from qa_bench.exams.headers import find_column, word
from qa_bench.files.delimited import HEAD, Row, read_rows, sniff
from qa_bench.files.limits import MAX_COLUMNS
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.text import WORKBOOK, kind_of
from qa_bench.files.writing import check_output, csv_text, unguard, write_file
from qa_bench.progress import log

RETRIEVED = re.compile(r"retrieved(context|passage)s?|contexts|retrievalcontext")
"""The header of what a system read, as Ragas and DeepEval have it."""


class Line(NamedTuple):
    place: str
    id: str
    cells: dict[str, str]
    """By header."""


def sheet_rows(
    path: Path, encoding: str | None, start: Callable[[list[Row]], int | None]
) -> list[Row]:
    """Those of a workbook or a delimited file, or JSON records under a header."""
    if not path.is_file():
        raise QABenchError(f"There is no file {path}. Check the path.")
    if kind_of(path) == WORKBOOK:
        return _joined_sheets(path, start)
    if not is_json(text := read_lines(path, encoding), path):
        return list(read_rows(text, path, sniff(text, path, start)))
    records = list(read_records("".join(text), path))
    for place, record in records:
        if not isinstance(record, dict):
            raise QABenchError(f'{path}, {place}: this is not {{"id": "…", "answer": "…"}}.')
    if len(records) == 1 and start([("", list(records[0][1]))]) is None:
        return [(f"id {quoted(id_)}", [id_, _cell(cell)]) for id_, cell in records[0][1].items()]
    header = list(dict.fromkeys(name for _, record in records for name in record))
    if len(header) > MAX_COLUMNS:
        raise QABenchError(f"{path} has over {MAX_COLUMNS:,} different fields, the limit.")
    return [("line 1", header), *((at, [_cell(r.get(h), h) for h in header]) for at, r in records)]


def _joined_sheets(path: Path, start: Callable[[list[Row]], int | None]) -> list[Row]:
    """The first sheet that has a header, and the others that go on with it, as a copy does not."""
    sheets = read_sheets(path)
    starts = {name: at for name, rows in sheets.items() if (at := start(rows[:HEAD])) is not None}
    first = next(iter(starts or sheets), "")
    rows = sheets.pop(first, [])
    for name, own in sheets.items():
        if name in starts and _goes_on(rows, starts[first], own, starts[name]):
            rows += own[starts[name] + 1 :]
        else:
            message = "Left out sheet %s of %s, which has other columns or the same ids."
            log.warning(message, name, path)
    return rows


def _goes_on(rows: list[Row], start: int, other: list[Row], other_start: int) -> bool:
    """Whether the other sheet has the same header, and none of the same ids."""
    (_, header), *body = other[other_start:]
    if list(map(word, header)) != list(map(word, rows[start][1])):
        return False
    id_ = find_column(header, "id", NO_OPTIONS) or 0
    return {cells[id_] for _, cells in rows}.isdisjoint(cells[id_] for _, cells in body)


def read_sheet(path: Path, unnamed: str = "") -> list[Line]:
    """With no header, the ids come first, and any second column is called `unnamed`."""
    rows = sheet_rows(path, None, _id_row)
    start = _id_row(rows[:HEAD])
    if not rows or (start is None and not (unnamed and len(rows[0][1]) < 3)):
        raise QABenchError(f'{path} needs a header, with a column "id", and rows below it.')
    names = ["id", unnamed][: len(rows[0][1])] if start is None else rows[start][1]
    id_ = names[find_column(names, "id", NO_OPTIONS) or 0]
    lines = []
    for place, cells in rows if start is None else rows[start + 1 :]:
        own = dict(zip(names, map(unguard, cells + [""] * len(names)), strict=False))
        lines.append(Line(place, own.pop(id_), {name: own[name] for name in own if name}))
    return lines


def truth(line: Line, header: str, path: Path) -> bool | None:
    """A cell that says yes or no, as people and spreadsheets write those. None if it is blank."""
    text = next((own for name, own in line.cells.items() if word(name) == header), "").lower()
    if text and not re.fullmatch(r"[01]([.,]0+)?|true|false|y(es)?|no?|x|drop|right|wrong", text):
        raise QABenchError(f"{path}, {line.place}: `{header}` is {quoted(text)}. Write 1 or 0.")
    return text[0] in "1tyxdr" if text else None


def _id_row(head: list[Row]) -> int | None:
    for row, (_, cells) in enumerate(head):
        with suppress(FlawError):
            if find_column(cells, "id", NO_OPTIONS) is not None:
                return row
    return None


def _cell(value: object, header: str = "") -> str:
    if value is not None and RETRIEVED.fullmatch(word(header)):
        return json.dumps(value) if isinstance(value, list) else str(value)
    items = value if isinstance(value, list) else [value]
    return ";".join(str(item).strip() for item in items if item is not None)


def write_exam(exam: Exam, file: Path, *, force: bool = False) -> None:
    """In the canonical form, or as a sheet to edit. An edited file is replaced only by `force`."""
    check_exam_name(file)
    content = (
        "".join(canonical_lines(exam)).encode() if file.suffix == ".jsonl" else _sheet(exam, file)
    )
    if file.exists() and not force and file.read_bytes() != content:
        raise QABenchError(
            f"{file} holds another exam. Name another file, or replace it with --force."
        )
    write_file(file, content)
    log.info("Wrote %s questions to %s.", f"{len(exam):,}", file)


def check_exam_name(file: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    if file.suffix not in (".jsonl", ".csv", ".xlsx"):
        raise QABenchError(f"{file}: name a file that ends in .jsonl, .csv or .xlsx.")
    check_output(file, inputs, '"stem": ', "id,question", "PK\x03\x04")


def _sheet(exam: Exam, file: Path) -> bytes:
    lettered = all(q.labels == tuple(ascii_uppercase[: len(q.labels)]) for q in exam.questions)
    widest = max(len(question.labels) for question in exam.questions)

    def cells(record: dict[str, Any]) -> dict[str, Any]:
        options, answers = record.get("options", ()), record.get("answers")
        own = {"id": record["id"], "question": record["stem"]}
        texts = {option["label"]: option["text"] for option in options}
        if lettered:
            own |= dict.fromkeys(ascii_uppercase[:widest], "") | texts
        else:  # other labels could not head columns
            own["options"] = json.dumps(options, ensure_ascii=False)
        if answers is not None:
            if len(answers) == 1 and answers[0] in texts.values():  # "2" could mean either
                answers = [f"{answers[0]}) {texts[answers[0]]}"]
            bare = len(answers) == 1 and as_references(answers) == (*answers,)
            own["answer"] = (
                ";".join(answers) if options or bare else json.dumps(answers, ensure_ascii=False)
            )
        if "context" in record:
            own["context"] = record["context"]
        if "evidence" in record:
            own["evidence"] = json.dumps(record["evidence"], ensure_ascii=False)
        return own | {name: text for name, text in record["metadata"].items() if name not in own}

    records = list(map(cells, exam.records()))
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = [header, *([record.get(name, "") for name in header] for record in records)]
    if file.suffix == ".csv":
        return csv_text(rows).encode("utf-8-sig")
    from openpyxl import Workbook

    book, content = Workbook(), BytesIO()
    for row in rows:
        book.active.append([re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text) for text in row])
    for cell in chain(*book.active.rows):
        cell.data_type = "s"  # or a text that opens with "=" would be a formula
    book.save(content)
    return content.getvalue()
