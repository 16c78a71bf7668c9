"""The contract between a system and the core."""

from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Context, Declared, Needs, Provenance
from qa_bench.run import Scored
from qa_bench.settings import Settings

Answer = Scored | Sequence[float] | NDArray[Any]
"""A question's scores, with their evidence or bare."""


class Runner(Declared):
    """A system. Subclass it and write `score`; add `fit` if it learns.

    A question's scores may depend on that question, the fitted state and the seed, but never on
    the rest of its batch. To take settings, annotate `settings` with a subclass of `Settings`.
    """

    settings: Settings
    context: Context
    batch_size: ClassVar[int] = 500
    """Questions per call of `score`, and so the most work that an interruption can cost."""
    short_for: ClassVar[str | None] = None
    """The system that this one is, but for its defaults. The two share their runs."""

    def __init__(self, settings: Settings | None = None, context: Context | None = None) -> None:
        """A Runner built without a context gets one when it is run."""
        if settings is not None:
            self.settings = settings
        if context is not None:
            self.context = context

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
        """For each question, one finite number per option, higher being better."""
        raise NotImplementedError
