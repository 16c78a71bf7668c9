"""Worked examples for a prompt, from the training exam."""

from itertools import chain, islice

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest
from qa_bench.models.prompts import Example
from qa_bench.progress import log


class Shots:
    """The seed draws one set for all questions or, where ids begin with a subject, one for each."""

    def __init__(self, train: Exam, count: int, seed: int, sets: bool) -> None:
        examples = [Example(question, train.right(question)) for question in train.questions]
        usable = [e for e in examples if len(e.right) == 1 or (sets and e.right)]
        if len(usable) < count:
            raise QABenchError(
                f"{train.title} has {len(usable)} questions that can be shown as examples, which "
                f"is too few for shots={count}."
            )
        self._count = count
        self._drawn = sorted(enumerate(usable), key=lambda e: digest([seed, e[1].question.id]))
        self._by_subject: dict[str, list[tuple[int, Example]]] = {}
        for place, example in self._drawn:
            self._by_subject.setdefault(_subject(example.question), []).append((place, example))
        subjects = {fields.get("subject") for fields in train.metadata.values()}
        if len(subjects) > 1 and len(self._by_subject) == 1:
            log.info("Examples come from all subjects, since ids do not begin with theirs.")

    def examples(self, question: Question) -> list[Example]:
        """In the training exam's order, as papers show MMLU's five.

        Other subjects make up for one that has too few.
        """
        subject = _subject(question)
        rest = (drawn for drawn in self._drawn if _subject(drawn[1].question) != subject)
        drawn = chain(self._by_subject.get(subject, []), rest)
        others = ((place, e) for place, e in drawn if not _gives_away(e, question))
        return [example for _, example in sorted(islice(others, self._count))]


def _subject(question: Question) -> str:
    return question.id.rpartition("/")[0]


def _gives_away(example: Example, question: Question) -> bool:
    """Whether it is the question, perhaps under another id or with other wrong options."""

    def words(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    shown = example.question
    if words(shown.stem) != words(question.stem) or words(shown.context) != words(question.context):
        return False
    return bool({words(o.text) for o in example.right} & {words(o.text) for o in question.options})
