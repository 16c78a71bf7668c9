"""From a file's drafts to its exam, with the checks that hold for every format."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from qa_bench.data.exams.draft import Draft, FlawError, quoted
from qa_bench.data.exams.inline import without_marks
from qa_bench.data.exams.keys import read_key
from qa_bench.data.exams.records import check_count
from qa_bench.data.options import ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.progress import log

# What publishers write in place of a key that they hold back.
_WITHHELD = (None, "?", "-1")


def assemble(drafts: Iterable[Draft], path: Path | str, options: ReadOptions) -> Exam:
    """An exam with no name yet. Without an id column, questions are numbered from 1."""
    by_id: dict[str, Draft] = {}
    for number, draft in enumerate(drafts, 1):
        id_ = draft.id or str(number)
        first = next(iter(by_id.values()), draft)
        if bool(draft.id) != bool(first.id):
            raise QABenchError(
                f"{path}, {(first if draft.id else draft).place}: the question has no id, though "
                "others have. Give it one."
            )
        try:
            _check(draft, id_, by_id.get(id_))
        except FlawError as flaw:
            raise flaw.at(path, draft.place) from None
        by_id[id_] = draft
    drafts = list(by_id.values())
    if not drafts:
        raise QABenchError(f"{path} holds no questions. Check that it is the right file.")
    if bare := _without_marks(drafts):
        log.info('Every option in %s begins with its letter, as in "A.". Dropping those.', path)
        drafts = bare
    keyed = _is_keyed(drafts, path)
    return Exam(
        "",
        "",
        tuple(
            Question(id_, d.stem, d.options, d.context)
            for id_, d in zip(by_id, drafts, strict=True)
        ),
        dict(zip(by_id, read_key(drafts, path, options), strict=True)) if keyed else None,
        {id_: draft.metadata for id_, draft in by_id.items() if draft.metadata},
        evidence={id_: draft.evidence for id_, draft in by_id.items() if draft.evidence},
    )


def _check(draft: Draft, id_: str, earlier: Draft | None) -> None:
    labels = [option.label for option in draft.options]
    if not draft.stem.strip():
        raise FlawError("the question has no text. Add it, or delete the question.")
    if len(labels) < 2:
        raise FlawError(
            f"the question {quoted(draft.stem)} has {'one option' if labels else 'no options'}, "
            "and needs two or more. Add them, or name their columns with --columns options=…"
        )
    check_count(len(labels))
    if "" in labels:
        raise FlawError("an option has no label. Give each one, such as A or B.")
    if len(set(labels)) < len(labels):
        twice = next(label for label in labels if labels.count(label) > 1)
        raise FlawError(f"two options have the label {quoted(twice)}. Give each its own.")
    if earlier:
        raise FlawError(
            f"the id {quoted(id_)} is also on {earlier.place}. Give each question its own."
        )


def _without_marks(drafts: Sequence[Draft]) -> list[Draft]:
    """Only if the whole file has them: one question may well list A. thaliana and B. subtilis."""
    bare = []
    for draft in drafts:
        if draft.labelled or len(drafts) < 2 or not (options := without_marks(draft.options)):
            return []
        bare.append(replace(draft, options=options))
    return bare


def _is_keyed(drafts: Sequence[Draft], path: Path | str) -> bool:
    if all(d.answer in _WITHHELD and all(o.text != d.answer for o in d.options) for d in drafts):
        if others := set(drafts[0].metadata) - {"subject"}:
            log.info(
                "%s has no key. If one of %s holds it, add --columns answer=HEADER.",
                path,
                ", ".join(quoted(name) for name in sorted(others)[:8]),
            )
        return False
    for draft in drafts:
        if draft.answer is None:
            raise QABenchError(
                f"{path}, {draft.place}: the question has no answer, though others have. Add it, "
                "or delete the question."
            )
    return True
