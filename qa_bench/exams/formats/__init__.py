"""One module for each format of exam file, which is told from the file's content."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import Draft
from qa_bench.exams.files import SAVED_DATASET, ExamFile, check_size
from qa_bench.exams.files import read_lines as read_lines
from qa_bench.exams.formats import (
    arrow,
    gift,
    json_records,
    moodle,
    semeval,
    table,
    topics,
    typed,
    xlsx,
)
from qa_bench.files.delimited import HEAD as HEAD
from qa_bench.files.delimited import Row as Row
from qa_bench.files.delimited import read_rows as read_rows
from qa_bench.files.delimited import sniff as sniff
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import (
    DAMAGED_ZIP,
    INSPECT,
    TAR,
    ZIP,
)
from qa_bench.files.text import WORKBOOK as WORKBOOK
from qa_bench.files.text import kind_of as kind_of


class Format(Protocol):
    """What a format's module has.

    It may also have `read(file) -> Exam`, if it gives more than its drafts, and
    `is_only(file) -> bool`, if its questions may be a small part of another kind of text.
    """

    EXTENSIONS: tuple[str, ...]
    """Those by which a folder's files are picked."""

    def claims(self, file: ExamFile) -> bool: ...

    def drafts(self, file: ExamFile) -> Iterable[Draft]: ...


FORMATS: list[Format] = [arrow, xlsx, moodle, semeval, topics, json_records, gift, typed, table]
"""The first that claims a file reads it."""

_SAVE_AS = "Save the questions as .xlsx, .csv, .docx or .txt."
_ADVICE = {
    INSPECT: "It holds a model's answers: give it to qa-bench import.",
    DAMAGED_ZIP: "Get a fresh copy, or save it again.",
    **dict.fromkeys([TAR, ZIP], "Unpack it, and name the file that it holds."),
}


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """The exam in a file or `save_to_disk` folder, with no name or split yet."""
    file = ExamFile(path, options)
    if hasattr(format_ := _format_of(file), "read"):
        exam: Exam = format_.read(file)
        return exam
    return assemble(format_.drafts(file), path, options)


def holds_exam(path: Path, options: ReadOptions = NO_OPTIONS, *, only: bool = False) -> bool:
    """Whether a file, or a `save_to_disk` folder, begins with a question that has options or
    answers.

    With `only`, a text that has typed questions among much else does not count.
    """
    if not (path.is_file() or (path / SAVED_DATASET).is_file()):
        return False
    file = ExamFile(path, options, glance=True)
    try:
        if re.search(r'"qas"\s*:', file.start):  # SQuAD is one long value, which a glance cuts
            return True
        if hasattr(format_ := _format_of(file), "is_only"):
            return not only or bool(format_.is_only(file))
        first = next(iter(format_.drafts(file)), None)
        return first is not None and (
            len(first.options) > 1 or bool(first.answer or first.evidence)
        )
    except (QABenchError, OSError):
        return False


def _format_of(file: ExamFile) -> Format:
    check_size(file.path, file.path.stat().st_size)
    if re.match(r"\s*<(!doctype html|html)", file.start, re.IGNORECASE):
        raise QABenchError(f"{file.path} is a web page. {_SAVE_AS}")
    for format_ in FORMATS:
        if format_.claims(file):
            return format_
    raise QABenchError(f"{file.path} is {file.kind}. {_ADVICE.get(file.kind or '', _SAVE_AS)}")
