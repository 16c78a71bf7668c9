"""The `lucene` retriever: BM25, by either of two engines."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from qa_bench.exam import Question
from qa_bench.parts.declaration import Provenance
from qa_bench.retrieval.lucene.searcher import LuceneRetriever
from qa_bench.retrieval.parameters import BM25Parameters
from qa_bench.retrieval.retriever import Hits, Ranking, Retriever


class BM25Settings(BM25Parameters):
    engine: Literal["pyserini", "shared"] = "pyserini"
    """`pyserini` is Lucene itself. `shared` gives the same scores, to 1e-3, many times as fast."""


class BM25(Retriever):
    """Lucene's BM25."""

    settings: BM25Settings
    quick = True

    @classmethod
    def provenance(cls, settings: BM25Settings) -> Provenance:
        return Provenance(libraries=("pyserini", *["numba"] * (settings.engine == "shared")))

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        return self._engine.search(queries, k)

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        return self._engine.search_options(questions, k)

    def _rankings(self, questions: Sequence[Question], k: int, shown: int) -> list[Ranking] | None:
        return self._engine._rankings(questions, k, shown)

    @cached_property
    def _engine(self) -> Retriever:
        if self.settings.engine == "pyserini":
            return LuceneRetriever(self.index, self.settings.k1, self.settings.b)
        from qa_bench.retrieval.postings.bm25 import SharedBM25

        return SharedBM25(self.index, self.context.cache, self.settings.k1, self.settings.b)
