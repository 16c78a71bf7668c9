"""Per-question metrics, each the expected value over the orders of tied options."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import comb
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.retrieval import judged, ranking_measures
from qa_bench.exam import Exam, Question
from qa_bench.flat import Flat, flat
from qa_bench.run import Run

Values = NDArray[np.float64]
"""A number from 0 to 1 per question, `(questions,)`."""

Metric = Literal["accuracy", "exact", "map"]
"""What systems can be ranked by. `lead_metric` picks one, and `Outcomes.of` gives its values."""
METRIC_NAMES: dict[Metric, str] = {"accuracy": "Accuracy", "exact": "Exact", "map": "MAP"}
SHARES: frozenset[Metric] = frozenset({"accuracy", "exact"})
"""Those that count right answers, and are shown in percent."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How a run did on each question. A question that the run lacks is 0 in every array."""

    accuracy: Values
    mrr: Values
    map: Values
    worst: Values
    """Accuracy if every tie is broken against the system."""
    best: Values
    tied: Values
    """1 where several options share the top score, and are not a set of answers."""
    exact: Values
    """Whether the answer is just the right set. A run that gives no sets answers one option."""

    def of(self, metric: Metric) -> Values:
        values: Values = getattr(self, metric)
        return values


def measure(run: Run, ids: Sequence[str] | None = None) -> Outcomes:
    """The outcomes for these questions, by default those of `scored_exam` in its order.

    Without a key no option is right, so only `tied` means anything. A retrieval has only `mrr` and
    `map`, which are of its passages.
    """
    if run.manifest.stage == "retrieval":
        found, ids = ranking_measures(run), judged(run) if ids is None else ids
        mrr, map_ = (np.array([found[name][id_] for id_ in ids]) for name in ("MRR", "MAP"))
        return replace(Outcomes(*np.zeros((7, len(ids)))), mrr=mrr, map=map_)
    options = flat(run.exam)
    scores, scored = options.scores(run.scores)
    table = np.array(_expected(scores, options, gives_sets(run))) * scored
    if ids is not None and list(ids) != options.ids:
        table = table[:, [options.places[id_] for id_ in ids]]
    return Outcomes(*table)


def is_scored(run: Run) -> bool:
    """Whether there is anything to score it by: a key or, for a retrieval, gold passages."""
    return bool(run.gold if run.manifest.stage == "retrieval" else run.exam.key)


def scored_exam(run: Run) -> Exam:
    """Its exam or, for a retrieval, the judged questions."""
    return run.exam.subset(run.gold) if run.manifest.stage == "retrieval" else run.exam


def chance(run: Run) -> Outcomes:
    """What guessing is expected to score on the run's exam: every option tied.

    For `exact`, the guess is of as many options as are right.
    """
    options = flat(run.exam)
    level = _expected(np.zeros(len(options.right), np.float32), options, gives_sets(run))
    keys = np.add.reduceat(options.right, options.firsts, dtype=int)
    shapes = zip(options.sizes.tolist(), keys.tolist(), strict=True)
    exact = np.array([bool(right) / comb(size, right) for size, right in shapes])
    return replace(Outcomes(*level), exact=exact)


def gives_sets(run: Run) -> bool:
    """Whether its top options are one answer. Bare answers are, if a key has several options."""
    keys = (run.exam.key or {}).values()
    return run.manifest.sets or (not run.manifest.ranked and any(len(key) > 1 for key in keys))


def lead_metric(runs: Iterable[Run]) -> Metric:
    """The metric by which these runs of one exam are ranked."""
    sets = {run: gives_sets(run) for run in runs}
    if any(run.manifest.stage == "retrieval" for run in sets):
        return "map"
    if any(
        run.manifest.ranked and not sets[run] and run.exam.answering == "ranking" for run in sets
    ):
        return "map"
    return "exact" if any(sets.values()) else "accuracy"


def has_metric(run: Run, metric: str) -> bool:
    """Bare answers put no options in order."""
    return run.manifest.ranked or metric in SHARES


def chosen(run: Run, question: Question) -> tuple[str, ...]:
    """The labels that share the top score; none if the run lacks the question."""
    if question.id not in run.scores:
        return ()
    scores = run.scores[question.id].tolist()
    top = max(scores)
    return tuple(o.label for o, score in zip(question.options, scores, strict=True) if score == top)


def _expected(scores: NDArray[np.float32], options: Flat, sets: bool) -> list[Values]:
    """`Outcomes`' arrays, from the scores of all options end to end."""
    sizes, question, first = options.sizes, options.question, options.firsts
    order = np.lexsort((-scores, question))
    scores, right = scores[order], options.right[order].astype(np.int64)
    above = np.arange(len(scores)) - first[question]
    right_above = np.cumsum(right) - right
    right_above -= right_above[first][question]

    # A tie is a stretch of equal scores, perhaps of one option. These arrays are `(ties,)`.
    opens = (above == 0) | (scores != np.roll(scores, 1))
    start, tie = np.flatnonzero(opens), np.cumsum(opens) - 1
    size, hits = np.bincount(tie), np.add.reduceat(right, start)

    # A place in a tie holds a right option with probability hits / size. If it does, each earlier
    # place in that tie holds another with probability (hits - 1) / (size - 1).
    earlier = (above - above[start][tie]) * ((hits - 1) / np.maximum(size - 1, 1))[tie]
    precision = (hits / size)[tie] * (right_above[start][tie] + earlier + 1) / (above + 1)
    average = np.add.reduceat(precision, first) / np.maximum(np.add.reduceat(right, first), 1)

    found = (hits > 0) & (right_above[start] == 0)
    reciprocal = np.zeros(len(sizes))
    reciprocal[question[start[found]]] = list(
        map(_reciprocal_rank, *(part[found].tolist() for part in (above[start], size, hits)))
    )
    size, hits, keys = size[tie[first]], hits[tie[first]], np.add.reduceat(right, first)
    return [
        hits / size,
        reciprocal,
        average,
        1.0 * (hits == size),
        1.0 * (hits > 0),
        1.0 * (size > 1) * (not sets),
        1.0 * (hits == size) * (hits == keys) if sets else hits / size * (keys == 1),
    ]


@lru_cache(maxsize=4096)
def _reciprocal_rank(above: int, size: int, hits: int) -> float:
    """Expected over the orders of the first tie that holds right options, `hits` of its `size`."""
    orders = comb(size, hits)
    return sum(
        comb(size - place, hits - 1) / orders / (above + place)
        for place in range(1, size - hits + 2)
    )
