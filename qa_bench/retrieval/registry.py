"""Retrievers by name, and the settings that every one of them has."""

from typing import Annotated

from pydantic import Field

from qa_bench.parts.declaration import Declared
from qa_bench.parts.part import Part
from qa_bench.parts.registry import Holds, Registry, default
from qa_bench.retrieval.retriever import Retriever
from qa_bench.settings import Settings

BUILT_IN = {
    "lucene": "retrieval.bm25:BM25",
    "dense": "retrieval.dense:Dense",
    "hybrid": "retrieval.hybrid:Hybrid",
    "none": "retrieval.controls:NoPassages",
}

_RERANKERS = Registry(
    role="reranker",
    base=Declared,
    built_in={"none": "parts.declaration:Declared"},
    otherwise=lambda model: "retrieval.rerank:Reranker",
)


class RetrieverSettings(Settings):
    reranker: Annotated[Part, Holds(_RERANKERS)] = default("none")
    """A cross-encoder that scores the best passages again, by Hub name or folder."""
    rerank_depth: int = Field(5, ge=1, le=1000)
    """How many of each option's passages the reranker reads, unless more are asked for."""

    @property
    def reranks(self) -> bool:
        return self.reranker.name != "none"

    def _idle(self) -> dict[str, str]:
        return {} if self.reranks else {"rerank_depth": "without a reranker"}


RETRIEVERS = Registry(
    role="retriever",
    base=Retriever,
    built_in=BUILT_IN,
    entry_points="qa_bench.retrievers",
    common=RetrieverSettings,
    flat_keys={"dense": {"encoder": "model"}, "hybrid": {"encoder": "model"}},
)

RetrieverPart = Annotated[Part, Holds(RETRIEVERS)]
