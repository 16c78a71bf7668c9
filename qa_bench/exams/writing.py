"""An exam as text that reads back the same."""

import json
import re
from collections.abc import Iterator

from qa_bench.exam import Exam

_BREAKS_OR_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def canonical_lines(exam: Exam) -> Iterator[str]:
    """The exam in the canonical form, one line for each question."""
    return (f"{_json(record)}\n" for record in exam.records())


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return _BREAKS_OR_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
