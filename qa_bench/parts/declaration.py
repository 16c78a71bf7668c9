"""What a part declares of itself, besides its settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from qa_bench.exam import Exam, Question, Task
from qa_bench.files.cache import Cache
from qa_bench.run import GoldPassages, Scores


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a part is given. What it does not need stays out of its runs' identity."""

    train: bool | Literal["optional"] = False
    index: bool = False
    seed: bool = False
    language: bool = False
    members: tuple[Any, ...] = ()
    """Other systems, each in any form that `fusion` takes, or runs by name."""
    member_training: int = 0
    """On how many training questions, at most, it wants its members' scores too."""
    examples: bool = False
    """Whether the training exam is for a prompt's examples, as MMLU's dev split is."""
    context: bool = False
    """Whether it reads a question's reading passage."""
    sets: bool = False
    """Whether it answers with sets, when told that an exam's keys are sets."""
    passages: int = 0
    """How many passages it asks its retriever for."""
    gold: bool = False
    """The scored questions' gold evidence, which makes its figures a ceiling."""
    training_gold: bool = False
    key: bool = False
    """The scored questions' key, which only a measurement of retrieval may have."""
    index_name: str | None = None
    """The index that it goes with, unless the user names another."""

    def __or__(self, other: "Needs") -> "Needs":
        pairs = zip(vars(self).items(), vars(other).values(), strict=True)
        either = {name: mine or theirs for (name, mine), theirs in pairs}
        return Needs(**either | {"train": True} if other.train is True else either)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What else can change a part's scores, and what readers of its figures must know."""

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
    ceiling: bool = False
    """Whether it draws on gold evidence, and so shows what no real system could do."""
    saw_exams: bool = False
    """Whether a pretrained model may have seen the training split, so its scores there mislead."""
    caveats: tuple[str, ...] = ()

    def __or__(self, other: "Provenance") -> "Provenance":
        """That of a part and of one that it holds. Each part's files are its own."""
        return Provenance(
            libraries=self.libraries + other.libraries,
            language_libraries=lambda language: (
                self.language_libraries(language) + other.language_libraries(language)
            ),
            models={**self.models, **other.models},
            files=self.files,
            opaque=self.opaque or other.opaque,
            repeatable=self.repeatable and other.repeatable,
            ceiling=self.ceiling or other.ceiling,
            saw_exams=self.saw_exams or other.saw_exams,
            caveats=self.caveats + other.caveats,
        )


class Declared:
    """A class that a registry can name. By default it needs nothing, and hides nothing."""

    named_by: ClassVar[str | None] = None
    """The setting that stands in place of its name, as a file's path or a model's name does."""

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs()

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance()

    @classmethod
    def check_exam(cls, settings: Any, questions: Sequence[Question]) -> list[str]:
        """Refuse an exam that its files were not made for, or give caveats about it."""
        return []


if TYPE_CHECKING:
    from qa_bench.retrieval.index import Index


@dataclass(frozen=True)
class Member:
    """Another system's scores, by question id."""

    name: str
    scores: Mapping[str, Scores]
    training_scores: Mapping[str, Scores] | None = None
    """On training questions that it was not fitted to; None where there can be no such scores."""


@dataclass(frozen=True, kw_only=True)
class Context:
    cache: Cache
    seed: int = 0
    language: str = "en"
    members: tuple[Member, ...] = ()
    opened_index: "Index | None" = None
    train: Exam | None = None
    """For a retriever that learns. Its evidence is by the ids of passages that the index holds."""
    gold: GoldPassages = field(default_factory=dict)
    key: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """This and `gold` are empty unless a part declares that it needs them."""
    task: Task = "choice"
    by_document: bool = False
    """Whether a retrieval counts its hits in documents, which its index has cut into passages."""
    sets: bool = False
    """Whether the exam asks for all the options that apply."""
    command: str = ""
    """Equal within one command, during which inputs that we cannot see are taken to hold still."""
    reuse: bool = False
    force: bool = False
    retrieval: str = ""
    """The identity of its retriever, under which rankings are kept."""
    passages: int = 0
    """The most passages that any run of this command asks of a retriever."""
    repeated: bool = False
    """Whether the same questions will come again, with their options in other orders."""

    @property
    def index(self) -> "Index":
        if self.opened_index is None:
            raise LookupError("To use the index, return Needs(index=True) from `needs`.")
        return self.opened_index
