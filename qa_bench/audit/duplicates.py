"""Questions that come twice, within an exam or across splits, and options that do."""

from collections.abc import Iterator, Sequence
from sys import intern
from typing import NamedTuple

from qa_bench.audit.findings import Flag
from qa_bench.audit.similar import earlier_matches
from qa_bench.audit.text import flag, plain, words
from qa_bench.exam import Exam, Question

NEAR = 0.75
"""The least Jaccard similarity of two questions' words, stem and right answer together."""
SAME_ANSWER = 0.5


class _Wording(NamedTuple):
    question: Question
    exact: tuple[str, ...]
    words: frozenset[str]
    answer: frozenset[str]
    numbers: frozenset[str]
    context: frozenset[str]


def duplicates_within(exam: Exam) -> list[Flag]:
    """Each question that repeats an earlier one. The first of them is not flagged."""
    return [
        flag("duplicate" if exact else "near-duplicate", exam, question, **_about(other, "", share))
        for question, other, exact, share in _matches(_wordings(exam, bool(exam.key)), None)
    ]


def duplicates_across(exam: Exam, others: Sequence[Exam]) -> list[Flag]:
    """Each question that is in another exam too, once, with its closest match."""
    closest: dict[str, tuple[tuple[bool, float], Flag]] = {}
    for source in others:
        keyed = bool(exam.key and source.key)
        wordings = _wordings(source, keyed) + _wordings(exam, keyed)
        for question, other, exact, share in _matches(wordings, len(source)):
            if question.id not in closest or closest[question.id][0] < (exact, share):
                about = _about(other, source.split or source.name, share)
                closest[question.id] = (
                    (exact, share),
                    flag(
                        "duplicate-across" if exact else "near-duplicate-across",
                        exam,
                        question,
                        **about,
                    ),
                )
    return [closest[question.id][1] for question in exam.questions if question.id in closest]


def repeated_options(exam: Exam) -> list[Flag]:
    """Each question in which two options read the same."""
    flags = []
    for question in exam.questions:
        labels: dict[str, str] = {}
        for option in question.options:
            if (first := labels.setdefault(plain(option.text), option.label)) != option.label:
                where = f"options {first} and {option.label}"
                flags.append(flag("repeated-option", exam, question, where=where, text=option.text))
                break
    return flags


def _about(other: Question, split: str, similarity: float) -> dict[str, object]:
    return {"where": f"{split} {other.id}".strip(), "text": other.stem, "similarity": similarity}


def _wordings(exam: Exam, keyed: bool) -> list[_Wording]:
    """Without a key, all of a question's options stand for its answer."""
    contexts = {question.context for question in exam.questions}
    passages = {text: (plain(text), frozenset(words(text))) for text in contexts}
    wordings = []
    for question in exam.questions:
        options = exam.right(question) if keyed else question.options
        answer = frozenset(intern(word) for option in options for word in words(option.text))
        every = answer.union(map(intern, words(question.stem)))
        numbers = frozenset(word for word in every if word[0].isdigit())
        passage, context = passages[question.context]
        exact = (passage, plain(question.stem), *sorted(plain(o.text) for o in question.options))
        wordings.append(_Wording(question, exact, every, answer, numbers, context))
    return wordings


def _matches(
    wordings: list[_Wording], boundary: int | None
) -> Iterator[tuple[Question, Question, bool, float]]:
    """A question, an earlier one like it, whether they are the same, and their similarity."""
    first = {wording.exact: wording for wording in reversed(wordings[:boundary])}
    near = earlier_matches(
        [wording.words for wording in wordings],
        NEAR,
        lambda a, b: _ask_the_same(wordings[a], wordings[b]),
        boundary,
    )
    for i, wording in enumerate(wordings[boundary:], boundary or 0):
        if (same := first.get(wording.exact, wording)) is not wording:
            yield wording.question, same.question, True, 1.0
        elif i in near:
            yield wording.question, wordings[near[i][0]].question, False, near[i][1]


def _ask_the_same(a: _Wording, b: _Wording) -> bool:
    """Questions on one long passage, or one sum with other numbers, share words but differ."""
    same_answer = len(a.answer & b.answer) >= SAME_ANSWER * len(a.answer | b.answer)
    same_passage = len(a.context & b.context) >= NEAR * len(a.context | b.context)
    return same_answer and same_passage and (a.numbers <= b.numbers or b.numbers <= a.numbers)
