"""Content hashes."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from qa_bench.exam import Exam


def digest(value: object) -> str:
    """The hash of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digest_all(values: Iterable[object]) -> str:
    """The hash of a stream of JSON values, in order."""
    total = hashlib.sha256()
    for value in values:
        total.update(json.dumps(value, sort_keys=True).encode() + b"\n")
    return total.hexdigest()


def digest_path(path: Path) -> str:
    """The hash of a file's bytes, or of all the files in a folder, linked ones included."""
    if path.is_dir():
        files = _files(path, frozenset())
        return digest({file.relative_to(path).as_posix(): digest_path(file) for file in files})
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) not in above:  # a link may lead back up
        for entry in folder.iterdir():
            yield from (
                _files(entry, above | {real}) if entry.is_dir() else [entry] * entry.is_file()
            )


def exam_contents(exam: Exam) -> str:
    """The hash of all that an exam holds, in order, but for its name and its gold evidence."""
    return digest([digest_all(replace(exam, evidence={}).records()), digest_all(exam.text)])


def exam_hash(exam: Exam) -> str:
    """The hash of the questions and key, order ignored: it decides which runs can be compared."""
    return digest_all(
        sorted(
            (
                question.id,
                question.stem,
                sorted((option.label, option.text) for option in question.options),
                sorted(exam.key[question.id]) if exam.key else None,
                *([question.context] if question.context else []),
            )
            for question in exam.questions
        )
    )
