"""The Retriever contract: queries in, scored passages out."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

from qa_bench.exam import Question
from qa_bench.retrieval.lucene.index import Index


class Hit(NamedTuple):
    """A passage that a query found. A higher score is better."""

    id: str
    text: str
    score: float
    source: str = ""


Hits = Sequence[Hit]
"""One query's hits, best first."""


class Retriever:
    """Subclass it and write `search`. `self.index.passages()` gives the corpus."""

    uses_index: ClassVar[bool] = True
    """False for a retriever that brings its own corpus, and so has no `self.index`."""

    def __init__(self, index: Index) -> None:
        self.index = index

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        """At most `k` hits for each query."""
        raise NotImplementedError

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """The hits for stem + " " + option, by question and option."""
        queries = [f"{q.stem} {option.text}" for q in questions for option in q.options]
        hits = iter(self.search(queries, k))
        return [list(islice(hits, len(question.options))) for question in questions]


def cores() -> int:
    """How many cores this process may use, which under SLURM is not how many the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
