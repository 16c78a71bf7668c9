"""Two systems on one exam, question by question."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.evaluation.entries import Entry, gather
from qa_bench.evaluation.labels import called, choices_text, fitting, label_entries
from qa_bench.evaluation.metrics import (
    Metric,
    Values,
    chosen,
    gives_sets,
    has_metric,
    is_scored,
    lead_metric,
)
from qa_bench.evaluation.retrieval import gold_ranks, recalls
from qa_bench.evaluation.selection import Filters, RunGroup, load_runs, run_groups
from qa_bench.evaluation.statistics import Clusters, Paired, differences, paired
from qa_bench.exam import Exam, Question
from qa_bench.progress import log
from qa_bench.run import UNANSWERED, Run
from qa_bench.runs.store import stored_manifests
from qa_bench.runs.workspace import Workspace

_EXCHANGE = (UNANSWERED, "prompt", "reply", "reasoning", "finish_reason", "usage", "model")


@dataclass(frozen=True, eq=False)
class Side:
    label: str
    entry: Entry
    values: Values
    """The mean over seeds for each question, in the order of the comparison's exam."""


@dataclass(frozen=True, eq=False)
class Comparison:
    exam: Exam
    metric: Metric
    a: Side
    b: Side
    test: Paired
    """A less B."""
    clusters: Clusters


def load_sides(workspace: Workspace, asked: Sequence[str], filters: Filters) -> list[list[Run]]:
    """`lucene` names a system and a retriever. It is the system, unless the other side is none."""
    sides = [load_side(workspace, each, filters) for each in asked]
    stages = set.intersection(*({run.manifest.stage for run in side} for side in sides))
    return [[r for r in side if not stages or r.manifest.stage == min(stages)] for side in sides]


def load_side(workspace: Workspace, asked: str, filters: Filters) -> list[Run]:
    """The runs that a selector picks or, on each exam, those of the row with that label."""
    stored = {unquote(folder.name): manifest for folder, manifest in stored_manifests(workspace)}
    labelled = [name for name, manifest in stored.items() if manifest.label == asked]
    if labelled and asked not in stored:
        return load_runs(workspace, labelled, filters)
    systems = [s for s in map(called, stored.values()) if f"{asked} ".startswith(f"{s} ")]
    if asked in stored or not systems:
        return load_runs(workspace, [asked], filters)
    names = [name for name, m in stored.items() if called(m) == max(systems, key=len)]
    runs = load_runs(workspace, names, filters)
    exams = [
        gather(run_group.runs, run_group.ids)
        for run_group in run_groups([run for run in runs if is_scored(run)])
    ]
    rows = [entry for entries in exams for entry in fitting(asked, entries)]
    picked = [run for entry in rows for run in entry.runs + entry.copies]
    if exams and not picked:
        raise QABenchError(f'There is no row "{asked}". Name one of: {choices_text(exams[0])}.')
    return picked or runs


def compare(a: Run | Sequence[Run], b: Run | Sequence[Run], *, common: bool = False) -> Comparison:
    """Compare two runs, or two systems' runs, whose seeds are then averaged.

    If they meet on several exams of which one is dev, they are compared on that.
    """
    sides = [[side] if isinstance(side, Run) else list(side) for side in (a, b)]
    run_group = _shared_exam(sides, common)
    first, second = (_entry(side, run_group) for side in sides)
    runs = first.runs + second.runs
    metric = lead_metric(runs)
    if lacking := [run for run in runs if not has_metric(run, metric)]:
        metric = lead_metric(lacking)
    labels = label_entries([[first, second]])
    one, other = (
        Side(f"{labels[e].text} {labels[e].unsaid}".rstrip(), e, e.outcomes.of(metric))
        for e in (first, second)
    )
    test = paired(one.values, other.values, run_group.clusters)
    return Comparison(run_group.exam, metric, one, other, test, run_group.clusters)


def question_records(comparison: Comparison) -> list[dict[str, str | int | float | bool | None]]:
    """A flat record per question. `winner` is "a", "b" or "neither"; metadata comes last."""
    exam, a, b = comparison.exam, comparison.a, comparison.b
    fields = dict.fromkeys(field for known in exam.metadata.values() for field in known)
    gaps = differences(a.values, b.values).tolist()
    details = {side: _details(side.entry) for side in (a, b)}
    records = []
    for place, question in enumerate(exam.questions):
        right, gap = exam.right(question), gaps[place]
        record: dict[str, str | int | float | bool | None] = {
            "id": question.id,
            "stem": question.stem,
            "answer": " ".join(option.label for option in right),
            "answer_text": " | ".join(option.text for option in right),
            "winner": "a" if gap > 0 else "b" if gap < 0 else "neither",
            "difference": gap + 0.0,
        }
        for name, side in (("a", a), ("b", b)):
            record[f"{name}_score"] = float(side.values[place])
            record |= {f"{name}_{key}": value for key, value in details[side](question).items()}
        for field in fields:
            column = f"metadata.{field}" if field in record else field
            record[column] = exam.metadata.get(question.id, {}).get(field)
        records.append(record)
    return records


