"""Option scores against the key. Each figure is expected over the orders of tied options."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.statistics import Values
from qa_bench.exam import Exam, Question
from qa_bench.files.trec_files import trec_word
from qa_bench.run import Flat, Run, flat, gives_sets


def chosen(run: Run, question: Question) -> tuple[str, ...]:
    """The labels that share the top score; none if there is no answer."""
    if question.id not in run.scores:
        return ()
    scores = run.scores[question.id].tolist()
    top = max(scores)
    return tuple(o.label for o, score in zip(question.options, scores, strict=True) if score == top)


def key_texts(exam: Exam, question: Question) -> Sequence[str]:
    """A question's references, or the texts of its right options."""
    return exam.references.get(question.id) or [option.text for option in exam.right(question)]


def picks(run: Run, exam: Exam) -> Values:
    """Each of this exam's options, end to end: its share of the run's choice."""
    own = flat(run.exam)
    scores, scored = own.scores(run.scores)
    top = (scores == np.maximum.reduceat(scores, own.firsts)[own.question]) & scored[own.question]
    shares: Values = top / np.maximum(np.add.reduceat(top, own.firsts, dtype=int), 1)[own.question]
    if run.exam.questions is exam.questions:
        return shares
    asked = {question.id: question.labels for question in run.exam.questions}
    options = ((question.id, label) for question in exam.questions for label in question.labels)
    return shares[[own.firsts[own.places[id_]] + asked[id_].index(x) for id_, x in options]]


def outcomes(run: Run) -> dict[str, Values]:
    """By the names of the measures. A question with no answer is 0 in each."""
    options = flat(run.exam)
    scores, scored = options.scores(run.scores)
    found = _expected(scores, options, gives_sets(run))
    return {name: values * scored for name, values in found.items()}


def guesses(exam: Exam) -> dict[str, Values]:
    """The outcomes with every option tied. For `exact`, the guess is of as many as are right."""
    options = flat(exam)
    keys = np.add.reduceat(options.right, options.firsts, dtype=int)
    shapes = zip(options.sizes.tolist(), keys.tolist(), strict=True)
    exact = np.array([bool(right) / comb(size, right) for size, right in shapes])
    return _expected(np.zeros(len(options.right), np.float32), options, False) | {"exact": exact}


def _expected(scores: NDArray[np.float32], options: Flat, sets: bool) -> dict[str, Values]:
    """From the scores of all options end to end."""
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
    keys = np.add.reduceat(right, first)

    found = (hits > 0) & (right_above[start] == 0)
    reciprocal = np.zeros(len(sizes))
    reciprocal[question[start[found]]] = list(
        map(_reciprocal_rank, *(part[found].tolist() for part in (above[start], size, hits)))
    )
    size, hits = size[tie[first]], hits[tie[first]]
    return {
        "accuracy": hits / size,
        "exact": 1.0 * (hits == size) * (hits == keys) if sets else hits / size * (keys == 1),
        "map": np.add.reduceat(precision, first) / np.maximum(keys, 1),
        "mrr": reciprocal,
        "ties": 1.0 * (size > 1) * (not sets),
        "accuracy_worst": 1.0 * (hits == size),
        "accuracy_best": 1.0 * (hits > 0),
    }


@lru_cache(maxsize=4096)
def _reciprocal_rank(above: int, size: int, hits: int) -> float:
    """Expected over the orders of the first tie that holds right options, `hits` of its `size`."""
    orders = comb(size, hits)
    return sum(
        comb(size - place, hits - 1) / orders / (above + place)
        for place in range(1, size - hits + 2)
    )


def trec_outcomes(run: Run) -> dict[str, Values]:
    """P@1, MRR and MAP as `trec_eval -c` gives them for the run's files: labels break ties."""
    from ir_measures import AP, RR, P, pytrec_eval

    options = flat(run.exam)
    scores, scored = options.scores(run.scores)
    order = np.lexsort((scores, options.question))
    rises = np.cumsum(scores[order] != np.roll(scores[order], 1))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = rises - rises[options.firsts][options.question]
    # Questions come out in few ways, so each way is judged once.
    ways = defaultdict(list)
    rows = list(zip(options.labels, options.right.tolist(), ranks.tolist(), strict=True))
    starts = [*options.firsts.tolist(), len(rows)]
    for place in np.flatnonzero(scored).tolist():
        ways[tuple(rows[starts[place] : starts[place + 1]])].append(place)
    qrels, ranked, places = {}, {}, list(ways.values())
    for number, way in enumerate(ways):
        qrels[str(number)] = {trec_word(label): int(right) for label, right, _ in way}
        ranked[str(number)] = {trec_word(label): float(rank) for label, _, rank in way}
    names = {P @ 1: "P@1", RR: "MRR", AP: "MAP"}
    values = {name: np.zeros(len(scored)) for name in names.values()}
    for found in pytrec_eval.iter_calc(list(names), qrels, ranked) if ways else ():
        values[names[found.measure]][places[int(found.query_id)]] = found.value
    return values
