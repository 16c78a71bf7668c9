"""Several exams as one."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from logging import LogRecord
from typing import TypeVar

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import ANY_ONE
from qa_bench.exams.keys import UnknownBaseError
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

Part = TypeVar("Part")


def read_parts(
    read: Callable[[Part, ReadOptions], Exam],
    wanted: Collection[Part],
    parts: Collection[Part],
    options: ReadOptions,
) -> dict[Part, Exam]:
    """Some of an exam's files or sheets. Their digits all count alike, so any part may show how."""

    def fits(counting: ReadOptions) -> bool:
        try:
            for part in parts:
                read(part, counting)
        except QABenchError:
            return False
        return True

    with _each_note_once():
        try:
            return {part: read(part, options) for part in wanted}
        except UnknownBaseError:
            either = [replace(options, answer_base=base) for base in (0, 1)]
            if len(parts) == 1 or len(fitting := list(filter(fits, either))) != 1:
                raise
        return {part: read(part, fitting[0]) for part in wanted}


@contextmanager
def _each_note_once() -> Iterator[None]:
    said = set()

    def is_new(record: LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def merge_exams(exams: Sequence[Exam]) -> Exam:
    """All the questions, in order. If any ids collide, each is prefixed by its exam's name."""
    if len(exams) == 1:
        return exams[0]
    if len({exam.task for exam in exams}) > 1:
        kinds = " and ".join({exam.task: exam.title for exam in exams}.values())
        raise QABenchError(f"{kinds} hold different kinds of question. Name just one of them.")
    keyless = [exam for exam in exams if exam.key is None]
    if keyless and len(keyless) < len(exams):
        raise QABenchError(
            f"{keyless[0].title} has no key, so it cannot be merged with exams that have one. Add "
            "its answers, or leave it out."
        )
    ids = [question.id for exam in exams for question in exam.questions]
    if len(set(ids)) < len(ids):
        names = [exam.name.replace("/", "-") for exam in exams]
        if len(set(names)) < len(names):
            names = [f"{name}-{number}" for number, name in enumerate(names, 1)]
        exams = [_prefixed(exam, name) for exam, name in zip(exams, names, strict=True)]
    splits = {exam.split for exam in exams}
    merged = Exam(
        "+".join(dict.fromkeys(exam.name for exam in exams)),
        splits.pop() if len(splits) == 1 else "",
        tuple(question for exam in exams for question in exam.questions),
        None if keyless else {i: right for exam in exams for i, right in (exam.key or {}).items()},
        {id_: fields for exam in exams for id_, fields in exam.metadata.items()},
        tuple(line for exam in exams for line in exam.text),
        {id_: gold for exam in exams for id_, gold in exam.gold.items()},
        {id_: texts for exam in exams for id_, texts in exam.references.items()},
    )
    return with_answering(merged)


def with_answering(exam: Exam) -> Exam:
    """Several right options are no set to select, where any one of them will do.

    In an exam that does ask for sets, such a question can only keep one of its right options.
    """
    key = dict(exam.key or {})
    single = {id_ for id_, fields in exam.metadata.items() if ANY_ONE.items() <= fields.items()}
    if not (single := {id_ for id_ in single if len(key.get(id_, ())) > 1}):
        return exam
    rest = {id_: frozenset([min(key[id_])]) if id_ in single else key[id_] for id_ in key}
    if (answering := replace(exam, key=rest, answering="").answering) != "set":
        return replace(exam, answering=answering)
    log.warning(
        "The exam asks for all the right options, but %d of its questions take any one of several. "
        "Those keep only their first right option.",
        len(single),
    )
    questions = tuple(
        replace(q, options=tuple(o for o in q.options if o.label not in key[q.id] - rest[q.id]))
        for q in exam.questions
    )
    return replace(exam, questions=questions, key=rest, answering="set")


def as_subject(exam: Exam, subject: str) -> Exam:
    """The exam as one subject among several. A subject column of its own stands."""
    metadata = {q.id: {"subject": subject, **exam.metadata.get(q.id, {})} for q in exam.questions}
    return _prefixed(replace(exam, metadata=metadata), subject)


def _prefixed(exam: Exam, prefix: str) -> Exam:
    new = {question.id: f"{prefix}/{question.id}" for question in exam.questions}
    return replace(
        exam,
        questions=tuple(replace(q, id=new[q.id]) for q in exam.questions),
        key=exam.key and {new[id_]: labels for id_, labels in exam.key.items()},
        metadata={new[id_]: fields for id_, fields in exam.metadata.items()},
        gold={new[id_]: gold for id_, gold in exam.gold.items()},
        references={new[id_]: texts for id_, texts in exam.references.items()},
    )
