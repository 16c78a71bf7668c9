"""A quick look at whether a file holds an exam."""

from importlib import import_module
from itertools import islice
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exams.banks.gift import draft_gift, is_only_gift
from qa_bench.exams.banks.typed import is_only_typed
from qa_bench.exams.files import (
    SAVED_DATASET,
    bank_reader,
    draft_lines,
    is_json,
    module_for,
    read_lines,
)
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import kind_of, open_bytes

_LOOK = 1 << 18


def holds_exam(path: Path, options: ReadOptions = NO_OPTIONS, *, only: bool = False) -> bool:
    """Whether a file, or a `save_to_disk` folder, begins with a question that has options.

    With `only`, a text that has typed questions among much else does not count.
    """
    if not (path.is_file() or (path / SAVED_DATASET).is_file()):
        return False
    try:
        if module := module_for(path):
            return bool(import_module(f"qa_bench.exams.{module}").holds_exam(path, options))
        text = _start(path, options)
        if not is_json(text, path) and (reader := bank_reader(text, path, options)):
            return not only or (is_only_gift if reader is draft_gift else is_only_typed)(text)
        drafts = list(islice(draft_lines(text, path, options), 1))
    except (QABenchError, OSError):
        return False
    return any(len(draft.options) > 1 for draft in drafts)


def _start(path: Path, options: ReadOptions) -> list[str]:
    if kind_of(path):
        return read_lines(path, None)
    with open_bytes(path) as stream:
        start = stream.read(_LOOK)
    # Layouts are spelt in ASCII, so the encoding can wait until the file is read in earnest.
    wide = start[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = start.decode(options.encoding or ("utf-16" if wide else "utf-8-sig"), "replace")
    return text.splitlines(keepends=True)
