"""One run's figures, for people."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.measures import MEASURES, Measure, misses
from qa_bench.evaluation.rankings import CAUSES
from qa_bench.evaluation.records import summarise
from qa_bench.evaluation.rows import Row
from qa_bench.files.trec_files import PREDICTIONS
from qa_bench.report.columns import agreement_text, exam_notes, held_text
from qa_bench.report.table import (
    cost_cell,
    counted,
    fixed,
    one_line,
    percent,
    score_text,
    time_cell,
)
from qa_bench.run import FAILED, UNANSWERED, Run, called
from qa_bench.runs.recipes import TOKEN_COUNTS
from qa_bench.settings import setting_text

_Figures = Mapping[str, Any]
_Lines = Iterator[tuple[str, str]]
_NO_EVIDENCE = "give qrels with --evidence FILE, or a column of text with --columns evidence=HEADER"


def scorecard(run: Run, measures: Sequence[str] = ()) -> str:
    """A heading, then a line for each figure and for whatever must stand beside it."""
    board, figures, manifest = board_of([run], measures=measures), summarise(run), run.manifest
    lines = [*_scores(board, figures), *_evidence(board), *_rotation(figures), *_cautions(run)]
    lines += _usage(run, figures)
    lines.append(("Run", str(run.path or run.name) + "  (reused)" * run.cached))
    if run.path and not board.scored and board.lead.of == "answers":
        lines.append(("Answers", str(run.path / PREDICTIONS)))
    system = called(manifest) + " retrieval" * (manifest.stage == "retrieval")
    name = f"{manifest.label} ({system})" if manifest.label else system
    heading = f"{name} on {run.exam.title}: {counted(len(run.exam), 'question')}"
    shown = [heading, *(f"  {name:<10} {text}" for name, text in lines)]
    return "".join(one_line(line) + "\n" for line in shown)


def _text(value: float, measure: Measure) -> str:
    return score_text(value, measure) + "%" * measure.share


def _scores(board: Board, figures: _Figures) -> _Lines:
    (row,), lead = board.rows, board.lead
    if score := board.score(row):
        low, high = (_text(end, lead) for end in score.interval)
        chance = "" if board.chance is None else f"; chance {_text(board.chance, lead)}"
        yield lead.title, f"{_text(score.value, lead)}  (95% interval {low} to {high}{chance})"
    elif lead.of == "passages":
        yield lead.title, f"none: no gold evidence; {_NO_EVIDENCE}"
    else:
        yield lead.title, "none: the exam has no key (see `qa-bench evaluate --key`)"
    if whole := figures["estimate"]:
        ends = f"95% interval {percent(whole['low'])} to {percent(whole['high'])}"
        yield "Estimate", f"{percent(whole['accuracy'])} on the whole exam, not measured  ({ends})"
    usual = [m for m in MEASURES.values() if m.usual or m.name in ("map", "unjudged@10")]
    remarks = {
        "mrr": "of the options' ranking",
        "recall": "of the gold evidence, among the passages read",
    }
    if figures["ties"] and board.scored:
        worst, best = percent(figures["accuracy_worst"]), percent(figures["accuracy_best"])
        remarks["ties"] = f"accuracy {worst} at worst, {best} at best"
    for measure in {
        m.title: m for m in (*board.measures, *usual) if m.title != lead.title
    }.values():
        if (value := row.mean(measure)) is not None:
            text = _text(value, measure) + " of questions" * (measure.name == "ties")
            yield (
                measure.title,
                text + (f"  ({remarks[measure.name]})" if measure.name in remarks else ""),
            )
    if units := figures["clusters"]:
        yield "Interval", f"takes the reading passage as the unit ({units:,} units)"
    if trec := [f"{k} {fixed(v, 4)}" for k, v in figures["trec"].items() if v is not None]:
        yield "trec_eval", f"{', '.join(trec)}  (ties broken by label)"


def _evidence(board: Board) -> _Lines:
    (row,), (run,), lead = board.rows, board.runs, board.lead
    if parts := board.reading(row).items():
        scores = (
            f"{n} {_text(p.score or 0, lead)} (n={p.questions:,.0f})"
            for n, p in parts
            if p.questions
        )
        yield "", f"{lead.title} by evidence read: {', '.join(scores)}"
    if kinds := Counter(misses(run).values()):
        yield "Misses", ", ".join(f"{kinds[k]:,} {name}" for k, name in CAUSES.items() if kinds[k])
    if run.manifest.gold and run.rankings:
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
    if manifest.judge or run.corrections:
        yield "Judge", "; ".join(filter(None, [manifest.judge, agreement_text([run])]))
    if missing := Row((run,), run.exam).absent:
        yield "Missing", f"{counted(missing, 'question')}, counted as wrong"
    said = {
        *TOKEN_COUNTS,
        FAILED,
        *[UNANSWERED] * any(UNANSWERED in text for text in manifest.caveats),
    }
    yield from (
        ("Counted", f"{k}: {n:,}") for k, n in manifest.counts.items() if n and k not in said
    )
    if manifest.ceiling:
        yield "Ceiling", "it was given the gold evidence, so it is no result of a real system"
    yield from (("Caveat", caveat) for caveat in (*manifest.caveats, *exam_notes(run.exam)))
    if manifest.outdated:
        yield "Outdated", f"{manifest.outdated}, so run it again"
    if run.tuned:
        yield "Tuned", "its settings were chosen by this score, which flatters it"


def _usage(run: Run, figures: _Figures) -> _Lines:
    manifest, (sent, received) = run.manifest, figures["tokens"].values()
    if sent is not None:
        yield (
            "Tokens",
            f"{sent:,} in, {received:,} out" + "  (over all rotations)" * bool(manifest.rotation),
        )
    if figures["cost"] is not None:
        price = manifest.settings.get("price")
        rates = "  (at {:g} in and {:g} out, per million tokens)".format(*price) if price else ""
        yield "Cost", cost_cell(figures["cost"]).text + rates
    if waits := manifest.latency:
        yield (
            "Latency",
            f"median {1000 * waits[0]:,.0f} ms, 95th percentile {1000 * waits[1]:,.0f} ms",
        )
    given = {"index": manifest.index, "train": manifest.train, "seed": manifest.inputs.seed}
    if inputs := {k: v for k, v in (given | manifest.changed).items() if v is not None}:
        yield "With", ", ".join(f"{name}={setting_text(value)}" for name, value in inputs.items())
    if total := manifest.seconds.fit + manifest.seconds.score:
        yield "Time", f"{time_cell(total).text}  (fitting {time_cell(manifest.seconds.fit).text})"
