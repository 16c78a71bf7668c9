"""The Retriever contract: queries in, scored passages out."""

import os
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from qa_bench.exam import Question
from qa_bench.parts.context import Context
from qa_bench.parts.declaration import Declared, Needs, Provenance
from qa_bench.settings import Settings

if TYPE_CHECKING:
    from qa_bench.retrieval.lucene.index import Index


class Hit(NamedTuple):
    """A passage that a query found. A higher score is better."""

    id: str
    text: str
    score: float
    source: str = ""


Hits = Sequence[Hit]
"""One query's hits, best first."""


class Retriever(Declared):
    """Subclass it and write `search`. `self.index.passages()` gives the corpus.

    To take settings, annotate `settings` with a subclass of `Settings`.
    """

    settings: Settings
    context: Context
    uses_index: ClassVar[bool] = True
    """False for a retriever that brings its own corpus, and so has no `self.index`."""

    def __init__(self, index: "Index") -> None:
        self.index = index

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(index=cls.uses_index)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        """By default its inputs count as unseen."""
        return Provenance(opaque=True)

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        """At most `k` hits for each query."""
        raise NotImplementedError

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """The hits for stem + " " + option, by question and option."""
        return by_option(questions, self.search(option_queries(questions), k))


def option_queries(questions: Sequence[Question]) -> list[str]:
    return [f"{q.stem} {option.text}" for q in questions for option in q.options]


def by_option(questions: Sequence[Question], found: Iterable[Hits]) -> list[list[Hits]]:
    """The hits for `option_queries`, by question and option."""
    hits = iter(found)
    return [list(islice(hits, len(question.options))) for question in questions]


def cores() -> int:
    """How many cores this process may use, which under SLURM is not how many the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
