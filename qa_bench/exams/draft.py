"""A question as its file gives it, before the file's key is understood."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

from qa_bench.errors import QABenchError
from qa_bench.exam import Gold, Option

Answer = str | tuple[str, ...] | None
"""A cell as it was typed, the items of a list, or nothing."""


@dataclass(slots=True)
class Draft:
    """Only `draft_row` changes one, as it makes it: a copy would cost a large file seconds."""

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
