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
from qa_bench.retrieval.retriever import Hit, passage_evidence, ranking
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, Evidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_SHOWN, _MOST = 10, 10_000
_PER_DOCUMENT = 10
"""How many passages are searched for each document that is wanted, where documents are cut."""


class RetrieveSettings(Settings):
    retriever: RetrieverPart = default("lucene")
    """A name from `qa-bench systems`, your own class, a TREC file or a stored retrieval."""
    hits: int = Field(100, ge=1, le=_MOST)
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
        if (depth := whole_depth(retriever)) > settings.hits:
            caveats.append(f"It keeps {settings.hits} of the {depth} hits that its file has.")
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
                hits = self._of_documents(question, hits, is_full=len(hits) == depth)
            ids = dict.fromkeys(hit.id for hit in hits[:shown])
            listed = [[hit for hit in own if hit.id in ids] for own in by_option]
            passages = {p["id"]: p for p in passage_evidence(question, listed, shown)}
            evidence: Evidence = {"passages": [passages[id_] for id_ in ids if id_ in passages]}
            ranked = [(hit.id, hit.score) for hit in hits]
            answers.append(Scored(None, evidence, {NO_PASSAGE: not hits}, ranking=ranked))
        return answers

    def _of_documents(self, question: Question, hits: list[Hit], *, is_full: bool) -> list[Hit]:
        """Those of the best documents. Where a few long ones fill the list, others are sought."""
        wanted, best = self.settings.hits, _best_of_each(hits)
        if is_full and len(best) < min(wanted, _SHOWN):
            (by_option,) = self._search.search_options([question], _MOST)
            deeper = ranking(by_option, _MOST)
            best = _best_of_each(deeper)
            hits = list(dict.fromkeys([*deeper[: len(hits)], *best.values()]))
        beyond = set(list(best)[wanted:])
        return list(takewhile(lambda hit: locate(hit.id)[0] not in beyond, hits))

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)


def whole_depth(retriever: Any) -> int:
    """How many hits keep all of a ranking that is already made. A reranker reads only its top."""
    settings = retriever.settings
    return 0 if settings.reranks else min(int(retriever.kind._depth(settings)), _MOST)


def _best_of_each(hits: Sequence[Hit]) -> dict[str, Hit]:
    """By document, best first."""
    best: dict[str, Hit] = {}
    for hit in hits:
        best.setdefault(locate(hit.id)[0], hit)
    return best
