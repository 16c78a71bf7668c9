"""The `lucene` system, and the BM25 settings that other systems share with it."""

from typing import Literal

from pydantic import Field

from qa_bench.plugins import class_file
from qa_bench.retrieval.lucene.searcher import LuceneRetriever
from qa_bench.retrieval.own import OwnRetriever, retriever_class
from qa_bench.retrieval.retriever import Retriever
from qa_bench.settings import Settings
from qa_bench.systems.runner import Context, Needs, Provenance
from qa_bench.systems.solver import Solver, SolverSettings


class BM25Settings(Settings):
    k1: float = Field(0.9, ge=0, le=1000)
    """BM25's saturation of term frequency."""
    b: float = Field(0.4, ge=0, le=1)
    """BM25's normalisation by passage length."""
    engine: Literal["pyserini", "shared"] = "pyserini"
    """`pyserini` is Lucene itself. `shared` gives the same scores, to 1e-3, many times as fast."""

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("pyserini", "numba") if self.engine == "shared" else ("pyserini",)


def open_bm25(settings: BM25Settings, context: Context) -> Retriever:
    if settings.engine == "pyserini":
        return LuceneRetriever(context.index, settings.k1, settings.b)
    from qa_bench.retrieval.postings.bm25 import SharedBM25

    return SharedBM25(context.index, context.cache, settings.k1, settings.b)


class LuceneSettings(BM25Settings, SolverSettings):
    retriever: str = "lucene"
    """`lucene`, or your own as `path/to/file.py:Class` or by its entry point."""


class Lucene(Solver):
    """The paper's baseline: the sum of the three best BM25 scores for stem + option."""

    settings: LuceneSettings

    @classmethod
    def needs(cls, settings: LuceneSettings) -> Needs:
        if settings.retriever == "lucene":
            return Needs(index=True)
        return Needs(index=retriever_class(settings.retriever, ["lucene"]).uses_index)

    @classmethod
    def provenance(cls, settings: LuceneSettings) -> Provenance:
        if settings.retriever == "lucene":
            return Provenance(libraries=settings.libraries)
        file = class_file(settings.retriever)
        return Provenance(opaque=True, files={"retriever": file} if file else {})

    def open_retriever(self) -> Retriever:
        if self.settings.retriever == "lucene":
            return open_bm25(self.settings, self.context)
        return OwnRetriever(self.settings.retriever, self.context.opened_index)
