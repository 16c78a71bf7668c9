"""What a reader takes, a file with the settings of `qa-bench index`, and what it gives."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_DOCUMENT
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import open_text
from qa_bench.passage import Span
from qa_bench.settings import Settings

WORDS = 100
"""The most words in a passage of a document, unless the user says."""


class CorpusSettings(Settings):
    """How files become passages. A setting that applies to none of them is refused."""

    words: int | None = Field(None, ge=1)
    """The most words in a passage. Unless it is given, documents are cut at 100 and records stay
    whole. A Chinese character counts as a word."""
    overlap: int = Field(0, ge=0)
    """Up to this many words from the end of a passage open the next one too."""
    text: Literal["auto", "lines", "prose"] = "auto"
    """Whether a plain text file holds one passage a line, or prose to split."""
    titles: bool | Literal["auto"] = "auto"
    """Whether a passage's title or heading is searched with it. auto: only in BEIR's records."""
    ids: Literal["own", "numbered"] = "own"
    """Whether records keep their own ids, or are numbered through the corpus."""
    exam: Literal["answers", "evidence"] = "answers"
    """What an exam gives: its training stems with their right answers, or all its gold evidence."""

    @model_validator(mode="after")
    def _overlap_leaves_room(self) -> Self:
        if 2 * self.overlap > (words := self.words or WORDS):
            raise ValueError(f"overlap={self.overlap} is over half of words={words}")
        return self


class Block(NamedTuple):
    """A paragraph of a document, as a reader sees it."""

    text: str
    kind: Literal["text", "heading", "title", "page", "line"] = "text"
    """A title names the document and is not its text. "page" opens one. A line stands alone."""
    place: str = ""
    """Where it is in its file, such as "line 3" or "page 12"."""
    start: int | None = None
    """Where `typed` starts in the file. Without it, spans count the blocks' own text."""
    typed: str = ""
    """The characters of the file that gave this text, markup included."""


class Record(NamedTuple):
    """A passage-to-be: a whole record or, if it has a span, a piece of a document."""

    text: str
    place: str = ""
    id: str = ""
    title: str = ""
    titled: bool = False
    """Whether the title is searched too, unless the user says otherwise."""
    span: Span | None = None


class NoTextError(QABenchError):
    """A file gives no text. Raised before its first record, so that a folder can skip it."""

    def __init__(self, path: Path, reason: str, place: str = "") -> None:
        super().__init__(f"{path}, {place}: {reason}." if place else f"{path}: {reason}.")
        self.reason = reason


class Source(NamedTuple):
    """One of the files that make up a corpus."""

    path: Path
    name: str
    """What its passages and their ids call it: its path within the folder that the user named."""
    reader: "Reader"
    settings: CorpusSettings
    options: ReadOptions
    named: bool = True
    """Whether the user named this very file, in which case it is never skipped."""
    alone: bool = True
    """Whether it is the corpus's only document, so that its name tells nothing."""

    def text(self, *, html: bool = False) -> str:
        with open_text(self.path, self.options.encoding, html=html) as stream:
            text = stream.read(MAX_DOCUMENT + 1)
        self.check_size(len(text))
        if "\0" in text:
            raise NoTextError(self.path, "it is not text; if UTF-16, add --encoding utf-16-le")
        return text

    def check_size(self, size: int) -> None:
        if size > MAX_DOCUMENT:
            raise NoTextError(self.path, f"it is over the limit of {MAX_DOCUMENT:,} characters")


Reader = Callable[[Source], Iterator[Record]]
