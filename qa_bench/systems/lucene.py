"""The paper's baseline (section 3.4), over any retriever."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from qa_bench.exam import Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.retriever import Hits, passage_evidence
from qa_bench.retrieval.search import Search
from qa_bench.run import Evidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_SHOWN = 5


class LuceneSettings(Settings):
    top: int = Field(3, ge=1, le=1000)
    """How many of an option's best passages count."""
    aggregate: Literal["sum", "mean", "max"] = "sum"
    """How their scores become the option's. `mean` is over the passages found."""
    retriever: RetrieverPart = default("lucene")
    """A name from `qa-bench systems`, or your own as `path/to/file.py:Class`."""


class Lucene(Runner):
    """The paper's baseline: the sum of the three best BM25 scores for stem + option."""

    settings: LuceneSettings
    plain_evidence = True

    @classmethod
    def needs(cls, settings: LuceneSettings) -> Needs:
        return Needs(passages=settings.top)

    @classmethod
    def provenance(cls, settings: LuceneSettings) -> Provenance:
        retriever: Any = settings.retriever
        alike = retriever.kind.same_for_all_options(retriever.settings)
        if (alike and not retriever.settings.reranks) or retriever.settings.query == "stem":
            return Provenance(
                caveats=("Its retriever finds the same for every option, so all tie.",)
            )
        return Provenance()

    @cached_property
    def retriever(self) -> Search:
        return Search(self.settings.retriever, self.context)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        found = self.retriever.search_options(questions, self.settings.top)
        return [
            Scored(
                self._scores(by_option),
                self._evidence(question, by_option),
                {"options with no passage": sum(not hits for hits in by_option)},
            )
            for question, by_option in zip(questions, found, strict=True)
        ]

    def _evidence(self, question: Question, by_option: Sequence[Hits]) -> Evidence:
        evidence: Evidence = {"passages": passage_evidence(question, by_option, _SHOWN)}
        if self.settings.top > _SHOWN:
            evidence["read"] = list(dict.fromkeys(hit.id for hits in by_option for hit in hits))
        return evidence

    def _scores(self, by_option: Sequence[Hits]) -> list[float]:
        """A passage that an option lacks counts as 0 or, beside negative scores, as below all."""
        rows = [[hit.score for hit in hits] for hits in by_option]
        absent = 2 * min([0.0, *(row[-1] for row in rows if row)])
        if self.settings.aggregate == "max":
            return [row[0] if row else absent for row in rows]
        if self.settings.aggregate == "mean":
            return [sum(row) / len(row) if row else absent for row in rows]
        most = max(map(len, rows))
        return [sum(row) + absent * (most - len(row)) for row in rows]


class DenseSolverSettings(LuceneSettings):
    retriever: RetrieverPart = default("dense")
    """As for `lucene`."""


class DenseSolver(Lucene):
    """The sum of the three best cosines, as vectors: short for `lucene retriever=dense`."""

    settings: DenseSolverSettings
    batch_size = 100


class HybridSolverSettings(LuceneSettings):
    top: int = Field(10, ge=1, le=1000)
    """How many of an option's best passages count."""
    retriever: RetrieverPart = default("hybrid")
    """As for `lucene`."""


class HybridSolver(Lucene):
    """A rank fusion of `dense`'s passages with BM25's: `lucene retriever=hybrid top=10`."""

    settings: HybridSolverSettings
    batch_size = 100
