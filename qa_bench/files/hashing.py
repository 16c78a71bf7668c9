"""Content hashes. An exam's JSON is spelt out here, as `json.dumps` takes three times as long."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring_ascii as _quoted
from operator import attrgetter
from pathlib import Path

from qa_bench.exam import Exam, Question

_SORTED, _LABEL = json.JSONEncoder(sort_keys=True), attrgetter("label")


def digest(value: object) -> str:
    """The hash of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digest_all(values: Iterable[object]) -> str:
    """The hash of a stream of JSON values, in order."""
    return _digest_lines(map(_json, values))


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

    def line(q: Question) -> str:
        right = exam.key[q.id] if exam.key else ()
        answers = ", ".join([_quoted(o.label) for o in q.options if o.label in right])
        context = q.context and f'"context": {_quoted(q.context)}, '
        metadata = _json(dict(own)) if (own := exam.metadata.get(q.id)) else "{}"
        options = [f'{{"label": {_quoted(o.label)}, "text": {_json(o.text)}}}' for o in q.options]
        return (
            f'{{"answers": {f"[{answers}]" if exam.key else "null"}, {context}"id": {_quoted(q.id)}'
            f', "metadata": {metadata}, "options": [{", ".join(options)}], '
            f'"stem": {_json(q.stem)}}}'
        )

    return digest([_digest_lines(map(line, exam.questions)), digest_all(exam.text)])


def exam_hash(exam: Exam) -> str:
    """The hash of the questions and key, order ignored: it decides which runs can be compared."""

    def line(q: Question) -> str:
        options = [f"[{_quoted(o.label)}, {_json(o.text)}]" for o in sorted(q.options, key=_LABEL)]
        right = f"[{', '.join(map(_quoted, sorted(exam.key[q.id])))}]" if exam.key else "null"
        context = q.context and f", {_quoted(q.context)}"
        return f"[{_quoted(q.id)}, {_json(q.stem)}, [{', '.join(options)}], {right}{context}]"

    return _digest_lines(map(line, sorted(exam.questions, key=attrgetter("id"))))


def _digest_lines(lines: Iterable[str]) -> str:
    total = hashlib.sha256()
    for line in lines:
        total.update(f"{line}\n".encode())
    return total.hexdigest()


def _json(value: object) -> str:
    return _quoted(value) if type(value) is str else _SORTED.encode(value)
