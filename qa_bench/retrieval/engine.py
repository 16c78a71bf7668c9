"""The shared engine: Anserini's BM25 to the last bit, ties included, in NumPy.

Lucene works out what a term adds in 32 bits, and sums in 64, which leaves room for every digit.
The order of a sum is then of no account, so a stem is scored once and each option adds to that.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Question
from qa_bench.retrieval.postings import UNKNOWN, Postings
from qa_bench.retrieval.retriever import Hit, Hits, by_option, option_queries

Boosts = Mapping[int, Any]
"""A query: by term, its count, or a weight in 32 bits."""
_Scored = tuple[NDArray[np.intp], Any]
"""Passages, and a number for each."""

_REMEMBERED_POSTINGS = 10_000_000
_MATCH = 1e-300
"""The score of a match that weighs nothing. Lucene still ranks it, as 0."""
_ROUNDING = 1 - 2**-22
"""A score this near to another may equal it in 32 bits."""


class Best(NamedTuple):
    """Each search's passages and their scores, best first, end to end."""

    passages: NDArray[np.uint32]
    scores: NDArray[np.float32]
    sizes: list[int]


class Engine:
    def __init__(self, postings: Postings, k1: float, b: float) -> None:
        self.postings = postings
        self._idf = postings.idf().astype(np.float32)
        self._divisors = _divisors(postings, np.float32(k1), np.float32(b))
        self._kept: dict[tuple[int, int, int], _Scored] = {}
        self._kept_size = 0

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        counts = map(Counter, self.postings.look_up(queries))
        return self.hits(self.best(zip(counts, repeat(())), k))

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if not self.postings.analyzer.word_by_word:
            return by_option(questions, self.search(option_queries(questions), k))
        texts = [text for q in questions for text in (q.stem, *(o.text for o in q.options))]
        counts = map(Counter, self.postings.look_up(texts))
        searches = ((next(counts), list(islice(counts, len(q.options)))) for q in questions)
        return by_option(questions, self.hits(self.best(searches, k)))

    def best(self, searches: Iterable[tuple[Boosts, Sequence[Boosts]]], k: int) -> Best:
        """The best `k` for each stem with each of its options, or alone if it has none."""
        height = min(max(len(self.postings) // (8 * k), 1), 32)
        table = np.zeros((height, len(self.postings) // height + 1))
        scores, found = table.ravel(), []
        for stem, options in searches:
            for passages, gains in self._gains(stem, {}):
                np.add.at(scores, passages, gains)
            leaders, bar = _leaders(table, k)
            for option in options or [{}]:
                found.append(_contenders(scores, leaders, bar, self._gains(option, stem), k))
            scores.fill(0)
        return self._ranked(found, k)

    def hits(self, best: Best) -> list[Hits]:
        taken = np.arange(max(best.sizes, default=0)) < np.array(best.sizes)[:, None]
        table = np.zeros(taken.shape, np.float32)
        table[taken] = best.scores
        passages = map(self.postings.passage, best.passages.tolist())
        scored = zip(passages, _as_anserini(table)[taken].tolist(), strict=True)
        fields = ((id_, text, score, source) for (id_, text, source), score in scored)
        hits = map(tuple.__new__, repeat(Hit), fields)  # thrice as fast as calling Hit
        return [list(islice(hits, size)) for size in best.sizes]

    def _gains(self, boosts: Boosts, before: Boosts) -> list[_Scored]:
        """For each term: its passages, and what each gains when its boost is added to `before`."""
        keys = ((term, boosts[term], before.get(term, 0)) for term in boosts if term != UNKNOWN)
        return [self._kept.get(key) or self._work_out(*key) for key in keys]

    def _work_out(self, term: int, boost: Any, before: int) -> _Scored:
        postings = self.postings
        span = slice(*postings.starts[term : term + 2].tolist())
        divisors = self._divisors.take(postings.shape_of[span])

        idf = self._idf[term]
        gains = _scores((before + boost) * idf, divisors) if boost else _MATCH * (divisors > 1)
        if before:
            gains -= _scores(before * idf, divisors)
        found = postings.passages[span].astype(np.intp), gains
        if isinstance(boost, int):  # counts come again, and weights do not
            if self._kept_size > _REMEMBERED_POSTINGS:
                self._kept, self._kept_size = {}, 0
            self._kept[term, boost, before] = found
            self._kept_size += len(gains) + 20
        return found

    def _ranked(self, found: Sequence[_Scored], k: int) -> Best:
        """By score in 32 bits, and then by id: both are packed into one number, to sort by."""
        passages, scores = map(np.concatenate, zip((np.zeros(0, int), []), *found, strict=True))
        bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
        keys = iter((-bits << 32 | self.postings.id_ranks[passages]).tolist())
        rows = [sorted(set(islice(keys, len(own))))[:k] for own, _ in found]
        best = np.fromiter(chain.from_iterable(rows), np.int64)
        scores = (-(best >> 32)).astype(np.int32).view(np.float32)
        return Best(self.postings.by_id[best & 0xFFFFFFFF], scores, list(map(len, rows)))


def _scores(weight: Any, divisors: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray(weight - weight / divisors, np.float64)


def _leaders(table: NDArray[np.float64], k: int) -> tuple[NDArray[np.intp], float]:
    """Passages that include the best `k`, and a score that they all reach.

    They lie in the `k` columns with the best peaks.
    """
    peaks = np.maximum.reduce(table)
    bar = _bar(peaks, k)
    columns = (peaks >= bar).nonzero()[0]
    rows, places = (table[:, columns] >= bar).nonzero()
    return rows * len(peaks) + columns[places], bar


def _contenders(
    scores: NDArray[np.float64],
    leaders: NDArray[np.intp],
    bar: float,
    terms: Sequence[_Scored],
    k: int,
) -> _Scored:
    """Passages that include the best `k` once these terms are added to `scores`, some repeated.

    Only a passage that has one of the terms can overtake the leaders. `scores` is left as it was.
    """
    passages = np.concatenate([leaders, *(own for own, _ in terms)])
    before = scores.take(passages)
    for own, gains in terms:
        np.add.at(scores, own, gains)
    after = scores.take(passages)
    scores[passages] = before
    kept = (after >= bar).nonzero()[0]
    passages, after = passages.take(kept), after.take(kept)
    kept = (after >= _bar(after, k * (1 + len(terms)))).nonzero()[0]
    return passages.take(kept), after.take(kept)


def _bar(scores: NDArray[np.float64], count: int) -> float:
    """What a match needs to be among the best `count`, or to tie with one of them."""
    if len(scores) <= count:
        return _MATCH
    ordered = scores.copy()
    ordered.partition(-count)
    return max(float(ordered[-count]) * _ROUNDING, _MATCH)


def _divisors(postings: Postings, k1: np.float32, b: np.float32) -> NDArray[np.float32]:
    """By shape. A term scores `weight - weight / divisor`, each step rounded as Lucene does."""
    frequencies, lengths = np.array([postings.frequencies, postings.lengths], np.float32)
    with np.errstate(all="ignore"):  # k1 may be 0
        inverse = 1 / (k1 * ((1 - b) + b * lengths / np.float32(postings.mean_length)))
        return np.where(frequencies > 0, 1 + frequencies * inverse, np.float32(1))


def _as_anserini(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """`(queries, k)`: rounded to 1e-4, with 1e-6 more taken off each successive tie."""
    rounded = (np.floor(scores.astype(np.float64) * 1e4 + 0.5) / 1e4).astype(np.float32)
    ties = np.zeros(len(scores), np.float32)
    for above, column in zip(rounded.T, rounded.T[1:], strict=False):
        ties = (ties + 1) * (above - column <= np.float32(1e-4))
        column -= np.float32(1e-6) * ties
    return rounded
