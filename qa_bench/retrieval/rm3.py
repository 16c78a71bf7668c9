"""The `rm3` retriever."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import Field

from qa_bench.parts.declaration import Provenance
from qa_bench.retrieval.lucene.feedback import FeedbackRetriever
from qa_bench.retrieval.parameters import BM25Parameters
from qa_bench.retrieval.retriever import Hits, Retriever


class RM3Settings(BM25Parameters):
    fb_terms: int = Field(10, ge=1, le=1000)
    """How many feedback terms join the query."""
    fb_docs: int = Field(10, ge=1, le=50)
    """How many of BM25's best passages they are drawn from. Anserini reads at most 50."""
    original_query_weight: float = Field(0.5, ge=0, le=1)
    """The share of the weight that the query's own terms keep."""


class RM3(Retriever):
    """Anserini's RM3: BM25 again, with terms from the best passages added to the query."""

    settings: RM3Settings

    @classmethod
    def provenance(cls, settings: RM3Settings) -> Provenance:
        return Provenance(libraries=("pyserini",))

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        return self._engine.search(queries, k)

    @cached_property
    def _engine(self) -> Retriever:
        settings = self.settings
        engine = FeedbackRetriever(self.index, self.context.cache, settings.k1, settings.b)
        engine.set_rm3(settings.fb_terms, settings.fb_docs, settings.original_query_weight)
        return engine
