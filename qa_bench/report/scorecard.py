"""One run's figures, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.items import whole_estimate
from qa_bench.evaluation.measures import MEASURES, TREC, misses
from qa_bench.evaluation.rankings import CAUSES
from qa_bench.evaluation.records import rotation_record
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.statistics import count
from qa_bench.files.trec_files import PREDICTIONS
from qa_bench.report.columns import agreement_text, exam_notes, held_text
from qa_bench.report.table import (
    cost_cell,
    counted,
    fixed,
    one_line,
    percent,
    score_phrase,
    time_cell,
)
from qa_bench.run import FAILED, UNANSWERED, Run, called
from qa_bench.runs.recipes import TOKEN_COUNTS
from qa_bench.settings import setting_text

_Lines = Iterator[tuple[str, str]]
_NO_EVIDENCE = "give qrels with --evidence FILE, or a column of text with --columns evidence=HEADER"


def scorecard(run: Run, measures: Sequence[str] = ()) -> str:
    """A heading, then a line for each figure and for whatever must stand beside it."""
    board, manifest = board_of([run], measures=measures), run.manifest
    (row,) = board.rows
    lines = [*_scores(board, row), *_evidence(board, row), *_rotation(row), *_cautions(run)]
    lines += _usage(row)
    lines.append(("Run", str(run.path or run.name) + "  (reused)" * run.cached))
    if run.path and not board.scored and board.lead.of == "answers":
        lines.append(("Answers", str(run.path / PREDICTIONS)))
    system = called(manifest) + " retrieval" * (manifest.stage == "retrieval")
    name = f"{manifest.label} ({system})" if manifest.label else system
    heading = f"{name} on {run.exam.title}: {counted(len(run.exam), 'question')}"
    shown = [heading, *(f"  {name:<10} {text}" for name, text in lines)]
    return "".join(one_line(line) + "\n" for line in shown)


def _scores(board: Board, row: Row) -> _Lines:
    lead = board.lead
    if score := board.score(row):
        low, high = (score_phrase(end, lead) for end in score.interval)
        chance = "" if board.chance is None else f"; chance {score_phrase(board.chance, lead)}"
        ends = f"95% interval {low} to {high}{chance}"
        yield lead.title, f"{score_phrase(score.value, lead)}  ({ends})"
    elif lead.of == "passages":
        yield lead.title, f"none: no gold evidence; {_NO_EVIDENCE}"
    else:
        yield lead.title, "none: the exam has no key (see `qa-bench evaluate --key`)"
    if whole := whole_estimate(row, lead):
        ends = f"95% interval {percent(whole['low'])} to {percent(whole['high'])}"
        yield "Estimate", f"{percent(whole['accuracy'])} on the whole exam, not measured  ({ends})"
    usual = [m for m in MEASURES.values() if m.usual or m.name in ("map", "unjudged@10")]
    remarks = {
        "mrr": "  (of the options' ranking)",
        "recall": "  (of the gold evidence, among the passages read)",
        "ties": " of questions",
    }
    if board.scored and row.mean(MEASURES["ties"]):
        worst, best = (percent(row.mean(MEASURES[f"accuracy_{e}"]) or 0) for e in ("worst", "best"))
        remarks["ties"] += f"  (accuracy {worst} at worst, {best} at best)"
    for title, measure in {m.title: m for m in (*board.measures, *usual)}.items():
        if title != lead.title and (value := row.mean(measure)) is not None:
            yield title, score_phrase(value, measure) + remarks.get(measure.name, "")
    if units := count(board.clusters):
        yield "Interval", f"takes the reading passage as the unit ({units:,} units)"
    if trec := [f"{m.name} {fixed(v, 4)}" for m in TREC if (v := row.mean(m)) is not None]:
        yield "trec_eval", f"{', '.join(trec)}  (ties broken by label)"


def _evidence(board: Board, row: Row) -> _Lines:
    (run,), lead = row.runs, board.lead
    if parts := board.reading(row).items():
        scores = (
            f"{amount} {score_phrase(share.score, lead)} (n={share.questions:,.0f})"
            for amount, share in parts
            if share.score is not None
        )
        yield "", f"{lead.title} by evidence read: {', '.join(scores)}"
    if kinds := Counter(misses(run).values()):
        yield "Misses", ", ".join(f"{kinds[k]:,} {name}" for k, name in CAUSES.items() if kinds[k])
    if run.manifest.gold and run.rankings:
        yield "Evidence", held_text(run)


def _rotation(row: Row) -> _Lines:
    if not (rotation := rotation_record(row)):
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
    said = {*TOKEN_COUNTS, FAILED}
    if any(UNANSWERED in caveat for caveat in manifest.caveats):
        said.add(UNANSWERED)
    for name, times in manifest.counts.items():
        if times and name not in said:
            yield "Counted", f"{name}: {times:,}"
    if manifest.ceiling:
        yield "Ceiling", "it was given the gold evidence, so it is no result of a real system"
    yield from (("Caveat", caveat) for caveat in (*manifest.caveats, *exam_notes(run.exam)))
    if manifest.outdated:
        yield "Outdated", f"{manifest.outdated}, so run it again"
    if run.tuned:
        yield "Tuned", "its settings were chosen by this score, which flatters it"


def _usage(row: Row) -> _Lines:
    manifest = row.manifest
    if used := row.tokens:
        rotated = "  (over all rotations)" * bool(manifest.rotation)
        yield "Tokens", f"{used.input:,} in, {used.output:,} out{rotated}"
    if row.cost is not None:
        price = manifest.settings.get("price")
        rates = "  (at {:g} in and {:g} out, per million tokens)".format(*price) if price else ""
        yield "Cost", cost_cell(row.cost).text + rates
    if manifest.latency:
        median, p95 = (f"{1000 * seconds:,.0f} ms" for seconds in manifest.latency)
        yield "Latency", f"median {median}, 95th percentile {p95}"
    given = {"index": manifest.index, "train": manifest.train, "seed": manifest.inputs.seed}
    if inputs := {k: v for k, v in (given | manifest.changed).items() if v is not None}:
        yield "With", ", ".join(f"{name}={setting_text(value)}" for name, value in inputs.items())
    if row.seconds:
        fitting = time_cell(manifest.seconds.fit).text
        yield "Time", f"{time_cell(row.seconds).text}  (fitting {fitting})"
