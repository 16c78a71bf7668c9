"""Whether an answer was lost in retrieval or in reading, by how much of its evidence was read."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from qa_bench.evaluation.metrics import Metric, gives_sets, measure
from qa_bench.evaluation.retrieval import recalls
from qa_bench.run import Run

Amount = Literal["all", "some", "none"]
Kind = Literal["right", "unjudged"] | Amount
AMOUNTS: tuple[Amount, ...] = ("all", "some", "none")
KIND_NAMES: dict[Kind, str] = {
    "all": "Lost in reading: all of the evidence was read",
    "some": "Lost in either: some of the evidence was read",
    "none": "Lost in retrieval: none of the evidence was read",
    "unjudged": "Wrong, with no gold evidence to judge by",
}


class Share(NamedTuple):
    questions: float
    """The mean over seeds."""
    score: float | None


def outcome_kinds(run: Run) -> dict[str, Kind]:
    """By question id, for a run that has a key. A tie with a wrong option is not right."""
    outcomes, amounts = measure(run), _amounts(run)
    right = outcomes.exact if gives_sets(run) else outcomes.worst
    return {
        question.id: "right" if value == 1 else amounts.get(question.id, "unjudged")
        for question, value in zip(run.exam.questions, right, strict=True)
    }


def by_evidence(runs: Sequence[Run], ids: Sequence[str], metric: Metric) -> dict[Amount, Share]:
    """The score of one system's seeds where all, some and none of the evidence was read."""
    values: dict[Amount, list[float]] = {amount: [] for amount in AMOUNTS}
    for run in runs:
        amounts = _amounts(run)
        for id_, value in zip(ids, measure(run, ids).of(metric).tolist(), strict=True):
            if id_ in amounts:
                values[amounts[id_]].append(value)
    return {a: Share(len(v) / len(runs), fmean(v) if v else None) for a, v in values.items()}


def _amounts(run: Run) -> dict[str, Amount]:
    return {id_: "all" if r == 1 else "some" if r else "none" for id_, r in recalls(run).items()}
