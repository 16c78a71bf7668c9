"""JSON Lines, a JSON list, or an object that wraps such a list."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.headers import names_context
from qa_bench.exams.nesting import Finder, passage_fields
from qa_bench.exams.records import Record
from qa_bench.files.limits import MAX_NESTING
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.text import JSON

_GAP = re.compile(r"[\s,]*")
_BREAKS_OR_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")
_WRAPPERS = ("questions", "data", "items", "examples", "records")


def canonical_lines(exam: Exam) -> Iterator[str]:
    """The exam in the canonical form, one line for each question."""
    for record in exam.records():
        line = json.dumps(record, ensure_ascii=False)
        yield _BREAKS_OR_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def read_records(text: str, path: Path) -> Iterator[Record]:
    """Each record, with the line where it starts."""
    listed = text.lstrip().startswith("[")
    position = text.index("[") + 1 if listed else 0
    line, counted, count = 1, 0, 0
    while (start := _skip(text, position)) < len(text):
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


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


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
    if isinstance(value, dict) and not value.keys() & {"question", "stem"}:
        items = next((value[name] for name in _WRAPPERS if isinstance(value.get(name), list)), None)
        if items is not None and not _belong_together(value, items):
            yield from ((f"item {n}", item) for n, item in enumerate(items, 1))
            return
    yield place, value
