"""A quick look at whether a file holds an exam."""

from importlib import import_module
from itertools import islice
from pathlib import Path

from qa_bench.data.decoding import open_bytes
from qa_bench.data.exams.files import SAVED_DATASET, draft_lines, module_for
from qa_bench.data.options import NO_OPTIONS, ReadOptions
from qa_bench.errors import QABenchError

_LOOK = 1 << 18


def holds_exam(path: Path, options: ReadOptions = NO_OPTIONS) -> bool:
    """Whether a file, or a `save_to_disk` folder, begins with a question that has options."""
    if not (path.is_file() or (path / SAVED_DATASET).is_file()):
        return False
    try:
        if module := module_for(path):
            reader = import_module(f"qa_bench.data.exams.{module}")
            return bool(reader.holds_exam(path, options))
        with open_bytes(path) as stream:
            start = stream.read(_LOOK)
        # Layouts are spelt in ASCII, so the encoding can wait until the file is read in earnest.
        wide = start[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = start.decode(options.encoding or ("utf-16" if wide else "utf-8-sig"), "replace")
        drafts = list(islice(draft_lines(text.splitlines(keepends=True), path, options), 1))
    except (QABenchError, OSError):
        return False
    return any(len(draft.options) > 1 for draft in drafts)
