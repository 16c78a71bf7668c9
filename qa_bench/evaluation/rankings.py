"""Passages against gold evidence: a retrieval's ranking, and what a system read.

A question is judged if it has any gold. Gold that the corpus lacks is a miss like any other.
"""

from collections.abc import Callable, Mapping, Sequence
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.evaluation.statistics import Values
from qa_bench.files.trec_files import trec_word
from qa_bench.run import Run

if TYPE_CHECKING:
    from ir_measures import Measure


CAUSES = {
    "all": "misread, with all of the evidence",
    "some": "with some of the evidence not retrieved",
    "none": "with the evidence not retrieved",
    "lacking": "with evidence that the corpus lacks",
    "unjudged": "with no gold evidence, or no passages, to judge by",
}
"""Why an answer is wrong, as far as is known."""


def parse_measure(name: str) -> "Measure | None":
    """As ir_measures understands the name; None if it knows no such measure."""
    import ir_measures

    try:
        measure = ir_measures.parse_measure(name)
        measure.validate_params()
    except (NameError, ValueError):
        return None
    except (AssertionError, KeyError, TypeError) as error:
        raise QABenchError(
            f'The measure "{name}" has a missing or wrong parameter: {error}. Write it as '
            "ir_measures does, as in P@10 or AP(rel=2)@100."
        ) from None
    if measure.params.get("cutoff", 1) < 1 or measure.params.get("rel", 1) < 1:
        raise QABenchError(f'In the measure "{name}", a cutoff or a grade must be 1 or more.')
    if not ir_measures.DefaultPipeline.supports(measure):
        raise QABenchError(
            f'ir_measures needs another package for "{name}". Its list of providers says which.'
        )
    return measure


def ir_values(run: Run, names: Sequence[str]) -> dict[str, Values]:
    """As `trec_eval -c` gives them: a judged question that retrieved nothing is 0."""
    import ir_measures

    measures = {ir_measures.parse_measure(name): name for name in names}
    # A number serves for a question, and some providers take nothing else.
    judged = {str(n): q.id for n, q in enumerate(run.exam.questions) if run.qrels.get(q.id)}
    qrels = {n: _spelt(dict(run.qrels[id_])) for n, id_ in judged.items()}
    ranked = {n: _spelt(dict(hits)) for n, id_ in judged.items() if (hits := run.rankings.get(id_))}
    # By name where it serves, since other providers break ties the other way.
    usual = all(map(ir_measures.pytrec_eval.supports, measures))
    provider = ir_measures.pytrec_eval if usual else ir_measures.DefaultPipeline
    values = {name: _by_question(run, lambda _: 0) for name in names}
    for found in provider.iter_calc(list(measures), qrels, ranked) if ranked else ():
        values[measures[found.measure]][int(found.query_id)] = found.value
    return values


def _spelt(by_id: dict[str, float]) -> Mapping[str, float]:
    """Ties are broken by a passage's id as the run's files spell it, which is mostly as it is."""
    joined = "".join(by_id)
    return by_id if trec_word(joined) == joined else {trec_word(k): v for k, v in by_id.items()}


def _by_question(run: Run, value: Callable[[str], float]) -> Values:
    return np.array(
        [value(q.id) if run.qrels.get(q.id) else nan for q in run.exam.questions], float
    )


def unjudged_share(run: Run, depth: int) -> Values:
    """Of each question's top passages, the share that has no judgment."""

    def share(id_: str) -> float:
        top = run.rankings.get(id_, ())[:depth]
        return sum(passage not in run.qrels[id_] for passage, _ in top) / max(len(top), 1)

    return _by_question(run, share)


def recalls(run: Run) -> Values:
    """The share of each question's relevant gold that the system read."""

    def share(id_: str) -> float:
        ranks = gold_ranks(run, id_)
        return 1 - ranks.count(0) / len(ranks) if ranks else nan

    return _by_question(run, share)


def text_recalls(run: Run, depth: int) -> Values:
    """The share of each question's gold text within the first `depth` words retrieved."""

    def share(id_: str) -> float:
        if id_ not in run.stretches:
            return nan
        parts = (
            (depth - start, max(end - start, 1), size) for start, end, size in run.stretches[id_]
        )
        return sum(size * min(max(room / length, 0), 1) for room, length, size in parts)

    return _by_question(run, share)


def relevant(run: Run, id_: str) -> list[str]:
    return [passage for passage, grade in run.qrels.get(id_, {}).items() if grade > 0]


def gold_ranks(run: Run, id_: str) -> list[int]:
    """Where each relevant passage stood, from 1. Those that were missed are 0, and last."""
    if id_ not in run.rankings:  # nothing is known of what it read
        return []
    gold = set(relevant(run, id_))
    ranks = [n for n, (passage, _) in enumerate(run.rankings[id_], 1) if passage in gold]
    return ranks + [0] * (len(gold) - len(ranks))


def cause(run: Run, id_: str) -> str:
    if not (ranks := gold_ranks(run, id_)) or run.lacking.get(id_):
        return "lacking" if ranks else "unjudged"
    return "all" if all(ranks) else "some" if any(ranks) else "none"


def cut_at(run: Run) -> int | None:
    """The depth of its longest rankings, if any of them ends before gold that the corpus holds.

    The setting `hits` cannot say: a file or a stored retrieval may have held fewer.
    """
    depth = max(map(len, run.rankings.values()), default=0)
    longest = (id_ for id_, ranking in run.rankings.items() if len(ranking) == depth)
    cut = any(gold_ranks(run, id_).count(0) > len(run.lacking.get(id_, ())) for id_ in longest)
    return depth if cut else None


def gold_text(run: Run, id_: str) -> str | None:
    """How much of a question's gold evidence was read, and how far down the rest was."""
    if not (ranks := gold_ranks(run, id_)):
        return None
    deeper = run.deeper.get(id_, {})
    below = sorted(deeper[each] for each in relevant(run, id_) if each in deeper)
    lacking = len(run.lacking.get(id_, ()))
    elsewhere = ranks.count(0) - lacking - len(below)
    parts = {
        f"read {len(ranks) - ranks.count(0)} of {len(ranks)}": True,
        f"unread at rank {', '.join(map(str, below))}": below,
        f"{elsewhere} not retrieved": elsewhere > 0,
        f"{lacking} not in the corpus": lacking,
    }
    return "; ".join(text for text, holds in parts.items() if holds)


def gold_records(run: Run, id_: str) -> list[dict[str, Any]]:
    """Each relevant piece of a question's gold, and the rank at which it stood."""
    read = {passage: rank for rank, (passage, _) in enumerate(run.rankings.get(id_, ()), 1)}
    ranks, lacking = {**run.deeper.get(id_, {}), **read}, {g.id for g in run.lacking.get(id_, ())}
    texts = {name: p.text for p in reversed(run.gold.get(id_, ())) for name in (p.doc, p.id)}
    texts = {piece.id: piece.text for piece in run.exam.gold.get(id_, ())} | texts
    return [
        {"id": each, "text": texts.get(each, ""), "grade": run.qrels[id_][each]}
        | {"rank": ranks.get(each), "read": each in read, "held": each not in lacking}
        for each in (relevant(run, id_) if id_ in run.rankings else ())
    ]
