"""Hits as arrays of passage numbers. A deep ranking then reads the text of just those shown."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Question
from qa_bench.passage import Passage
from qa_bench.retrieval.retriever import Hit, Ranking

Numbers = NDArray[np.integer]


class NumberedHits(NamedTuple):
    """For each option of some questions in turn. The number -1 marks an empty place."""

    numbers: Numbers
    scores: NDArray[np.float32]
    """`(options, k)`, as `numbers` is, best first."""
    ids: Callable[[Numbers], list[str]]
    passages: Callable[[Numbers], list[Passage]]


def rankings(
    questions: Sequence[Question], hits: NumberedHits, k: int, shown: int
) -> Iterator[Ranking]:
    """Each passage by its best score for any option. Of equals, an earlier option's is first."""
    ends = np.cumsum([0, *(len(question.options) for question in questions)]).tolist()
    ranked, seen = [], []
    for start, end in pairwise(ends):
        numbers, scores = hits.numbers[start:end].ravel(), hits.scores[start:end].ravel()
        order = np.argsort(-scores, kind="stable")
        order = order[numbers[order] >= 0]
        order = order[np.sort(np.unique(numbers[order], return_index=True)[1])[:k]]
        ranked.append((numbers[order], scores[order]))
        found = (numbers[:, None] == numbers[order[:shown]]).any(axis=1)
        seen.append(np.flatnonzero(found) + start * hits.numbers.shape[1])
    ids = iter(hits.ids(np.concatenate([numbers for numbers, _ in ranked])))
    places = np.concatenate(seen)
    by_option: list[list[Hit]] = [[] for _ in range(ends[-1])]
    for row, score, (id_, text, source) in zip(
        (places // max(hits.numbers.shape[1], 1)).tolist(),
        hits.scores.ravel()[places].tolist(),
        hits.passages(hits.numbers.ravel()[places]),
        strict=True,
    ):
        by_option[row].append(Hit(id_, text, score, source))
    for (_, scores), (start, end) in zip(ranked, pairwise(ends), strict=True):
        pairs = [(id_, score) for score, id_ in zip(scores.tolist(), ids, strict=False)]
        yield Ranking(pairs, by_option[start:end])
