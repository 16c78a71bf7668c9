"""From a file's drafts to its exam, with the checks that hold for every format."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams import tidying
from qa_bench.exams.choices import check_count
from qa_bench.exams.draft import Draft, FlawError, quoted
from qa_bench.exams.keys import read_key
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

# What publishers write in place of a key that they hold back.
_WITHHELD = (None, "?", "-1")


def assemble(drafts: Iterable[Draft], path: Path | str, options: ReadOptions) -> Exam:
    """An exam with no name yet. Without an id column, questions are numbered from 1."""
    drafts = tidying.with_own_ids(tidying.with_passages(list(drafts), options))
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
    if not drafts:
        raise QABenchError(f"{path} holds no questions. Check that it is the right file.")
    tidying.note_long_text(drafts, options)
    drafts = tidying.in_fair_order(tidying.without_marks(tidying.unescaped(drafts)))
    for note in dict.fromkeys(note for draft in drafts for note in draft.notes):
        log.info("%s", note)
    keyed = _is_keyed(drafts, path)
    exam = Exam(
        "",
        "",
        tuple(
            Question(id_, d.stem, d.options, d.context)
            for id_, d in zip(by_id, drafts, strict=True)
        ),
        dict(zip(by_id, read_key(drafts, path, options), strict=True)) if keyed else None,
        {id_: draft.metadata for id_, draft in by_id.items() if draft.metadata},
        gold={id_: draft.evidence for id_, draft in by_id.items() if draft.evidence},
    )
    tidying.note_first_always_right(exam)
    return exam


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
