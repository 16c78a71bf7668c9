"""What the core hands to a system, and the system to its parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qa_bench.run import Scores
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

    @property
    def index(self) -> "Index":
        if self.opened_index is None:
            raise LookupError("To use the index, return Needs(index=True) from `needs`.")
        return self.opened_index
