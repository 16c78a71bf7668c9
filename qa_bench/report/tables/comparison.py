"""A comparison, for people and for programs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qa_bench.evaluation.comparison import Comparison, Side, question_records
from qa_bench.evaluation.entries import is_ceiling
from qa_bench.evaluation.metrics import METRIC_NAMES, SHARES
from qa_bench.evaluation.statistics import ALPHA, count, differences, score_interval
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import format_name, render
from qa_bench.report.table import Cell, Table, Value, make_table, record_table
from qa_bench.report.tables.figures import about_cell, counted, score_cell, score_text
from qa_bench.report.tables.marks import (
    PARTIAL_WINS,
    entry_marks,
    entry_notes,
    exact_notes,
    passage_notes,
)
from qa_bench.settings import setting_text

_MOST_FLIPS = 10
_LONGEST_STEM = 120


def render_comparison(comparison: Comparison, format: str = "table") -> str:
    """What `qa-bench compare` prints. CSV is the row per question, and JSON holds everything."""
    format = format_name(format)
    if format == "json":
        return json_text(comparison_record(comparison))
    if format == "csv":
        return render([record_table(question_records(comparison))], format)
    return render(comparison_tables(comparison), format)


def comparison_record(comparison: Comparison) -> dict[str, Any]:
    test, metric = comparison.test, comparison.metric

    def side(of: Side) -> dict[str, Any]:
        return {
            "label": of.label,
            "runs": [run.name for run in of.entry.runs],
            metric: float(of.values.mean()),
            "ci": list(score_interval(of.values, metric, comparison.clusters)),
            "missing": of.entry.missing,
            "tuned": of.entry.tuned,
            "ceiling": _is_ceiling(of, comparison),
            "caveats": of.entry.caveats,
        }

    return {
        "dataset": comparison.exam.name,
        "split": comparison.exam.split,
        "questions": len(comparison.exam),
        "clusters": count(comparison.clusters),
        "metric": metric,
        "a": side(comparison.a),
        "b": side(comparison.b),
        "differs": {name: {"a": a, "b": b} for name, a, b in _differing(comparison)},
        "delta": test.delta,
        "delta_ci": list(test.interval),
        "p": test.p,
        "wins": test.wins,
        "losses": test.losses,
        "detectable": test.detectable,
        "needed": test.needed,
        "rows": question_records(comparison),
    }


def comparison_tables(comparison: Comparison) -> list[Table]:
    """The test, what differs, and the questions that flipped."""
    names = (", ".join(run.name for run in s.entry.runs) for s in (comparison.a, comparison.b))
    differing = list(_differing(comparison))
    inputs = make_table(
        "What differs",
        ["Input", "A", "B"],
        [("run", *names), *differing],
        [] if differing else ["Their inputs are the same."],
    )
    return [_test(comparison), inputs, *_flips(comparison)]


def _inputs(side: Side) -> dict[str, tuple[object, str | None]]:
    """Each input's content, which decides whether it differs, and its name for people."""
    manifest, inputs = side.entry.manifest, side.entry.manifest.inputs
    seeds = [run.manifest.inputs.seed for run in side.entry.runs]
    return {
        "system": (manifest.system, manifest.system),
        "questions": (manifest.exam_hash, f"{len(side.entry.runs[0].exam):,}"),
        "index": (inputs.index, manifest.index),
        "training set": (inputs.train, manifest.train),
        "language": (inputs.language, inputs.language),
        "seed": (seeds, None if inputs.seed is None else setting_text(seeds)),
        **{
            f"--set {name}": (inputs.settings.get(name, value), setting_text(value))
            for name, value in manifest.settings.items()
        },
        "members": (inputs.members, ", ".join(member[:8] for member in inputs.members) or None),
        "code": (inputs.code, inputs.code[:8] or None),
        **{f"version of {name}": (version, version) for name, version in inputs.versions.items()},
        "scores": (inputs.scores, inputs.scores and inputs.scores[:8]),
    }


def _differing(comparison: Comparison) -> Iterator[tuple[str, str | None, str | None]]:
    a, b = _inputs(comparison.a), _inputs(comparison.b)
    one_system = a["system"] == b["system"]
    changed = {f"--set {n}" for s in (comparison.a, comparison.b) for n in s.entry.manifest.changed}
    for name in {**a, **b}:
        (content, text), (other_content, other) = (s.get(name, (None, None)) for s in (a, b))
        # That two systems have their own code, libraries and default settings goes without saying.
        own = name in ("code", "scores") or not ((name in a and name in b) or name in changed)
        # A system with members knows their index and training set only by name.
        by_name = content is None or other_content is None
        if (text != other if by_name else content != other_content) and (one_system or not own):
            yield name, text, f"{other} (other contents)" if text == other else other


