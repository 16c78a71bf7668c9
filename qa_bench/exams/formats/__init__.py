"""The formats of exam file, which are told from a file's content."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import Draft
from qa_bench.exams.files import SAVED_DATASET, ExamFile, check_size
from qa_bench.exams.formats import arrow, json_records, moodle, semeval, table, topics, typed, xlsx
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import ARROW, DAMAGED_ZIP, INSPECT, TAR, WORKBOOK, ZIP


class Format(NamedTuple):
    claims: Callable[[ExamFile], bool]
    drafts: Callable[[ExamFile], Iterable[Draft]]
    read: Callable[[ExamFile], Exam] | None = None
    """Where a file gives more than its drafts."""
    is_only: Callable[[ExamFile], bool] | None = None
    """For a bank of questions, which may be a small part of another kind of text."""


_FORMATS = [
    Format(lambda file: file.kind == ARROW, arrow.drafts),
    Format(lambda file: file.kind == WORKBOOK, xlsx.drafts, xlsx.read),
    Format(moodle.is_xml, moodle.xml_drafts, is_only=lambda _: True),
    Format(lambda file: file.is_xml, semeval.drafts, semeval.read),
    Format(topics.claims, topics.drafts),
    Format(json_records.claims, json_records.drafts),
    Format(moodle.is_gift, moodle.gift_drafts, is_only=moodle.is_only_gift),
    Format(typed.claims, typed.drafts, is_only=typed.is_only),
    Format(lambda file: file.is_text, table.drafts),
]
"""The first that claims a file reads it."""

EXTENSIONS = (
    *(".jsonl", ".ndjson", ".json", ".parquet", ".arrow", ".xml", ".csv", ".tsv", ".tab"),
    *(".xlsx", ".xlsm", ".topics", ".gift", ".docx", ".txt", ".aiken"),
)
"""Those by which a folder's files are picked. Of two that differ in no more, the earlier is."""

_SAVE_AS = "Save the questions as .xlsx, .csv, .docx or .txt."
_ADVICE = {
    INSPECT: "It holds a model's answers: give it to qa-bench import.",
    DAMAGED_ZIP: "Get a fresh copy, or save it again.",
    **dict.fromkeys([TAR, ZIP], "Unpack it, and name the file that it holds."),
}


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """The exam in a file or `save_to_disk` folder, with no name or split yet."""
    file = ExamFile(path, options)
    format_ = _format_of(file)
    return format_.read(file) if format_.read else assemble(format_.drafts(file), path, options)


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
        if (format_ := _format_of(file)).is_only:
            return not only or format_.is_only(file)
        first = next(iter(format_.drafts(file)), None)
        return bool(first and (len(first.options) > 1 or first.answer or first.evidence))
    except (QABenchError, OSError):
        return False


def _format_of(file: ExamFile) -> Format:
    check_size(file.path, file.path.stat().st_size)
    if re.match(r"\s*<(!doctype html|html)", file.start, re.IGNORECASE):
        raise QABenchError(f"{file.path} is a web page. {_SAVE_AS}")
    for format_ in _FORMATS:
        if format_.claims(file):
            return format_
    raise QABenchError(f"{file.path} is {file.kind}. {_ADVICE.get(file.kind or '', _SAVE_AS)}")
