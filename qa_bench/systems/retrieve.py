"""Retrieval by itself, run as a system is: stored, reused, resumed and spread over machines."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from pydantic import Field

from qa_bench.exam import Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.passage import locate
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.retriever import passage_evidence, ranking
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, Evidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_SHOWN = 10
_PER_DOCUMENT = 10
"""How many passages are searched for each document that is wanted, where documents are cut."""


class RetrieveSettings(Settings):
    retriever: RetrieverPart = default("lucene")
    """A name from `qa-bench systems`, your own class, a TREC file or a stored retrieval."""
    hits: int = Field(100, ge=1, le=10_000)
    """How many passages each question's ranking has, or documents if those are judged."""


class Retrieve(Runner):
    """Ranks passages for each question, to be measured against gold evidence."""

    settings: RetrieveSettings
    batch_size = 100
    open_ended = True
    plain_evidence = True

    @classmethod
    def needs(cls, settings: RetrieveSettings) -> Needs:
        return Needs(passages=settings.hits, context=True)

    @classmethod
    def provenance(cls, settings: RetrieveSettings) -> Provenance:
        retriever: Any = settings.retriever
        caveats = []
        if retriever.settings.query == "answer":
            caveats.append("It searched for the right answer, which no system knows.")
        if settings.hits < 10:
            caveats.append(
                f"With hits={settings.hits}, measures at 10 see only that many passages."
            )
        return Provenance(caveats=tuple(caveats))

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        # The index gives the others' text again, if there is an index.
        known = self.context.opened_index and not self.settings.retriever.provenance.opaque
        shown = _SHOWN if known else self.settings.hits
        # Counted in passages, a finer cutting would rank fewer documents, and lose by that.
        answers, depth = [], self.settings.hits * (_PER_DOCUMENT if self.context.by_document else 1)
        found = self._search.search_options(questions, depth)
        for question, by_option in zip(questions, found, strict=True):
            hits = ranking(by_option, depth)
            if depth > self.settings.hits:
                documents = list(dict.fromkeys(locate(hit.id)[0] for hit in hits))
                beyond = set(documents[self.settings.hits :])
                hits = list(takewhile(lambda hit: locate(hit.id)[0] not in beyond, hits))  # noqa: B023
            ids = dict.fromkeys(hit.id for hit in hits[:shown])
            listed = [[hit for hit in own if hit.id in ids] for own in by_option]
            passages = {p["id"]: p for p in passage_evidence(question, listed, shown)}
            evidence: Evidence = {"passages": [passages[id_] for id_ in ids]}
            ranked = [(hit.id, hit.score) for hit in hits]
            answers.append(Scored(None, evidence, {NO_PASSAGE: not hits}, ranking=ranked))
        return answers

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)
