"""What the order of the options does to each system of a board."""

from qa_bench.evaluation.leaderboard import Board
from qa_bench.evaluation.rotation import favoured, unanswered_orders
from qa_bench.report.table import Cell, Table, Value, make_table
from qa_bench.report.tables.figures import fixed, score_cell
from qa_bench.report.tables.layout import PLAIN, Layout

_HEADERS = ("System", "Given order", "Mean", "Right in all", "Same choice", "Favours")


def rotation_table(board: Board, layout: Layout = PLAIN) -> Table | None:
    rows: list[list[Cell | Value]] = []
    notes = ["Favours: the position that it chooses most often, and how often."]
    for row in layout.ordered(board.rows):
        if not (rotation := row.entry.rotation):
            continue
        place, shares = (
            favoured(rotation),
            (rotation.mean, rotation.all_right, rotation.same_choice),
        )
        favours = place and Cell(place, f"{place} ({fixed(100 * max(rotation.positions), 0)}%)")
        given = score_cell(row.score, board.metric)
        rows.append([row.label, given, *map(score_cell, shares), favours])
        if unanswered := max(map(unanswered_orders, row.entry.rotated)):
            notes.append(f"{row.label} left {unanswered:,} unanswered, over all rotations.")
        if len(row.entry.rotated) < len(row.runs):
            notes.append(f"{row.label} was rotated under {len(row.entry.rotated)} of its seeds.")
        if len(row.runs[0].exam) > len(board.exam):
            notes.append(f"The rotations of {row.label} are of its whole exam.")
    title = f"{board.title}: over every rotation of the options (%)"
    return make_table(title, _HEADERS, rows, notes) if rows else None
