"""Why a system scores as it does: the evidence that it read, its controls, and its rotations."""

from collections.abc import Iterator
from dataclasses import replace

from qa_bench.evaluation.board import STEPS, Board, Gap, Share, Verdict
from qa_bench.evaluation.records import rotation_record
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.statistics import ALPHA
from qa_bench.report.columns import PLAIN, Layout, delta_cell, shared_notes
from qa_bench.report.table import (
    Cell,
    Table,
    Value,
    counted,
    make_table,
    measure_title,
    percent,
    score_cell,
    score_text,
)

_LOSSES = (
    "Lost to retrieval: what the gold evidence would add. Lost to the corpus, and in reading: what "
    "is wrong even with it, where the corpus lacks some of it, and where it holds it all."
)


def explaining_tables(
    board: Board, layout: Layout = PLAIN, *, reading: bool = False
) -> list[Table]:
    """Where answers were lost, and what the options' order does."""
    tables = [_verdict_table(board, layout), _rotation_table(board, layout)]
    if reading or tables[0].rows or "recall" in layout.names:
        tables.insert(0, _reading_table(board, layout))
    return [table for table in tables if table.rows]


def _reading_table(board: Board, layout: Layout) -> Table:
    def cell(share: Share) -> Cell:
        score = score_cell(share.score, board.lead)
        size = f" (n={share.questions:,.0f})" * bool(share.questions)
        return replace(score, text=score.text + size)

    read = {row: shares for row in layout.ordered(board) if (shares := board.reading(row))}
    return make_table(
        f"{board.title}: {measure_title(board.lead)} by how much of the gold evidence was read",
        ["System", "All", "Some", "None"],
        ([row.label, *map(cell, shares.values())] for row, shares in read.items()),
        ["Easy questions tend to have evidence that is easy to find, so this shows no cause."],
    )


def _verdict_table(board: Board, layout: Layout) -> Table:
    def cell(gap: Gap | None) -> Cell | None:
        if gap and gap.test:
            return delta_cell(gap.test, board.lead, layout)
        return gap and score_cell(gap.delta, board.lead, gap.interval if layout.intervals else None)

    found = {row: verdict for row in layout.ordered(board) if (verdict := board.verdict(row))}
    steps = [step for step in STEPS if any(step in verdict.gaps for verdict in found.values())]
    if not any(row.runs[0].lacking for row in found):
        steps = [step for step in steps if step != "lost_to_corpus"]
    notes = [f"▲ ▼ Significant by the paired sign-flip test (Holm within a row, at {ALPHA:.0%})."]
    notes += [_LOSSES] * ("lost_in_reading" in steps)
    notes += shared_notes((r.label, text) for r, v in found.items() for text in _limits(v, board))
    notes += (f"{row.label}: {verdict_sentence(board, row)}" for row in found)
    unit = "points" if board.lead.share else board.lead.title
    return make_table(
        f"{board.title}: the verdict, in {unit}" + " with 95% intervals" * layout.intervals,
        ["System", *(STEPS[step] for step in steps)],
        ([row.label, *(cell(v.gaps.get(step)) for step in steps)] for row, v in found.items()),
        notes,
    )


def _limits(verdict: Verdict, board: Board) -> Iterator[str]:
    if (lost := verdict.gaps.get("lost_in_reading")) and lost.questions < len(board.exam):
        yield f"the losses are over the {counted(lost.questions, 'question')} with gold evidence."
    if verdict.gold_recall is not None and verdict.gold_recall < 1:
        yield (
            f"only {percent(verdict.gold_recall)} of the gold evidence is in the corpus and fits "
            "in the passages read."
        )


def verdict_sentence(board: Board, row: Row) -> str:
    gaps = verdict.gaps if (verdict := board.verdict(row)) else {}
    signs = {step: gap.test.sign for step, gap in gaps.items() if gap.test}
    words = ("cannot be told from", "is better than", "is worse than")
    controls = {"over_none": "no passages", "over_random": "random passages"}
    said = [f"{words[signs[step]]} {name}" for step, name in controls.items() if step in gaps]
    text = f"Its retrieval {', and '.join(said)}." if said else ""
    if "lost_in_reading" in gaps:
        added = score_text(gaps["lost_to_retrieval"].delta, board.lead)
        lost = score_text(gaps["lost_in_reading"].delta, board.lead)
        effects = ("shows no clear gain", f"would add {added}", "does worse")
        gold = effects[signs["lost_to_retrieval"]]
        text += f" Gold evidence {gold}, and {lost} is lost even with it."
    return text.strip()


def _rotation_table(board: Board, layout: Layout) -> Table:
    rows: list[list[Cell | Value]] = []
    notes = ["Favours: the position that it chooses most often, and how often."]
    for row in layout.ordered(board):
        if not (own := rotation_record(row)):
            continue
        place, shares = own["favoured"], (own[n] for n in ("mean", "all_right", "same_choice"))
        favours = place and Cell(place, f"{place} ({percent(max(own['positions']), 0)})")
        given = score_cell(row.mean(board.lead), board.lead)
        rows.append([row.label, given, *map(score_cell, shares), favours])
        if own["unanswered"]:
            notes.append(f"{row.label} left {own['unanswered']:,} unanswered, over all rotations.")
        if len(row.rotated) < len(row.runs):
            notes.append(f"{row.label} was rotated under {len(row.rotated)} of its seeds.")
        if len(row.runs[0].exam) > len(board.exam):
            notes.append(f"The rotations of {row.label} are of its whole exam.")
    headers = ("System", "Given order", "Mean", "Right in all", "Same choice", "Favours")
    title = f"{board.title}: over every rotation of the options (%)"
    return make_table(title, headers, rows, notes)
