"""Finding an exam's questions and options from what another file calls them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any
from urllib.parse import unquote

from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.keys import plain
from qa_bench.files.writing import unguard


class ById:
    """Ids as they are, or as our own TREC and CSV files escape them."""

    def __init__(self, exam: Exam, *, trec: bool) -> None:
        self._exam, self._unescape = exam, unquote if trec else unguard
        self._questions = {q.id.strip(): q for q in exam.questions}
        self._questions |= {q.id: q for q in exam.questions}

    def get(self, id_: str) -> Question | None:
        # pandas writes the id 12 as 12.0 once its column has had a gap.
        spellings = (self._unescape(id_), id_, id_.removesuffix(".0"))
        return next(filter(None, map(self._questions.get, spellings)), None)

    def question(self, id_: str) -> Question:
        if question := self.get(id_):
            return question
        raise FlawError(
            f"{self._exam.title} has no question {quoted(id_)}; its ids are such as "
            f"{quoted(self._exam.questions[0].id)}. Check --dataset and --split."
        )

    def label(self, question: Question, written: str) -> str:
        labels = question.labels
        for label in (self._unescape(written), written, written.upper(), written.lower()):
            if label in labels:
                return label
        raise FlawError(
            f"question {quoted(question.id)} has no option {quoted(written)}. Its labels are "
            f"{quoted(', '.join(labels))}."
        )


class ByText:
    """Questions by their stem, options and reading passage, whatever their ids and order."""

    def __init__(self, exam: Exam) -> None:
        self._stems = {plain(question.stem) for question in exam.questions}
        self._index: dict[tuple[object, str], list[Question]] = defaultdict(list)
        for question in exam.questions:
            stem, options = plain(question.stem), _options(question)
            # A whole exam may share its options, so one word of the stem narrows the search for a
            # stem inside a longer text. The outer words may be joined to that text.
            self._index[options, stem].append(question)
            self._index[options, " " + max(stem.split()[1:-1], key=len, default="")].append(
                question
            )

    def has_stem(self, texts: Collection[str]) -> bool:
        return any(plain(text) in self._stems for text in texts)

    def twins(self, question: Question, texts: Sequence[str] = ()) -> list[Question]:
        """The same question in the exam, likeliest first. Its stem may stand among `texts`."""
        options = _options(question)
        wanted = dict.fromkeys(map(plain, [question.stem, question.context, *texts]))
        whole = "\n".join(wanted)
        found = [twin for text in wanted for twin in self._index.get((options, text), ())]
        if not found and texts:
            words = dict.fromkeys(["", *whole.split()])
            near = (twin for word in words for twin in self._index.get((options, f" {word}"), ()))
            # Examples come before the question.
            found = _best(
                [twin for twin in near if plain(twin.stem) in whole],
                lambda twin: (whole.rfind(stem := plain(twin.stem)) + len(stem), len(stem)),
            )
        found = _best(found, lambda twin: plain(twin.context) in whole and len(twin.context))
        order = [option.text for option in question.options]
        return sorted(
            found, key=lambda q: (q.id != question.id, [o.text for o in q.options] != order)
        )


def _options(question: Question) -> tuple[str, ...]:
    return tuple(sorted(plain(option.text) for option in question.options))


def _best(questions: list[Question], fit: Callable[[Question], Any]) -> list[Question]:
    best = max(map(fit, questions), default=None)
    return [question for question in questions if fit(question) == best]


def relabelling(question: Question, twin: Question) -> dict[str, str]:
    """For each of the question's labels, its twin's label for the same option."""
    labels = pair_options(twin, [option.text for option in question.options]) or ()
    return dict(zip(question.labels, labels, strict=True))


def pair_options(question: Question, texts: Sequence[str]) -> list[str] | None:
    """For each text, the label of the option that says it; None unless they pair off exactly."""
    if len(texts) != len(question.options):
        return None
    # Exact text first, for options such as "Tt" and "TT" that differ only in case.
    for spelling in (str.strip, plain):
        ours = sorted(question.options, key=lambda option: spelling(option.text))
        theirs = sorted(range(len(texts)), key=lambda i: spelling(texts[i]))
        if [spelling(option.text) for option in ours] == [spelling(texts[i]) for i in theirs]:
            return [label for _, label in sorted(zip(theirs, (o.label for o in ours), strict=True))]
    return None
