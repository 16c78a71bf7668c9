"""JSON Lines, a JSON list, or an object that wraps such a list."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import Draft
from qa_bench.exams.files import ExamFile, is_json
from qa_bench.exams.headers import has_role, names_context
from qa_bench.exams.nesting import Finder, passage_fields
from qa_bench.exams.records import Record, draft_records
from qa_bench.files.limits import MAX_NESTING
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.text import JSON

_START = re.compile(r"[^\s,]")
_WRAPPERS = ("questions", "data", "items", "examples", "records")


def claims(file: ExamFile) -> bool:
    return file.is_text and is_json(file.lines, file.path)


def drafts(file: ExamFile) -> Iterator[Draft]:
    return draft_records(read_records("".join(file.lines), file.path), file.path, file.options)


def read_records(text: str, path: Path) -> Iterator[Record]:
    """Each record, with the line where it starts."""
    listed = text.lstrip().startswith("[")
    position = text.index("[") + 1 if listed else 0
    line, counted, count = 1, 0, 0
    while found := _START.search(text, position):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        if listed and text[start] == "]":
            listed, position = False, start + 1
            continue
        value, position = _decode(text, start, path, line)
        count += 1
        shares_line = listed and "\n" not in text[position : position + 3]
        yield from _unwrapped(
            f"line {line}, item {count}" if shares_line else f"line {line}", value
        )
    if listed:
        raise QABenchError(
            f"{path}, line {line}: the list has no closing ]. Is the file cut short?"
        )


def _decode(text: str, start: int, path: Path, line: int) -> tuple[Any, int]:
    try:
        value, end = JSON.raw_decode(text, start)
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if brackets <= MAX_NESTING or not _is_too_deep(value):
            return value, end
    except RecursionError:
        pass
    except json.JSONDecodeError as error:
        # A JSON line that is cut short is noticed only at the start of the next one.
        seen = text[start : error.pos].rstrip() if error.colno == 1 else text[start : error.pos]
        line += seen.count("\n")
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise QABenchError(
            f"{path}, line {line}: this is not valid JSON ({cause}). Correct that line."
        ) from None
    raise QABenchError(f"{path}, line {line}: the JSON nests over {MAX_NESTING} deep, the limit.")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inner = (x for v in level for x in (v.values() if isinstance(v, dict) else v))
        level = [x for x in inner if isinstance(x, dict | list)]
    return bool(level)


def _belong_together(value: dict[str, Any], items: list[Any]) -> bool:
    """Questions stay with their reading passage, and bare stems with their options."""
    if items and isinstance(items[0], str):
        return True
    fields = passage_fields(value)
    return any(map(names_context, fields)) or (bool(fields) and Finder(NO_OPTIONS).asks(items))


def _unwrapped(place: str, value: Any) -> Iterator[Record]:
    items = _frame_rows(value) if isinstance(value, dict) else None
    if items is None and isinstance(value, dict) and not value.keys() & {"question", "stem"}:
        items = next((value[name] for name in _WRAPPERS if isinstance(value.get(name), list)), None)
        items = None if items is None or _belong_together(value, items) else items
    if items is None:
        yield place, value
    else:
        yield from ((f"item {n}", item) for n, item in enumerate(items, 1))


def _frame_rows(value: dict[str, Any]) -> list[Any] | None:
    """The rows of a DataFrame, which pandas writes by column unless it is told to "split" it."""
    if value.keys() - {"index"} == {"columns", "data"}:
        with suppress(TypeError, ValueError):
            return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
    index = next(iter(value.values()), None)
    if not isinstance(index, dict) or not any(map(has_role, value)) or any(map(has_role, index)):
        return None
    if not all(
        isinstance(cells, dict) and cells.keys() == index.keys() for cells in value.values()
    ):
        return None
    numbered = all(map(str.isdecimal, index)) or "id" in value
    return [
        ({} if numbered else {"id": row}) | {name: cells[row] for name, cells in value.items()}
        for row in index
    ]


def canonical_lines(exam: Exam) -> Iterator[str]:
    """The exam in the canonical form, one line for each question."""
    for record in exam.records():
        text = json.dumps(record, ensure_ascii=False) + "\n"
        yield re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
