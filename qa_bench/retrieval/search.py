"""A retriever at work for a system: held to the contract, and reranked."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.parts.context import Context
from qa_bench.parts.part import Part
from qa_bench.plugins import enter_folder
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, by_option, option_queries


class Search:
    def __init__(self, part: Part, context: Context) -> None:
        self._part, self._context = part, context
        self._settings: Any = part.settings

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """Each option's best `k` passages, by question."""
        if not self._settings.reranks:
            return self._first(questions, k)
        found = self._first(questions, max(k, self._settings.rerank_depth))
        rows = [hits for row in found for hits in row]
        return by_option(questions, self._reranker.rerank(option_queries(questions), rows, k))

    @cached_property
    def _retriever(self) -> Retriever:
        built: Retriever = self._part.build(self._context, self._context.opened_index)
        return built

    @cached_property
    def _reranker(self) -> Any:
        return self._settings.reranker.build(self._context)

    def _first(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if self._part.kind.__module__.startswith("qa_bench."):
            return self._retriever.search_options(questions, k)
        enter_folder(self._part.kind)
        queries = option_queries(questions)
        found = [list(hits) for hits in self._retriever.search(queries, k)]
        if len(found) != len(queries):
            raise QABenchError(
                f"{self._part.written} returned {len(found)} lists of hits for {len(queries)} "
                "queries."
            )
        ordered = (sorted(map(self._check, hits), key=lambda hit: -hit.score) for hits in found)
        return by_option(questions, (hits[:k] for hits in ordered))

    def _check(self, hit: object) -> Hit:
        if not isinstance(hit, Hit) or not math.isfinite(hit.score):
            raise QABenchError(
                f"{self._part.written} must return qa_bench.Hit(id, text, score) with a finite "
                f"score, but returned {hit!r:.80}."
            )
        return Hit(str(hit.id), str(hit.text), float(hit.score), str(hit.source))
