"""The text in one cell or field, whatever a file has put there."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from qa_bench.exam import Gold
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.files.limits import MAX_CELL
from qa_bench.files.text import storable

LONG = 10
"""Words from which a text may be a reading passage, whatever its column is called."""
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[\u0e00-\u0e7f]{1,5}|\S+")


def exact_text(value: Any) -> str:
    if type(value) is str and value.isascii() and len(value) <= MAX_CELL and "\0" not in value:
        return value
    if not isinstance(value, str):
        if isinstance(value, dict | list):
            raise FlawError(f"{quoted(str(value))} stands where text should be. Correct it.")
        return "" if value is None else str(value)
    if len(value) > MAX_CELL:
        raise FlawError(f"a field is over the limit of {MAX_CELL:,} characters. Shorten it.")
    return storable(value)


def trimmed(value: Any) -> str:
    return exact_text(value).strip()


def as_metadata(value: Any) -> str:
    nested = isinstance(value, dict | list)
    return trimmed(json.dumps(value, ensure_ascii=False, default=str) if nested else value)


def as_passage(value: Any) -> str:
    """A passage may come as a list of paragraphs or of turns, or as a title and a text."""
    if not isinstance(value, dict | list):
        return trimmed(value)
    parts = value.values() if isinstance(value, dict) else value
    return trimmed("\n".join(filter(None, map(as_passage, parts))))


def as_evidence(cells: Iterable[Any], text_of: Callable[[Any], str] = trimmed) -> tuple[Gold, ...]:
    """Each cell is a text, {"id": …} or {"text": …}, or a list of those."""
    found = []
    for item in (item for cell in cells for item in (cell if isinstance(cell, list) else [cell])):
        fields = item if isinstance(item, dict) else {"text": item}
        id_, text = (fields.get(name) for name in ("id", "text"))
        if not isinstance(id_, dict | list) and not isinstance(text, dict | list):
            found.append(Gold(doc=text_of(id_)) if text_of(id_) else Gold(text=text_of(text)))
    return tuple(gold for gold in dict.fromkeys(found) if gold.doc or gold.text)


def unused_note(names: Iterable[str]) -> str:
    return (
        f"No system sees the long text in {', '.join(map(quoted, names))}. If it is a reading "
        "passage or gold evidence, add --columns context=HEADER or evidence=HEADER."
    )


def word_count(text: str) -> int:
    """Roughly, in scripts without spaces too, and no further than a text's start."""
    return len(_WORD.findall(text, 0, 400))