def _flips(comparison: Comparison) -> Iterator[Table]:
    """For each side, the questions that it won, the clearest first."""
    records = sorted(question_records(comparison), key=lambda r: -abs(float(r["difference"] or 0)))
    fields = {"Question": "id", "Key": "answer", "A chose": "a_choice", "B chose": "b_choice"}
    if comparison.a.entry.manifest.stage == "retrieval":
        fields = {"Question": "id", "Gold's ranks in A": "a_gold_ranks", "In B": "b_gold_ranks"}
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        won = [record for record in records if record["winner"] == name.lower()]
        more = f"The first {_MOST_FLIPS} are shown. --output FILE.csv writes every question."
        if won:
            yield make_table(
                f"{name} ({side.label}) did better on {counted(len(won), 'question')}",
                [*fields, "Stem"],
                (
                    [
                        *(record[field] or None for field in fields.values()),
                        _excerpt(str(record["stem"])),
                    ]
                    for record in won[:_MOST_FLIPS]
                ),
                [more] if len(won) > _MOST_FLIPS else [],
            )


def _excerpt(stem: str) -> str:
    """The end of a stem is where it asks."""
    if len(stem) <= _LONGEST_STEM:
        return stem
    return "… " + stem[-_LONGEST_STEM:].split(" ", 1)[-1]


def _test(comparison: Comparison) -> Table:
    metric, test = comparison.metric, comparison.test
    sides = {"A": comparison.a, "B": comparison.b}
    rows: list[list[Cell | Value]] = []
    for (name, side), wins in zip(sides.items(), (test.wins, test.losses), strict=True):
        interval = score_interval(side.values, metric, comparison.clusters)
        score = score_cell(float(side.values.mean()), metric, interval)
        rows.append([f"{name}: {side.label}", replace(score, marks=entry_marks(side.entry)), wins])
    rows.append(["A - B", score_cell(test.delta, metric, test.interval, signed=True), None])
    return make_table(
        f"{comparison.exam.title}: {counted(len(comparison.exam), 'question')}",
        ["System", f"{METRIC_NAMES[metric]} (95% CI)", "Questions won"],
        rows,
        [_verdict(comparison), *_cautions(comparison), *_power(comparison)],
    )


def _cautions(comparison: Comparison) -> Iterator[str]:
    sides = comparison.a, comparison.b
    labelled = [(side.label, side.entry) for side in sides]
    yield from entry_notes(labelled)
    yield from passage_notes(comparison.clusters)
    yield from exact_notes(labelled if comparison.metric == "exact" else [])
    for side in sides:
        if len(side.entry.runs) > 1:
            yield f"{side.label}: mean of {len(side.entry.runs)} seeds."
    if (differences(comparison.a.values, comparison.b.values) % 1).any():
        yield PARTIAL_WINS


def _is_ceiling(side: Side, comparison: Comparison) -> bool:
    return is_ceiling(side.entry.manifest, (s.entry.manifest for s in (comparison.a, comparison.b)))


def _verdict(comparison: Comparison) -> str:
    test = comparison.test
    p = f"p = {test.p:.3g}" if test.p > 1e-300 else "p < 1e-300"
    name, ahead = ("A", comparison.a) if test.delta > 0 else ("B", comparison.b)
    better = (
        f"{name} is {'higher, but is a ceiling' if _is_ceiling(ahead, comparison) else 'better'}"
    )
    verdict = better if test.p <= ALPHA else "They cannot be told apart"
    return f"{verdict}: {p}, by the paired sign-flip test."


def _power(comparison: Comparison) -> Iterator[str]:
    test, metric = comparison.test, comparison.metric
    if test.detectable is None:
        units = "questions" if comparison.clusters is None else "passages"
        yield f"They disagree on too few {units} to show any gap with 80% power."
    else:
        gap = score_text(test.detectable, metric) + " points" * (metric in SHARES)
        yield f"The smallest gap that this pair could show with 80% power is {gap}."
    if test.needed:
        needed = about_cell(test.needed).text
        yield f"A true gap of the size seen needs about {needed} questions for that power."
