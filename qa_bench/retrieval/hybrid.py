"""The `hybrid` retriever."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from qa_bench.exam import Question
from qa_bench.parts.declaration import Provenance
from qa_bench.parts.part import Part
from qa_bench.retrieval.bm25 import BM25, BM25Settings
from qa_bench.retrieval.dense import Dense, DenseSettings
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.retriever import Hit, Hits, Retriever


class HybridSettings(BM25Settings, DenseSettings):
    depth: int = Field(20, ge=1, le=1000)
    """How many passages BM25 and the encoder each find for an option, before they are fused."""
    rank_constant: float = Field(5, ge=0)
    """A passage earns 1 / (rank_constant + rank) from each of the two."""


class Hybrid(Retriever):
    """Reciprocal rank fusion of `lucene`'s passages with `dense`'s."""

    settings: HybridSettings

    @classmethod
    def provenance(cls, settings: HybridSettings) -> Provenance:
        return Dense.provenance(settings) | BM25.provenance(settings)

    @classmethod
    def pool(cls, settings: HybridSettings, k: int) -> int:
        return max(k, settings.depth)

    @classmethod
    def _is_approximate(cls, settings: HybridSettings) -> bool:
        return Dense._is_approximate(settings)

    def _recall(self, queries: Sequence[str], k: int) -> float:
        return self._both[1]._recall(queries, k)

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        parts = [Part(kind.__name__, kind, self.settings, None) for kind in (BM25, Dense)]
        self._both: list[Retriever] = [part.build(self.context, index) for part in parts]

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        found = [r.search_options(questions, max(k, self.settings.depth)) for r in self._both]
        return [
            [hits[:k] for hits in fuse(by_retriever, self.settings.rank_constant)]
            for by_retriever in zip(*found, strict=True)
        ]


def fuse(by_retriever: Sequence[Sequence[Hits]], constant: float) -> list[list[Hit]]:
    """Merge each retriever's hits for one question's options. A hit earns 1 / (constant + rank).

    Hits are ranked among those of all the options. Ranked within its own option, every option's
    best hit would be first, and the scores would say nothing of which option is better.
    """
    fused: list[dict[str, Hit]] = [{} for _ in by_retriever[0]]
    for by_option in by_retriever:
        pool = np.sort([-hit.score for hits in by_option for hit in hits])
        for totals, hits in zip(fused, by_option, strict=True):
            # Equal scores share a rank, so the order of the options cannot matter.
            ranks = np.searchsorted(pool, [-hit.score for hit in hits]) + 1
            for hit, rank in zip(hits, ranks.tolist(), strict=True):
                before = totals[hit.id].score if hit.id in totals else 0.0
                totals[hit.id] = hit._replace(score=before + 1 / (constant + rank))
    return [sorted(totals.values(), key=lambda hit: (-hit.score, hit.id)) for totals in fused]
