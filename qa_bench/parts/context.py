"""What the core hands to a system, and the system to its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qa_bench.exam import Exam
from qa_bench.run import GoldPassages, Scores
from qa_bench.workspace.cache import Cache

if TYPE_CHECKING:
    from qa_bench.retrieval.lucene.index import Index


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
