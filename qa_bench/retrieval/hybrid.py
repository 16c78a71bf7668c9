"""Reciprocal rank fusion of several retrievers."""

from collections.abc import Sequence

import numpy as np

from qa_bench.exam import Question
from qa_bench.retrieval.retriever import Hit, Hits, Retriever


class HybridRetriever(Retriever):
    def __init__(self, retrievers: Sequence[Retriever], depth: int, constant: float) -> None:
        super().__init__(retrievers[0].index)
        self._retrievers = retrievers
        self._depth = depth
        self._constant = constant

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        found = [retriever.search(queries, max(k, self._depth)) for retriever in self._retrievers]
        return [
            fuse([[hits] for hits in by_retriever], self._constant)[0][:k]
            for by_retriever in zip(*found, strict=True)
        ]

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        found = [r.search_options(questions, max(k, self._depth)) for r in self._retrievers]
        return [
            [hits[:k] for hits in fuse(by_retriever, self._constant)]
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
