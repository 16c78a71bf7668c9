"""A retriever at work for a system: given its queries, held to the contract, reranked and kept."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.files.cache import Table
from qa_bench.files.hashing import digest
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Part
from qa_bench.plugins import enter_folder
from qa_bench.retrieval.registry import RetrieverSettings
from qa_bench.retrieval.retriever import (
    Hit,
    Hits,
    Retriever,
    best_passages,
    by_option,
    option_queries,
    searches,
)
from qa_bench.run import PassageEvidence

_Rows = dict[str, dict[str, Hits]]
"""Hits by each question's key, and then by each option's text."""
_SAMPLE = 100
"""Questions on which an approximate search is checked."""


class Search:
    def __init__(self, part: Part, context: Context) -> None:
        self._part, self._context, self._kind = part, context, cast(type[Retriever], part.kind)
        self._settings = cast(RetrieverSettings, part.settings)
        worth_keeping = self._settings.reranks or context.repeated or not self._kind.quick
        self._keep = bool(context.retrieval) and worth_keeping

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """Each option's best `k` passages, by question. With no options, just the stem's."""
        if self._settings.query == "options":
            return self._found(questions, k)
        searched = self._searched(questions)
        return list(map(_for_each_option, questions, searched, self._found(searched, k)))

    def best(self, questions: Sequence[Question], k: int) -> list[list[PassageEvidence]]:
        """Each question's best `k` passages, for a reader."""
        exact = not self._part.is_ours or self._kind.named_by is not None
        found = zip(questions, self.search_options(questions, k), strict=True)
        return [best_passages(question, hits, k, exact) for question, hits in found]

    def approximate_recall(self, exam: Exam, k: int) -> float | None:
        """The share of exact search's best `k` passages that an approximate retriever finds."""
        if not self._kind._is_approximate(self._settings):
            return None
        return self._retriever._recall(
            option_queries(self._searched(exam.sample(_SAMPLE).questions)), k
        )

    def _searched(self, questions: Sequence[Question]) -> list[Question]:
        """The questions with just the options that are searched for."""
        if self._settings.query == "options":
            return list(questions)
        key = self._context.key if self._settings.query == "answer" else {}
        return [
            replace(q, options=tuple(o for o in q.options if o.label in key.get(q.id, ())))
            for q in questions
        ]

    def _found(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """What is not kept is searched for, as deep as any run of the command asks, and kept."""
        if not (questions and self._keep):
            return self._search(questions, k) if questions else []
        context, deepest = self._context, max(k, self._context.passages)
        depth = deepest if self._pool(deepest) == self._pool(k) else k
        trusted = not context.force and (context.reuse or not self._part.provenance.opaque)
        table = context.cache.table("rankings", [context.retrieval, self._pool(k)])
        # Not by the order of the options, which a rotation changes.
        keys = [
            digest([q.id, q.stem, q.context, sorted(o.text for o in q.options)]) for q in questions
        ]
        with context.cache.lock(table.folder / digest(keys)):
            kept = {key: json.loads(value) for key, value in table.get(keys).items()}
            usable = {
                key: row
                for key, (deep, command, row) in kept.items()
                if deep >= k and (trusted or command == context.command)
            }
            rows = _unpacked(usable, table, k)
            if new := {key: q for key, q in zip(keys, questions, strict=True) if key not in rows}:
                for key, row in zip(new, self._search(list(new.values()), depth), strict=True):
                    rows[key] = dict(zip((o.text for o in searches(new[key])), row, strict=True))
                table.put(_packed({key: rows[key] for key in new}, depth, context.command))
        asked = zip(keys, questions, strict=True)
        return [[rows[key][option.text][:k] for option in searches(q)] for key, q in asked]

    def _pool(self, k: int) -> int | None:
        if self._settings.reranks:
            return max(k, self._settings.rerank_depth)
        return self._kind.pool(self._settings, k)

    def _search(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if not self._settings.reranks:
            return self._first(questions, k)
        found = self._first(questions, max(k, self._settings.rerank_depth))
        rows = [hits for row in found for hits in row]
        return by_option(questions, self._reranker.rerank(questions, rows, k))

    @cached_property
    def _retriever(self) -> Retriever:
        built: Retriever = self._part.build(self._context, self._context.opened_index)
        return built

    @cached_property
    def _reranker(self) -> Any:
        return self._settings.reranker.build(self._context)

    def _first(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        retriever = self._retriever
        if self._part.is_ours:
            return retriever.search_options(questions, k)
        enter_folder(self._kind)
        if self._kind.ranks_questions():
            found = self._checked(retriever.retrieve(questions, k), len(questions), "questions", k)
            return [[hits] * len(searches(q)) for q, hits in zip(questions, found, strict=True)]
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
        best = [sorted(map(self._check, hits), key=lambda hit: -hit.score)[:k] for hits in found]
        index = self._context.opened_index
        bare = {h.id for hits in best for h in hits if not h.text}
        held = index.find(bare) if index and bare else {}
        return [
            [Hit(*p[:2], h.score, p.source) if (p := held.get(h.id)) else h for h in hits]
            for hits in best
        ]

    def _check(self, hit: object) -> Hit:
        if not isinstance(hit, Hit) or not math.isfinite(hit.score):
            raise QABenchError(
                f"{self._part.written} must return qa_bench.Hit(id, text, score) with a finite "
                f"score, but returned {hit!r:.80}."
            )
        return Hit(str(hit.id), str(hit.text), float(hit.score), str(hit.source))


def _for_each_option(question: Question, searched: Question, row: Sequence[Hits]) -> list[Hits]:
    """What was found for the stem alone stands for every option."""
    found = {option.label: hits for option, hits in zip(searches(searched), row, strict=True)}
    return [found.get(option.label, found.get("", [])) for option in searches(question)]


def _packed(rows: _Rows, depth: int, command: str) -> dict[str, bytes]:
    """Many questions find one passage, so each is kept once, under a key of its own."""
    hits = {hit._replace(score=0) for row in rows.values() for each in row.values() for hit in each}
    keys = {hit: digest(hit)[:16] for hit in hits}
    values: dict[str, object] = {key: hit for hit, key in keys.items()}
    for key, row in rows.items():
        own = {t: [(keys[h._replace(score=0)], h.score) for h in each] for t, each in row.items()}
        values[key] = depth, command, own
    return {key: json.dumps(value).encode() for key, value in values.items()}


def _unpacked(rows: Mapping[str, Any], table: "Table", k: int) -> _Rows:
    wanted = {key for row in rows.values() for hits in row.values() for key, _ in hits[:k]}
    held = {key: Hit(*json.loads(value)) for key, value in table.get(wanted).items()}
    return {
        key: {t: [held[each]._replace(score=s) for each, s in hits[:k]] for t, hits in row.items()}
        for key, row in (rows.items() if len(held) == len(wanted) else ())
    }
