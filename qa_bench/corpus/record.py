"""What the reader of each format hands over."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from qa_bench.corpus.settings import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.files.options import ReadOptions


class Record(NamedTuple):
    """A passage-to-be. `place` is where it is in its file, such as "line 3" or "page 12"."""

    text: str
    place: str = ""
    id: str = ""
    title: str = ""


Reader = Callable[[Path, CorpusSettings, ReadOptions], Iterator[Record]]


class CorpusFile(NamedTuple):
    path: Path
    name: str
    """What the evidence calls it: its path within the folder that the user named."""
    reader: Reader
    named: bool = False
    """Whether the user named this very file, in which case it is never skipped."""


class NoTextError(QABenchError):
    """A document gives no text. Raised before its first record, so that a folder can skip it."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}.")
        self.reason = reason


def titled(title: str, text: str) -> str:
    """The text with its title above it, for a title that is to be searched."""
    return f"{title}\n{text}".strip()