def _details(entry: Entry) -> Callable[[Question], dict[str, Any]]:
    """What a side did with a question. Its ranks, prompt and reply are those of its first seed."""
    run = entry.runs[0]
    if run.manifest.stage == "retrieval":
        return lambda q: {"gold_ranks": " ".join(str(r or "-") for r in gold_ranks(run, q.id))}
    choices, read = _choices(entry), list(map(recalls, entry.runs))
    kept = [key for key in _EXCHANGE if any(key in own for own in run.evidence.values())]

    def details(question: Question) -> dict[str, Any]:
        found = _choice_text(choices[question.id], question, " " if sets else "=")
        record: dict[str, Any] = dict(zip(("choice", "choice_text"), found, strict=True))
        if read[0]:
            shares = [own[question.id] for own in read if question.id in own]
            record["recall"] = fmean(shares) if shares else None
        evidence = run.evidence.get(question.id, {})
        return record | {key: _as_text(evidence.get(key)) for key in kept}

    sets = gives_sets(run)
    return details


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _choices(entry: Entry) -> dict[str, list[tuple[str, ...]]]:
    """By question id, each seed's top labels. Runs may hold the options in different orders."""
    choices = defaultdict(list)
    for run in entry.runs:
        for question in run.exam.questions:
            choices[question.id].append(tuple(sorted(chosen(run, question))))
    return choices


def _choice_text(picks: list[tuple[str, ...]], question: Question, joint: str) -> tuple[str, str]:
    """The labels, with `joint` within one seed's and "," between seeds, and the options' texts."""
    picked = {label for pick in picks for label in pick}
    labels = ", ".join(joint.join(pick) for pick in (picks if len(set(picks)) > 1 else picks[:1]))
    return labels, " | ".join(o.text for o in question.options if o.label in picked)


def _shared_exam(sides: list[list[Run]], common: bool) -> RunGroup:
    """The exam that both sides sat."""
    for side in sides:
        if not any(map(is_scored, side)) and side[0].manifest.stage == "retrieval":
            raise QABenchError(
                f"{side[0].name} has no gold evidence to be measured by. Repeat it with --evidence."
            )
        if not any(map(is_scored, side)):
            raise QABenchError(
                f"{side[0].name} has no key, so it has no score to compare. Give it one with "
                f"`qa-bench evaluate {side[0].name} --key FILE`."
            )
    if not set.intersection(*({run.manifest.stage for run in side} for side in sides)):
        raise QABenchError("One side ranks passages and the other answers. Name two of a kind.")
    keyed = [run for side in sides for run in side if is_scored(run)]
    shared = [
        run_group
        for run_group in run_groups(keyed, common=common)
        if all(any(run in run_group.runs for run in side) for side in sides)
    ]
    if not shared:
        first, second = (" and ".join(dict.fromkeys(map(_exam_text, side))) for side in sides)
        fix = "They share too few to compare." if common else "--common uses those they share."
        truth = "key" if keyed[0].manifest.stage == "answers" else "gold passages"
        raise QABenchError(
            f"The runs are not on the same questions and {truth}: A is on {first}, and B on "
            f"{second}. {fix}"
        )
    if len(shared) == 1:
        return shared[0]
    dev = [run_group for run_group in shared if run_group.exam.split == "dev"]
    exams = ", ".join(_exam_text(run_group.runs[0]) for run_group in shared)
    if len(dev) != 1:
        raise QABenchError(
            f"Both have runs on {exams}. Choose with --dataset and --split, or name two runs."
        )
    log.info("Both have runs on %s. Comparing on dev; --split chooses another.", exams)
    return dev[0]


def _exam_text(run: Run) -> str:
    return f"{run.exam.title} (n={len(run.exam):,})"


def _entry(side: list[Run], run_group: RunGroup) -> Entry:
    entries = gather([run for run in side if run in run_group.runs], run_group.ids)
    if len(entries) > 1:
        raise QABenchError(
            f"These runs differ by more than their seed. Name one of: {choices_text(entries)}."
        )
    return entries[0]
