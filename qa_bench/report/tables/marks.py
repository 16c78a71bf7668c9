"""The symbols beside a score or a difference, and the footnotes that explain them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from qa_bench.evaluation.entries import Entry
from qa_bench.evaluation.intervals import ALPHA
from qa_bench.evaluation.leaderboard import Board, Row
from qa_bench.evaluation.metrics import Metric
from qa_bench.evaluation.significance import Paired
from qa_bench.report.table import Cell
from qa_bench.report.tables.figures import counted, p_cell, score_cell, score_text

MEANINGS = {
    "*": "The best, or cannot be told from it",
    "~": "Cannot be told from chance",
    "↓": "Below chance",
    "†": "Tuned: its settings were chosen by this score, which flatters it",
    "!": "Has a caveat in the leaderboard",
}
TUNED_NOTE = f"† {MEANINGS['†']}."
PARTIAL_WINS = (
    "A win may be by part of a mark, as where options tie or seeds differ. The test weighs each "
    "by its size."
)
PAIRED_HEADERS = ("Δ (95% CI)", "p", "Holm")


def marks(board: Board, row: Row) -> str:
    """The symbols that stand beside a row's score."""
    shown = {
        "*": row.with_best and len(board.rows) > 1,
        "~": row.at_chance,
        "↓": row.below_chance,
    }
    return "".join(mark for mark, applies in shown.items() if applies) + entry_marks(row.entry)


def entry_marks(entry: Entry) -> str:
    """Those that qualify a score in any table, whatever it is ranked against."""
    return "†" * entry.tuned + "!" * bool(entry.caveats or entry.missing)


def mark_notes(boards: Sequence[Board]) -> Iterator[str]:
    """What the marks on these boards mean."""
    if any("*" in marks(board, row) for board in boards for row in board.rows):
        yield f"* {MEANINGS['*']} (Holm over all pairs of rows, at {ALPHA:.0%})."
    for mark in "~↓":
        levels = {
            board.title: score_text(board.chance, board.metric)
            for board in boards
            if any(mark in marks(board, row) for row in board.rows)
        }
        if len(set(levels.values())) == 1:
            yield f"{mark} {MEANINGS[mark]} ({levels.popitem()[1]})."
        elif levels:
            each = ", ".join(f"{level} on {title}" for title, level in levels.items())
            yield f"{mark} {MEANINGS[mark]} ({each})."
    yield from entry_notes([(row.label, row.entry) for board in boards for row in board.rows])


def entry_notes(labelled: Sequence[tuple[str, Entry]]) -> list[str]:
    """The footnotes of `entry_marks`."""
    notes = [TUNED_NOTE for _, entry in labelled if entry.tuned]
    for label, entry in labelled:
        for caveat in entry.caveats:
            notes.append(
                f"! {caveat}" if caveat.startswith(f"{label} ") else f"! {label}: {caveat}"
            )
        if entry.missing:
            lacking = f"{counted(entry.missing, 'question')} of {entry.runs[0].exam.title}"
            notes.append(f"! {label}: lacks {lacking}, counted as wrong.")
    return list(dict.fromkeys(notes))


def paired_cells(test: Paired, p_holm: float, metric: Metric) -> list[Cell]:
    """The cells under `PAIRED_HEADERS`. A difference that survives the correction is marked."""
    delta = score_cell(test.delta, metric, test.interval, signed=True)
    mark = "" if p_holm > ALPHA else "▲" if test.delta > 0 else "▼"
    return [replace(delta, marks=mark), p_cell(test.p), p_cell(p_holm)]


def paired_notes(reference: str, p_holm: Sequence[float]) -> Iterator[str]:
    """The footnotes of `paired_cells`, given the corrected p of every other row."""
    if any(p <= ALPHA for p in p_holm):
        yield f"▲ ▼ Significantly above or below {reference} (Holm ≤ {ALPHA:g})."
    yield (
        f"Δ and p: paired sign-flip test against {reference}. Holm: p corrected over this table's "
        f"{counted(len(p_holm), 'other row')}."
    )
