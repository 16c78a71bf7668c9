"""A retriever at work for a system: given its queries, held to the contract, reranked and kept."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Part
from qa_bench.plugins import enter_folder
from qa_bench.retrieval.rankings import Rankings
from qa_bench.retrieval.registry import RetrieverSettings
from qa_bench.retrieval.retriever import (
    Hit,
    Hits,
    Ranking,
    Retriever,
    as_searched,
    by_option,
    option_queries,
    ranking,
)

_SAMPLE = 100
"""Questions on which an approximate search is checked."""


class Search:
    def __init__(self, part: Part, context: Context, *, keep_quick: bool = True) -> None:
        """Rankings are kept for other runs; those of a quick retriever only with `keep_quick`."""
        self._part, self._context, self._kind = part, context, cast(type[Retriever], part.kind)
        self._settings = cast(RetrieverSettings, part.settings)
        self._is_ours = self._kind.__module__.startswith("qa_bench.")
        self._quick = quick = self._kind.quick and not self._settings.reranks
        self._keep = bool(context.retrieval) and (keep_quick or context.repeated or not quick)

    @property
    def is_outside(self) -> bool:
        """Whether the scores are a user's, which may be on any scale."""
        return not self._is_ours or bool(self._kind.named_by)

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """Each option's best `k` passages, by question."""
        if self._settings.query == "options":
            return self._found(questions, k)
        searched = self._searched(questions)
        return list(map(_for_each_option, questions, searched, self._found(searched, k)))

    def rankings(self, questions: Sequence[Question], k: int, shown: int) -> list[Ranking]:
        """Each question's best `k` passages, each by its best score for any option."""
        if self._quick and self._is_ours:
            searched = self._searched(questions)
            if found := self._retriever._rankings(searched, k, shown):
                return [
                    Ranking(scores, _for_each_option(question, cut, row))
                    for question, cut, (scores, row) in zip(questions, searched, found, strict=True)
                ]
        rows = self.search_options(questions, k)
        return [Ranking([(h.id, float(h.score)) for h in ranking(row, k)], row) for row in rows]

    def approximate_recall(self, exam: Exam, k: int) -> float | None:
        """The share of exact search's best `k` passages that an approximate retriever finds."""
        if not self._kind._is_approximate(self._settings):
            return None
        return self._retriever._recall(
            option_queries(self._searched(exam.sample(_SAMPLE).questions)), k
        )

    def _searched(self, questions: Sequence[Question]) -> list[Question]:
        query, key = self._settings.query, self._context.key
        return [as_searched(question, query, key.get(question.id, ())) for question in questions]

    def _found(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if not self._keep:
            return self._search(questions, k)
        deepest = max(k, self._context.passages)
        depth = deepest if self._pool(deepest) == self._pool(k) else k
        context = self._context
        trusted = not context.force and (context.reuse or not self._part.provenance.opaque)
        folder = context.cache.path("rankings", [context.retrieval, self._pool(k)])
        kept = Rankings(context.cache, folder, context.command, trusted)
        return kept.find(questions, k, depth, self._search)

    def _pool(self, k: int) -> int | None:
        if self._settings.reranks:
            return max(k, self._settings.rerank_depth)
        return self._kind.pool(self._settings, k)

    def _search(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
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
        retriever = self._retriever
        if self._is_ours:
            return retriever.search_options(questions, k)
        enter_folder(self._kind)
        if self._kind.ranks_questions():
            found = self._checked(retriever.retrieve(questions, k), len(questions), "questions", k)
            return [[hits] * len(q.options) for q, hits in zip(questions, found, strict=True)]
        if self._kind.search is Retriever.search:
            raise QABenchError(f"{self._part.written} must have a method `search` or `retrieve`.")
        queries = option_queries(questions)
        found = self._checked(retriever.search(queries, k), len(queries), "queries", k)
        return by_option(questions, found)

    def _checked(self, returned: Iterable[Hits], count: int, of: str, k: int) -> list[Hits]:
        """A user's hits, best first."""
        found = [list(hits) for hits in returned or ()]
        if len(found) != count:
            raise QABenchError(
                f"{self._part.written} returned {len(found)} lists of hits for {count} {of}."
            )
        return [sorted(map(self._check, hits), key=lambda hit: -hit.score)[:k] for hits in found]

    def _check(self, hit: object) -> Hit:
        if not isinstance(hit, Hit) or not math.isfinite(hit.score):
            raise QABenchError(
                f"{self._part.written} must return qa_bench.Hit(id, text, score) with a finite "
                f"score, but returned {hit!r:.80}."
            )
        return Hit(str(hit.id), str(hit.text), float(hit.score), str(hit.source))


def _for_each_option(question: Question, searched: Question, row: Sequence[Hits]) -> list[Hits]:
    """What was found for the stem alone stands for every option."""
    by_label = dict(zip(searched.labels, row, strict=True))
    return [by_label.get(label, by_label.get("", [])) for label in question.labels]
