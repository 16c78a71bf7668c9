"""Content hashes. An exam's JSON is spelt out here, as `json.dumps` takes three times as long."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from json.encoder import encode_basestring_ascii as _quoted
from operator import attrgetter
from pathlib import Path

from qa_bench.exam import Exam, Gold, Question, once_per_exam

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
        files = files_in(path)
        return digest({file.relative_to(path).as_posix(): digest_path(file) for file in files})
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """A file itself, or all those in a folder."""
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:  # a link may lead back up
        for entry in path.iterdir():
            yield from files_in(entry, above | {real})


@once_per_exam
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

    questions = _digest_lines(chain(map(line, exam.questions), _references(exam)))
    return digest([questions, digest_all(exam.text)])


@once_per_exam
def exam_hash(exam: Exam) -> str:
    """The hash of the questions and key, order ignored: it decides which runs can be compared."""

    def line(q: Question) -> str:
        options = [f"[{_quoted(o.label)}, {_json(o.text)}]" for o in sorted(q.options, key=_LABEL)]
        right = f"[{', '.join(map(_quoted, sorted(exam.key[q.id])))}]" if exam.key else "null"
        context = q.context and f", {_quoted(q.context)}"
        return f"[{_quoted(q.id)}, {_json(q.stem)}, [{', '.join(options)}], {right}{context}]"

    questions = map(line, sorted(exam.questions, key=attrgetter("id")))
    return _digest_lines(chain(questions, _references(exam)))


def gold_hash(gold: Mapping[str, Iterable[Gold]]) -> str:
    """The hash of an exam's gold evidence, order ignored. No corpus or cutting is in it."""
    return digest(
        {
            id_: sorted({(each.doc, each.span or (), each.text, each.grade) for each in own})
            for id_, own in gold.items()
        }
    )


def _references(exam: Exam) -> Iterator[str]:
    return (_json([id_, sorted(texts)]) for id_, texts in sorted(exam.references.items()))


def _digest_lines(lines: Iterable[str]) -> str:
    total = hashlib.sha256()
    for line in lines:
        total.update(f"{line}\n".encode())
    return total.hexdigest()


def _json(value: object) -> str:
    return _quoted(value) if type(value) is str else _SORTED.encode(value)
