"""A run's figures as one JSON object."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from qa_bench.evaluation.failures import by_evidence
from qa_bench.evaluation.metrics import (
    Metric,
    Values,
    chance,
    gives_sets,
    is_scored,
    lead_metric,
    measure,
    scored_exam,
)
from qa_bench.evaluation.retrieval import judged, ranking_measures, recalls
from qa_bench.evaluation.rotation import favoured, unanswered_orders
from qa_bench.evaluation.statistics import clusters, count, score_interval
from qa_bench.flat import flat
from qa_bench.run import UNANSWERED, Manifest, Rotation, Run
from qa_bench.runs.folder import PREDICTIONS, QRELS, RUN, trec_word
from qa_bench.runs.recipes import Tokens, cost, tokens


def summarise(run: Run) -> dict[str, Any]:
    """What `evaluate --json` prints. A figure that needs a key, or a ranking, is null without one.

    `ci` and `chance` belong to `metric`: accuracy, exact where answers are sets, or MAP where the
    task is to rank the options. A retrieval has no figures of answers, and its `map`, `mrr` and
    `ci` are of passages.
    """
    manifest, outcomes = run.manifest, measure(run)
    answers, scored = manifest.stage == "answers", is_scored(run)
    keyed, ranked = answers and scored, scored and manifest.ranked
    metric, units = lead_metric([run]), clusters(scored_exam(run).questions)
    used = tokens(manifest)

    def mean(values: Values, known: bool = keyed) -> float | None:
        return float(values.mean()) if known else None

    def file(name: str, written: bool = True) -> str | None:
        return str((run.path / name).resolve()) if run.path and written else None

    return {
        "name": run.name,
        "label": manifest.label,
        "system": manifest.system,
        "stage": manifest.stage,
        "dataset": manifest.dataset,
        "split": manifest.split,
        "questions": len(run.exam),
        "clusters": count(units),
        "missing": sum(question.id not in run.scores for question in run.exam.questions),
        "unanswered": manifest.counts.get(UNANSWERED, 0),
        "metric": metric,
        "accuracy": mean(outcomes.accuracy),
        "exact": mean(outcomes.exact, keyed and gives_sets(run)),
        "ci": list(score_interval(outcomes.of(metric), metric, units)) if scored else None,
        "chance": mean(chance(run).of(metric)) if keyed else None,
        "ties": mean(outcomes.tied, answers),
        "accuracy_worst": mean(outcomes.worst),
        "accuracy_best": mean(outcomes.best),
        "mrr": mean(outcomes.mrr, ranked),
        "map": mean(outcomes.map, ranked),
        "trec": _trec_figures(run),
        "retrieval": _retrieval(run),
        "rotation": manifest.rotation and rotation_record(manifest.rotation, [manifest]),
        "tokens": used._asdict() if used else dict.fromkeys(Tokens._fields),
        "cost": cost(manifest),
        "seconds": manifest.seconds.model_dump(),
        "settings": manifest.settings,
        "index": manifest.index,
        "train": manifest.train,
        "seed": manifest.inputs.seed,
        "tuned": run.tuned,
        "ceiling": manifest.ceiling,
        "used_key": manifest.used_key,
        "counts": manifest.counts,
        "caveats": manifest.caveats,
        "identity": manifest.identity,
        "exam_hash": manifest.exam_hash,
        "run": file(RUN),
        "qrels": file(QRELS, scored),
        "predictions": file(PREDICTIONS, answers),
    }


def _retrieval(run: Run) -> dict[str, Any]:
    """A retrieval's measures, or a system's recall and its score by how much evidence it read."""
    gold = run.manifest.gold
    figures: dict[str, Any] = {
        "judged": len(judged(run)),
        "evidence": gold and gold.model_dump(exclude={"hash"}),
    }
    figures["approximate_recall"] = run.manifest.approximate_recall
    if run.manifest.stage == "retrieval":
        measures = ranking_measures(run).items()
        return figures | {name: fmean(own.values()) if own else None for name, own in measures}
    read = recalls(run)
    parts = read_record([run], list(read), lead_metric([run])) if read and run.exam.key else None
    return figures | {"recall": fmean(read.values()) if read else None, "read": parts}


def read_record(runs: Sequence[Run], ids: Sequence[str], metric: Metric) -> dict[str, Any]:
    parts = by_evidence(runs, ids, metric).items()
    return {amount: {"questions": round(p.questions), metric: p.score} for amount, p in parts}


def rotation_record(rotation: Rotation, seeds: Sequence[Manifest]) -> dict[str, Any]:
    more = {"favoured": favoured(rotation), "unanswered": max(map(unanswered_orders, seeds))}
    return rotation.model_dump(exclude={"counts"}) | more


def _trec_figures(run: Run) -> dict[str, float | None]:
    """P@1, MRR and MAP as `trec_eval -c` gives them for the run's two TREC files."""
    figures: dict[str, float | None] = dict.fromkeys(("P@1", "MRR", "MAP"))
    if not run.exam.key or run.manifest.stage == "retrieval":
        return figures
    from ir_measures import AP, RR, P, pytrec_eval

    qrels, scores, counts = {}, {}, []
    for number, (rows, times) in enumerate(_rankings(run)):
        qrels[str(number)] = {label: right for label, right, _ in rows}
        scores[str(number)] = {label: float(rank) for label, _, rank in rows}
        counts.append(times)
    measures = {P @ 1: "P@1"} | ({RR: "MRR", AP: "MAP"} if run.manifest.ranked else {})
    totals = dict.fromkeys(measures.values(), 0.0)
    # Other providers break ties the other way.
    for found in pytrec_eval.iter_calc(list(measures), qrels, scores) if counts else ():
        totals[measures[found.measure]] += counts[int(found.query_id)] * found.value
    return figures | {name: total / len(run.exam) for name, total in totals.items()}


def _rankings(run: Run) -> Iterator[tuple[list[tuple[str, int, int]], int]]:
    """Each way in which scored questions came out, and how many did: there are few such ways.

    An option is its label as the files spell it, which breaks ties, whether it is right, and a
    number that is in the order of its score.
    """
    options = flat(run.exam)
    scores, scored = options.scores(run.scores)
    order = np.lexsort((scores, options.question))
    rises = np.cumsum(scores[order] != np.roll(scores[order], 1))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = rises - rises[options.firsts][options.question]
    labels = list(dict.fromkeys(options.labels))
    numbers = list(map(dict(zip(labels, range(len(labels)), strict=True)).get, options.labels))
    table = np.array([numbers, options.right, ranks], np.int32).T
    packed, width = table.tobytes(), 3 * table.itemsize
    spans = (width * options.firsts[scored]).tolist(), (width * options.sizes[scored]).tolist()
    ways = Counter(packed[start : start + size] for start, size in zip(*spans, strict=True))
    for way, times in ways.items():
        rows = np.frombuffer(way, np.int32).reshape(-1, 3).tolist()
        yield [(trec_word(labels[number]), right, rank) for number, right, rank in rows], times
