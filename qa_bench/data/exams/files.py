"""One exam file, whose format is told from its content."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from qa_bench.data.decoding import lines, open_bytes, open_text
from qa_bench.data.exams.assembly import assemble
from qa_bench.data.exams.delimited import read_rows
from qa_bench.data.exams.draft import Draft
from qa_bench.data.exams.json_records import read_records
from qa_bench.data.exams.records import draft_records
from qa_bench.data.exams.table import draft_table, find_start
from qa_bench.data.limits import MAX_EXAM
from qa_bench.data.options import ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam

# The module that reads each, by how its files begin. They load on first use, as their libraries do.
_MODULES = {
    "xlsx": re.compile(rb"PK\x03\x04"),
    "arrow": re.compile(rb"PAR1|ARROW1|\xff\xff\xff\xff"),
    "semeval": re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?\s*<\0?(\?\0?x|!DOCTYPE xml|xml|root|OrgQ)"),
}
_UNREAD = {b"\xd0\xcf\x11\xe0": "an old or encrypted Office file", b"%PDF": "a PDF file"}
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
SAVED_DATASET = "state.json"
"""The file that marks a folder as one split, written by `save_to_disk`."""


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """The exam in a file or `save_to_disk` folder, with no name or split yet."""
    if module := module_for(path):
        exam: Exam = import_module(f"qa_bench.data.exams.{module}").read_exam(path, options)
        return exam
    return assemble(draft_lines(read_lines(path, options.encoding), path, options), path, options)


def module_for(path: Path) -> str | None:
    """The module that reads this file, or None for JSON and delimited text."""
    if path.is_dir():
        return "arrow"
    if path.stat().st_size > MAX_EXAM:
        raise _too_large(path)
    with open_bytes(path) as stream:
        start = stream.read(200)
    if kind := _UNREAD.get(start[:4]):
        raise QABenchError(f"{path} is {kind}. Save the questions as .xlsx or .csv.")
    return next((module for module, pattern in _MODULES.items() if pattern.match(start)), None)


def read_lines(path: Path, encoding: str | None) -> list[str]:
    found, size = [], 0
    with open_text(path, encoding) as stream:
        for _, line in lines(stream, path):
            found.append(line)
            if (size := size + len(line)) > MAX_EXAM:
                raise _too_large(path)
    return found


def is_json(text: list[str], path: Path) -> bool:
    """A file named as JSON is read as JSON despite a stray first line, so that it is told of it."""
    start = [line[:200].lstrip() for line in text[:200]]
    named = any(suffix.lower() in (".json", ".jsonl") for suffix in path.suffixes)
    opens = any(line.startswith(("{", "[")) for line in start)
    return (named and opens) or bool(_JSON.match("".join(start)))


def draft_lines(text: list[str], path: Path, options: ReadOptions) -> Iterator[Draft]:
    if is_json(text, path):
        return draft_records(read_records("".join(text), path), path, options)
    rows = read_rows(
        text, path, lambda head: start.row if (start := find_start(head, options)) else None
    )
    return draft_table(rows, path, options)


def _too_large(path: Path) -> QABenchError:
    return QABenchError(
        f"{path} is over the limit of {MAX_EXAM // 10**6} MB for an exam. Split it into several."
    )
