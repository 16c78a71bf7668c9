"""The contract between a system and the core."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from numpy.typing import NDArray

from qa_bench.exam import Exam, Question
from qa_bench.retrieval.lucene.index import Index
from qa_bench.run import Scored, Scores
from qa_bench.settings import Settings
from qa_bench.workspace.cache import Cache

Answer = Scored | Sequence[float] | NDArray[Any]
"""A question's scores, with their evidence or bare."""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a system is given. What it does not need stays out of its runs' identity."""

    train: bool | Literal["optional"] = False
    index: bool = False
    seed: bool = False
    language: bool = False
    members: tuple[str, ...] = ()
    """Other systems, each as `name key=value …`, or runs by name."""
    member_training: int = 0
    """On how many training questions, at most, it wants its members' scores too."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What else can change a system's scores, and what readers of its figures must know."""

    libraries: tuple[str, ...] = ()
    """Distributions whose versions count."""
    language_libraries: Callable[[str], tuple[str, ...]] = lambda language: ()
    """Those that count for one language."""
    models: Mapping[str, str] = field(default_factory=dict)
    """Each model's revision."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Settings that name a file or folder, which then stands for its contents."""
    opaque: bool = False
    """Whether it has inputs that we cannot see, so that it is reused only on request."""
    repeatable: bool = True
    saw_exams: bool = False
    """Whether a pretrained model may have seen the training split, so its scores there mislead."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Member:
    """Another system's scores, by question id."""

    name: str
    scores: Mapping[str, Scores]
    training_scores: Mapping[str, Scores] | None = None
    """On training questions that it was not fitted to; None where there can be no such scores."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the core hands to a Runner."""

    cache: Cache
    seed: int = 0
    language: str = "en"
    members: tuple[Member, ...] = ()
    opened_index: Index | None = None

    @property
    def index(self) -> Index:
        if self.opened_index is None:
            raise LookupError("To use the index, return Needs(index=True) from `needs`.")
        return self.opened_index


class Runner:
    """A system. Subclass it and write `score`; add `fit` if it learns.

    A question's scores may depend on that question, the fitted state and the seed, but never on
    the rest of its batch. To take settings, annotate `settings` with a subclass of `Settings`.
    """

    settings: Settings
    context: Context
    batch_size: ClassVar[int] = 500
    """Questions per call of `score`, and so the most work that an interruption can cost."""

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
