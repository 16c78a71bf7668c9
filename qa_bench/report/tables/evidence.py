"""What tables say of gold evidence: how much was held and read, and the controls' verdict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qa_bench.evaluation.failures import AMOUNTS, Share, by_evidence
from qa_bench.evaluation.leaderboard import Board
from qa_bench.evaluation.metrics import SHARES, Metric
from qa_bench.evaluation.statistics import ALPHA
from qa_bench.evaluation.verdict import Gap, Step, Verdict
from qa_bench.report.table import Cell, Table, make_table
from qa_bench.report.tables.figures import counted, metric_title, percent, score_cell, score_text
from qa_bench.report.tables.layout import PLAIN, Layout
from qa_bench.report.tables.marks import entry_marks, shared_notes
from qa_bench.run import Run

NO_EVIDENCE = "give qrels with --evidence FILE, or a column of text with --columns evidence=HEADER"
_STEPS: dict[Step, str] = {
    "over_none": "Gain over no passages",
    "over_random": "Gain over random ones",
    "lost_to_retrieval": "Lost to retrieval",
    "lost_in_reading": "Lost in reading",
}
_LOSSES = (
    "Lost to retrieval: what gold evidence would add. Lost in reading: what is wrong even with it."
)
_TESTED = f"▲ ▼ Significant by the paired sign-flip test (Holm within a row, at {ALPHA:.0%})."


def held_text(run: Run) -> str:
    """How much of the gold evidence its corpus holds, for a run on an exam that has some."""
    gold = run.manifest.gold
    assert gold is not None
    pieces = f"{counted(gold.pieces, 'piece')} of gold evidence"
    held = f"the corpus holds {gold.held:,} of {pieces}"
    if run.manifest.index is None:
        held = f"no index was searched, so {gold.held:,} of {pieces} are taken on trust"
    return f"{held}; {len(run.gold):,} of {counted(len(run.exam), 'question')} judged"


def reading_table(board: Board, layout: Layout = PLAIN) -> Table | None:
    """Each row's score where it read all, some and none of the gold evidence."""
    rows = [row for row in layout.ordered(board.rows) if row.entry.recall is not None]

    def cell(share: Share) -> Cell:
        score = score_cell(share.score, board.metric)
        count = f" (n={share.questions:,.0f})" if share.score is not None else ""
        return replace(score, text=score.text + count)

    parts = {row: by_evidence(row.runs, row.entry.ids, board.metric) for row in rows}
    table = make_table(
        f"{board.title}: {metric_title(board.metric)} by how much of the gold evidence was read",
        ["System", *map(str.capitalize, AMOUNTS)],
        ([row.label, *map(cell, parts[row].values())] for row in rows),
        ["Easy questions tend to have evidence that is easy to find, so this shows no cause."],
    )
    return table if rows else None


def verdict_table(board: Board, layout: Layout = PLAIN) -> Table | None:
    rows = [row for row in layout.ordered(board.rows) if row.entry in board.verdicts]
    if not rows:
        return None
    found = [board.verdicts[row.entry] for row in rows]
    steps = [step for step in _STEPS if any(step in verdict.gaps for verdict in found)]
    notes = [_TESTED, *[_LOSSES] * ("lost_in_reading" in steps)]
    limits = [
        (r.label, text) for r, v in zip(rows, found, strict=True) for text in _limits(v, board)
    ]
    notes += shared_notes(limits)
    notes += (f"{r.label}: {_in_words(v, board.metric)}" for r, v in zip(rows, found, strict=True))
    unit = "points" if board.metric in SHARES else metric_title(board.metric)
    return make_table(
        f"{board.title}: the verdict, in {unit}" + " with 95% intervals" * layout.intervals,
        ["System", *(_STEPS[step] for step in steps)],
        (
            [
                Cell(row.label, row.label, entry_marks(row.entry)),
                *(_gap_cell(verdict.gaps.get(step), board.metric, layout) for step in steps),
            ]
            for row, verdict in zip(rows, found, strict=True)
        ),
        notes,
    )


def verdict_record(verdict: Verdict | None) -> dict[str, Any] | None:
    if verdict is None:
        return None
    names = ("delta", "ci", "questions", "p", "p_holm")
    gaps = {str(step): dict(zip(names, gap, strict=True)) for step, gap in verdict.gaps.items()}
    return {**dict.fromkeys(_STEPS), **gaps, "gold_recall": verdict.gold_recall}


def _sign(gap: Gap) -> int:
    return 0 if gap.p_holm is None or gap.p_holm > ALPHA else 1 if gap.delta > 0 else -1


def _gap_cell(gap: Gap | None, metric: Metric, layout: Layout) -> Cell | None:
    if gap is None:
        return None
    interval = gap.interval if layout.intervals else None
    cell = score_cell(gap.delta, metric, interval, signed=gap.p is not None)
    return replace(cell, marks=("", "▲", "▼")[_sign(gap)])


def _limits(verdict: Verdict, board: Board) -> Iterator[str]:
    if (lost := verdict.gaps.get("lost_in_reading")) and lost.questions < len(board.exam):
        yield f"the losses are over the {counted(lost.questions, 'question')} with gold passages."
    if verdict.gold_recall is not None and verdict.gold_recall < 1:
        yield (
            f"only {percent(verdict.gold_recall)} of the gold evidence fits in the passages read, "
            "and what that costs counts as lost in reading."
        )


def _in_words(verdict: Verdict, metric: Metric) -> str:
    gaps, said = verdict.gaps, []
    controls: dict[Step, str] = {"over_none": "no passages", "over_random": "random passages"}
    for step, control in controls.items():
        if gap := gaps.get(step):
            words = ("cannot be told from", "is better than", "is worse than")[_sign(gap)]
            said.append(f"{words} {control}")
    text = f"Its retrieval {', and '.join(said)}." if said else ""
    if "lost_in_reading" in gaps:
        finding, reading = gaps["lost_to_retrieval"], gaps["lost_in_reading"]
        added = f"would add {score_text(finding.delta, metric)}"
        gold = ("shows no clear gain", added, "does worse")[_sign(finding)]
        text += (
            f" Gold evidence {gold}, and {score_text(reading.delta, metric)} is lost even with it."
        )
    return text.strip()
