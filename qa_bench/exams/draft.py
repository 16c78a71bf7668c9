"""A question as its file gives it, before the file's key is understood, and the text in a cell."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self

from qa_bench.errors import QABenchError
from qa_bench.exam import Gold, Option
from qa_bench.files.limits import MAX_CELL
from qa_bench.files.text import JSON, storable

Answer = str | tuple[str, ...] | None
"""A cell as it was typed, the items of a list, or nothing."""
ANY_ONE = {"single": "true"}
"""The metadata of a question on which any one of several right options will do."""
ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзик", "αβγδεζηθ", "ａｂｃｄｅｆｇｈ")
POSITIONS = {x: n for row in ALPHABETS for case in (row, row.upper()) for n, x in enumerate(case)}
"""Where each letter that may label an option stands in its alphabet."""
LETTER = f"[{''.join(POSITIONS)}]"
LONG = 10
"""Words from which a text may be a reading passage, whatever its column is called."""
FILE_NAME = re.compile(r"(?i)[^\n]{0,200}[^\s.]\.(mdx?|markdown|rst|txt|html?|pdf|docx|ipynb)")
_OF_EVIDENCE = (
    ("id", "doc"),
    ("text", "content", "page_content"),
    ("start", "start_index"),
    ("end", "end_index"),
    ("grade",),
)
_LITERAL = re.compile(r"\[[^\[].*\]|\[\]|\{['\"].*\}", re.DOTALL)
# pandas and `datasets` write a list into a CSV file as NumPy prints it: ['ice' 'steam'].
_NUMPY = re.compile(
    r"""((?P<quote>['"])(?:(?!(?P=quote))[^\\]|\\.)*+(?P=quote)?|\})(?P<gap>\s+(?=['"{]))?"""
    r"|array(?=\()|,\s*+dtype=[^()]*"
)
# Not the bar of "P(A|B)".
_BAR = re.compile(r"(?<=\S) ?\| ?(?=\S)(?![^()|]*\))")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[\u0e00-\u0e7f]{1,5}|\S+")


@dataclass(slots=True)
class Draft:
    """Each step revises it in place: copies would cost a large file seconds."""

    place: str
    """Where it stands in its file, such as "line 14"."""
    id: str | None
    stem: str
    options: tuple[Option, ...]
    answer: Answer
    metadata: Mapping[str, str] = field(default_factory=dict)
    slots: tuple[str, ...] = ()
    """The labels by position, if they are not just the options': a blank cell keeps its place."""
    labelled: bool = False
    """Whether the question itself labels its options, rather than the header or we."""
    known: bool = False
    """Whether it is in a published layout, whose key gives labels."""
    base: int | None = None
    """The digit for the first option, if its layout has a custom."""
    context: str = ""
    context_header: str = ""
    """The column or field that the reading passage came from, if it has a name."""
    evidence: tuple[Gold, ...] = ()
    indexed: bool = False
    """Whether a digit in the answer is a position, whatever numbers the headers give."""
    flagged: bool = False
    """Whether the options themselves said which is right, so that their order is free."""
    escaped: bool = False
    """Whether its text may still hold HTML entities."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading it. Each is said once for the file."""
    as_written: Callable[[], None] | None = None
    """Where its options were found in its stem: reads it again, with them as a part of that."""

    @property
    def texts(self) -> list[str]:
        return [self.stem, self.context, *[option.text for option in self.options]]

    def without_blanks(self) -> Self:
        if not all(option.text for option in self.options):
            self.slots = tuple(option.label for option in self.options)
            self.options = tuple(option for option in self.options if option.text)
        return self


class FlawError(Exception):
    """What is wrong with one question. Whoever knows its file and place adds them."""

    def at(self, path: Path | str, place: str) -> QABenchError:
        return QABenchError(f"{path}, {place}: {self}")


class LayoutError(QABenchError):
    """A file's columns or fields are not those of an exam."""


def letter(position: int) -> str:
    """A, B, … Z, AA, AB, … for 0, 1, …"""
    turns, last = divmod(position, 26)
    return (letter(turns - 1) if turns else "") + ascii_uppercase[last]


def quoted(text: str) -> str:
    """A user's text for a message: short, on one line, and with nothing that a terminal obeys."""
    shown = "".join(c if c.isprintable() else " " for c in text[:60])
    return f'"{shown}…"' if len(text) > 60 else f'"{shown}"'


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


def literal(cell: Any) -> Any:
    """The list or mapping that a cell spells in JSON or Python; any other cell as it is."""
    if isinstance(cell, str) and _LITERAL.fullmatch(cell):
        with suppress(ValueError, RecursionError):
            return JSON.decode(cell)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            python = _NUMPY.sub(lambda match: (match[1] or "") + "," * bool(match["gap"]), cell)
            if isinstance(value := ast.literal_eval(python), dict | list):
                return value
    return cell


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
    """Each cell is a text, a file's name, a record as in the canonical form, or a list of those."""
    found = []
    lists = (cell if isinstance(cell, list) else [cell] for cell in map(literal, cells))
    for item in chain.from_iterable(lists):
        if not isinstance(item, dict):
            item = {"id" if FILE_NAME.fullmatch(str(item).strip()) else "text": item}
        doc, text, start, end, grade = (
            next((item[name] for name in names if item.get(name) is not None), None)
            for names in _OF_EVIDENCE
        )
        if isinstance(doc, dict | list) or isinstance(text, dict | list):
            continue
        try:
            span = None if start is None and end is None else (int(start), int(end))  # type: ignore[arg-type]
            gold = Gold(text_of(doc), span, text_of(text), int(1 if grade is None else grade))
            if span and not 0 <= span[0] < span[1]:
                raise ValueError
        except (TypeError, ValueError):
            raise FlawError(
                f"the evidence {quoted(str(item))} needs whole numbers for `grade`, "
                "and for `start` and a later `end`."
            ) from None
        found.append(replace(gold, text="") if gold.doc and not span and "id" in item else gold)
    return tuple(gold for gold in dict.fromkeys(found) if gold.doc or gold.text)


def as_references(cells: Iterable[Any]) -> tuple[str, ...]:
    """Each cell is an answer, a list of answers, or several with "|" between them."""
    found: list[Any] = []
    for cell in map(literal, cells):
        cell = cell.get("text", cell) if isinstance(cell, dict) else cell
        found += cell if isinstance(cell, list) else _BAR.split(trimmed(cell))
    texts = (trimmed(each.get("text") if isinstance(each, dict) else each) for each in found)
    return tuple(dict.fromkeys(filter(None, texts)))


def unused_note(names: Iterable[str]) -> str:
    return (
        f"No system sees the long text in {', '.join(map(quoted, names))}. If it is a reading "
        "passage or gold evidence, add --columns context=HEADER or evidence=HEADER."
    )


def word_count(text: str) -> int:
    """Roughly, in scripts without spaces too, and no further than a text's start."""
    return len(_WORD.findall(text, 0, 400))
