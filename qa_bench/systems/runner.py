"""The contract between a system and the core."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Context, Declared, Needs, Provenance
from qa_bench.run import Scored
from qa_bench.settings import Settings

Answer = Scored | Sequence[float] | NDArray[Any] | str
"""A question's scores or its written answer, with their evidence or bare."""


class Runner(Declared):
    """A system. Subclass it and write `score`; add `fit` if it learns.

    A question's scores may depend on that question, the fitted state and the seed, but never on
    the rest of its batch. To take settings, annotate `settings` with a subclass of `Settings`.
    """

    settings: Settings
    context: Context
    batch_size: ClassVar[int] = 500
    """Questions per call of `score`, and so the most work that an interruption can cost."""
    open_ended: ClassVar[bool] = False
    """For our own systems: whether it takes questions that have no options."""
    plain_evidence: ClassVar[bool] = False
    """For our own systems: whether its evidence is just as JSON would give it back."""

    def __init__(self, settings: Settings | None = None) -> None:
        if settings is not None:
            self.settings = settings

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        """By default: the seed, and the training exam if there is one and `fit` is written."""
        return Needs(train="optional" if cls.fit is not Runner.fit else False, seed=True)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        """By default its inputs count as unseen."""
        return Provenance(opaque=True)

    def fit(self, train: Exam) -> None:
        """Learn from the training exam, key included."""

    def score(self, questions: Sequence[Question]) -> Sequence[Answer]:
        """For each question, a finite number per option, higher being better; or a text."""
        raise NotImplementedError


class Asked(str):
    """A question's stem as plain text, which also has its `id`, `options` and `context`."""

    question: Question

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "question"), name)


class Function(Runner):
    """Your function from a question to its answer: a text, or a number per option."""

    open_ended = True
    batch_size = 20

    def __init__(self, function: Callable[[Asked], Any]) -> None:
        self.function = function

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(context=True, seed=True)  # it is not given one, but may vary all the same

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        answers = []
        for question in questions:
            (asked := Asked(question.stem)).question = question
            answer = self.function(asked)
            answers.append(Scored() if answer is None else answer)
        return answers
