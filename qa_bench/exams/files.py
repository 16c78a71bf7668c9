"""One exam file, whose format is told from its content."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.banks.gift import draft_gift, is_gift
from qa_bench.exams.banks.typed import draft_typed, is_typed
from qa_bench.exams.delimited import read_rows
from qa_bench.exams.draft import Draft, LayoutError
from qa_bench.exams.json_records import read_records
from qa_bench.exams.records import draft_records
from qa_bench.exams.table import HEAD, Row, draft_table, find_start, note_long_titles
from qa_bench.files.limits import MAX_EXAM
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import (
    ARROW,
    DAMAGED_ZIP,
    INSPECT,
    TAR,
    WORD,
    WORKBOOK,
    ZIP,
    extension,
    kind_of,
    lines,
    open_bytes,
    open_text,
)

# The module that reads each kind. They load on first use, as their libraries do.
_MODULES = {WORKBOOK: "xlsx", ARROW: "arrow", WORD: None}
_XML = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(\?x|!DOCTYPE (xml|quiz)|!--|xml|root|OrgQ|quiz)"
)
_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_SAVE_AS = "Save the questions as .xlsx, .csv, .docx or .txt."
_ADVICE = {
    INSPECT: "It holds a model's answers: give it to qa-bench import.",
    DAMAGED_ZIP: "Get a fresh copy, or save it again.",
    **dict.fromkeys([TAR, ZIP], "Unpack it, and name the file that it holds."),
}
_BANK_WITHIN = 2_000
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
SAVED_DATASET = "state.json"
"""The file that marks a folder as one split, written by `save_to_disk`."""


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """The exam in a file or `save_to_disk` folder, with no name or split yet."""
    if module := module_for(path):
        exam: Exam = import_module(f"qa_bench.exams.{module}").read_exam(path, options)
        return exam
    text = read_lines(path, options.encoding)
    try:
        return assemble(draft_lines(text, path, options), path, options)
    except LayoutError as error:
        if options.columns or is_json(text, path) or extension(path) in (".csv", ".tsv"):
            raise
        cause = f"{path} is a Word file with no exam in it." if kind_of(path) else str(error)
        raise LayoutError(
            f'{cause} A typed question has options such as "A) iron" below it, and then a line '
            'such as "Answer: A".'
        ) from None


def module_for(path: Path) -> str | None:
    """The module that reads this file, or None if it is read as lines of text."""
    if path.is_dir():
        return "arrow"
    if path.stat().st_size > MAX_EXAM:
        raise _too_large(path)
    if kind := kind_of(path):
        if kind not in _MODULES:
            raise QABenchError(f"{path} is {kind}. {_ADVICE.get(kind, _SAVE_AS)}")
        return _MODULES[kind]
    with open_bytes(path) as stream:
        start = stream.read(4096).replace(b"\0", b"")
    if _HTML.match(start):
        raise QABenchError(f"{path} is a web page. {_SAVE_AS}")
    if _XML.match(start):
        return "banks.moodle" if re.search(rb"<quiz[\s>]", start) else "semeval"
    return None


def read_lines(path: Path, encoding: str | None) -> list[str]:
    if path.is_file() and kind_of(path) == WORD:
        from qa_bench.files.word import word_lines

        return word_lines(path)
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
    if draft_bank := bank_reader(text, path, options):
        return iter(draft_bank(text, path))
    rows = _rows(text, path, options, lambda titles: note_long_titles(titles, path))
    return draft_table(rows, path, options)


def bank_reader(
    text: list[str], path: Path, options: ReadOptions
) -> Callable[[list[str], Path], list[Draft]] | None:
    """What reads lines that are a question bank, not a table whose cells look like one."""
    named = extension(path) in (".csv", ".tsv")
    start = [line[:10_000] for line in text[: HEAD if named else _BANK_WITHIN]]
    if extension(path) == ".gift" or is_gift(start):
        reader = draft_gift
    elif is_typed(start):
        reader = draft_typed
    else:
        return None
    try:
        head = list(islice(_rows(text, path, options), HEAD))
    except QABenchError:
        return None if named else reader
    if (table := find_start(head, options)) is None:
        has_cells = options.columns or any("\n" in cell for _, row in head for cell in row)
        return None if named and has_cells else reader
    # "Question" may stand alone on a typed line, and "Answer: A, B, C, D" looks like a row.
    place, cells = head[table.row]
    is_table = len(cells) > 1 if table.layout else place == "line 1"
    return None if named or is_table else reader


def _rows(
    text: list[str], path: Path, options: ReadOptions, titles: Callable[[list[Row]], object] = len
) -> Iterator[Row]:
    def first_row(head: list[Row]) -> int | None:
        return start.row if (start := find_start(head, options)) else None

    return read_rows(text, path, first_row, titles)


def _too_large(path: Path) -> QABenchError:
    return QABenchError(
        f"{path} is over the limit of {MAX_EXAM // 10**6} MB for an exam. Split it into several."
    )
