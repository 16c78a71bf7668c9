"""Finding an exam's questions and options from what another file calls them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import unquote

from qa_bench.data.exams.draft import FlawError, quoted
from qa_bench.data.exams.keys import plain
from qa_bench.exam import Exam, Question
from qa_bench.workspace.spreadsheet import unguard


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
    """Questions by their stem and options, whatever their ids and order."""

    def __init__(self, exam: Exam) -> None:
        # Many questions share a stem such as "Which is true?", so one option narrows them down.
        self._index: dict[str, dict[str, list[Question]]] = defaultdict(lambda: defaultdict(list))
        for question in exam.questions:
            first = min(plain(option.text) for option in question.options)
            self._index[plain(question.stem)][first].append(question)

    def has_stem(self, texts: Collection[str]) -> bool:
        return any(plain(text) in self._index for text in texts)

    def within(self, texts: Collection[str]) -> Iterator[Question]:
        """The questions whose stem and options are all among these texts."""
        wanted = dict.fromkeys(map(plain, texts))
        for by_option in filter(None, map(self._index.get, wanted)):
            for questions in filter(None, map(by_option.get, wanted)):
                yield from (q for q in questions if all(plain(o.text) in wanted for o in q.options))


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
