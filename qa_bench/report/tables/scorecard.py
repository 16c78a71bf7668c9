"""One run's figures, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from qa_bench.evaluation.entries import lacking
from qa_bench.evaluation.metrics import METRIC_NAMES, SHARES, Metric
from qa_bench.evaluation.retrieval import MEASURES
from qa_bench.evaluation.statistics import Interval
from qa_bench.evaluation.summary import summarise
from qa_bench.report.table import one_line
from qa_bench.report.tables.evidence import NO_EVIDENCE, held_text
from qa_bench.report.tables.figures import (
    cost_cell,
    counted,
    fixed,
    percent,
    score_text,
    time_cell,
)
from qa_bench.run import UNANSWERED, Run
from qa_bench.runs.folder import PREDICTIONS
from qa_bench.runs.recipes import TOKEN_COUNTS
from qa_bench.settings import setting_text

_Figures = Mapping[str, Any]
_Lines = Iterator[tuple[str, str]]


def scorecard(run: Run) -> str:
    """A heading, then a line for each figure and for whatever must stand beside it."""
    figures, manifest = summarise(run), run.manifest
    answers = manifest.stage == "answers"
    lines = _answers(run, figures) if answers else list(_ranking(run, figures))
    lines += [*_evidence(run, figures), *_rotation(figures), *_cautions(run), *_usage(figures)]
    if inputs := _inputs(run):
        lines.append(("With", inputs))
    if fit_and_score := manifest.seconds.fit + manifest.seconds.score:
        fit = time_cell(manifest.seconds.fit).text
        lines.append(("Time", f"{time_cell(fit_and_score).text}  (fitting {fit})"))
    lines.append(("Run", str(run.path or run.name) + "  (reused)" * run.cached))
    if answers and run.path and not run.exam.key:
        lines.append(("Answers", str(run.path / PREDICTIONS)))
    system = manifest.system if answers else f"{manifest.settings['retriever']} retrieval"
    name = f"{manifest.label} ({system})" if manifest.label else system
    heading = f"{name} on {run.exam.title}: {counted(len(run.exam), 'question')}"
    return "".join(
        one_line(line) + "\n"
        for line in [heading, *(f"  {name:<11}{text}" for name, text in lines)]
    )


def _score(value: float, metric: Metric) -> str:
    return score_text(value, metric) + "%" * (metric in SHARES)


def _figure(figures: _Figures, metric: Metric) -> str:
    if metric != figures["metric"]:
        return _score(figures[metric], metric)
    low, high = (_score(end, metric) for end in Interval(*figures["ci"]))
    chance = "" if figures["chance"] is None else f"; chance {_score(figures['chance'], metric)}"
    return f"{_score(figures[metric], metric)}  (95% interval {low} to {high}{chance})"


def _answers(run: Run, figures: _Figures) -> list[tuple[str, str]]:
    ties = f"{percent(figures['ties'])} of questions"
    if not run.exam.key:
        no_key = "none: the exam has no key (see `qa-bench evaluate --key`)"
        return [("Accuracy", no_key), ("Ties", ties)]
    lines = [("Accuracy", _figure(figures, "accuracy"))]
    if figures["map"] is None:
        lines.append(("MRR, MAP", "none: the run holds answers, not rankings"))
    else:
        lines.append(("MRR", f"{fixed(figures['mrr'], 4)}  (of the options' ranking)"))
        lines.insert(0 if figures["metric"] == "map" else 2, ("MAP", _figure(figures, "map")))
    if figures["exact"] is not None:
        lines.insert(0, ("Exact", _figure(figures, "exact")))
    if figures["ties"]:
        worst, best = figures["accuracy_worst"], figures["accuracy_best"]
        ties += f"  (accuracy {percent(worst)} at worst, {percent(best)} at best)"
    trec = ", ".join(f"{k} {fixed(v, 4)}" for k, v in figures["trec"].items() if v is not None)
    trec += "  (ties broken by label)"
    return [*lines, *_unit(figures), ("Ties", ties), ("trec_eval", trec)]


def _ranking(run: Run, figures: _Figures) -> _Lines:
    if not run.gold:
        held = "the corpus holds none of the gold evidence"
        yield "MAP", f"none: {held if run.manifest.gold else f'no gold evidence; {NO_EVIDENCE}'}"
        return
    yield "MAP", _figure(figures, "map")
    yield from ((name, fixed(figures["retrieval"][name], 4)) for name in MEASURES[1:])
    yield from _unit(figures)


def _unit(figures: _Figures) -> _Lines:
    if units := figures["clusters"]:
        yield "Interval", f"takes the reading passage as the unit ({units:,} units)"


def _evidence(run: Run, figures: _Figures) -> _Lines:
    retrieval, metric = figures["retrieval"], figures["metric"]
    if (recall := retrieval.get("recall")) is not None:
        yield "Recall", f"{percent(recall)}  (of the gold evidence, among the passages read)"
    if parts := retrieval.get("read"):
        scores = (
            f"{amount} {_score(part[metric], metric)} (n={part['questions']:,})"
            for amount, part in parts.items()
            if part["questions"]
        )
        yield "", f"{METRIC_NAMES[metric]} by evidence read: {', '.join(scores)}"
    if run.manifest.gold:
        yield "Evidence", held_text(run)


def _rotation(figures: _Figures) -> _Lines:
    if not (rotation := figures["rotation"]):
        return
    names = {"mean": "mean", "all_right": "right in all", "same_choice": "same choice"}
    shares = (f"{v} {percent(rotation[k])}" for k, v in names.items() if rotation[k] is not None)
    yield "Rotations", ", ".join(shares)
    positions = " / ".join(percent(share, 0) for share in rotation["positions"])
    favoured = f"position {rotation['favoured']}" if rotation["favoured"] else "no one position"
    yield "", f"favours {favoured}  (choices by position: {positions})"
    if unanswered := rotation["unanswered"]:
        yield "", f"{unanswered:,} unanswered, over all rotations"


def _cautions(run: Run) -> _Lines:
    manifest = run.manifest
    if missing := len(lacking(run)):
        yield "Missing", f"{counted(missing, 'question')}, counted as wrong"
    said = {*TOKEN_COUNTS, *[UNANSWERED] * any(UNANSWERED in text for text in manifest.caveats)}
    for what, count in manifest.counts.items():
        if count and what not in said:
            yield "Counted", f"{what}: {count:,}"
    if manifest.ceiling:
        yield "Ceiling", "it was given the gold evidence, so it is no result of a real system"
    yield from (("Caveat", caveat) for caveat in manifest.caveats)
    if run.tuned:
        yield "Tuned", "its settings were chosen by this score, which flatters it"


def _usage(figures: _Figures) -> _Lines:
    sent, received = figures["tokens"].values()
    if sent is not None:
        every = "  (over all rotations)" * bool(figures["rotation"])
        yield "Tokens", f"{sent:,} in, {received:,} out{every}"
    if figures["cost"] is not None:
        prices = "{:g} in and {:g} out".format(*figures["settings"]["price"])
        yield "Cost", f"{cost_cell(figures['cost']).text}  (at {prices}, per million tokens)"


def _inputs(run: Run) -> str:
    manifest = run.manifest
    given = {"index": manifest.index, "train": manifest.train, "seed": manifest.inputs.seed}
    return ", ".join(
        f"{name}={setting_text(value)}"
        for name, value in [*given.items(), *manifest.changed.items()]
        if value is not None
    )
