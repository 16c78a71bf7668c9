"""Retrieval by itself, run as a system is: stored, reused, resumed and spread over machines."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import Field

from qa_bench.exam import Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.evidence import passage_evidence, ranking
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.retriever import Hits
from qa_bench.retrieval.search import Search
from qa_bench.run import Evidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_SHOWN = 10


class RetrieveSettings(Settings):
    retriever: RetrieverPart = default("lucene")
    """A name from `qa-bench systems`, your own class, a TREC file or a stored retrieval."""
    hits: int = Field(100, ge=1, le=10_000)
    """How many passages each question's ranking has."""


class Retrieve(Runner):
    """Ranks passages for each question, to be measured against gold evidence."""

    settings: RetrieveSettings
    batch_size = 100

    @classmethod
    def needs(cls, settings: RetrieveSettings) -> Needs:
        return Needs(passages=settings.hits, context=True)

    @classmethod
    def provenance(cls, settings: RetrieveSettings) -> Provenance:
        retriever: Any = settings.retriever
        if retriever.settings.query == "answer":
            return Provenance(caveats=("It searched for the right answer, which no system knows.",))
        return Provenance()

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        found = self._search.search_options(questions, self.settings.hits)
        return list(map(self._ranked, questions, found))

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)

    def _ranked(self, question: Question, by_option: Sequence[Hits]) -> Scored:
        hits = ranking(by_option, self.settings.hits)
        found = {p["id"]: p for p in passage_evidence(question, by_option, self.settings.hits)}
        # The index gives the others' text again, if there is an index.
        shown = hits[:_SHOWN] if self.context.opened_index else hits
        evidence: Evidence = {
            "ranking": [(hit.id, float(hit.score)) for hit in hits],
            "passages": [found[hit.id] for hit in shown],
        }
        counts = {"questions with no passage": int(not hits)}
        return Scored([0] * len(question.options), evidence, counts)
