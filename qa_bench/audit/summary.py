"""Several audits in one table."""

from collections.abc import Iterator, Sequence

from qa_bench.audit.findings import Audit, Finding, Shortcut
from qa_bench.audit.tables import SHORTCUT_NOTE
from qa_bench.evaluation.leaderboard import Board
from qa_bench.evaluation.metrics import METRIC_NAMES
from qa_bench.report.table import NOTHING, Cell, Table, Value, record_table
from qa_bench.report.tables.figures import score_cell, score_text

_SHORTCUTS = {
    "position": "Best position",
    "length": "Longest or shortest",
    "options-only": "options-only",
}
_COUNTS: dict[str, tuple[Finding, ...]] = {
    "Duplicates + near-duplicates": ("duplicate", "near-duplicate"),
    "The same, in another split": ("duplicate-across", "near-duplicate-across"),
    "Repeated options": ("repeated-option",),
    "Word for word in the corpus": ("in-corpus",),
}


def audit_summary(audits: Sequence[Audit], boards: Sequence[Board]) -> Table:
    """A row for each audit, ending with its board's baseline on all questions and the clean."""
    by_exam = {
        board.baseline.entry.manifest.exam_hash: board
        for board in reversed(boards)
        if not board.is_retrieval
    }
    records = [dict(_record(audit, by_exam.get(audit.exam_hash))) for audit in audits]
    notes = ["Best position, longest or shortest, and options-only are accuracies (%)."]
    if any(shortcut.found for audit in audits for shortcut in audit.shortcuts):
        notes.append(f"! {SHORTCUT_NOTE}")
    if any(value is None for record in records for value in record.values()):
        notes.append(f"{NOTHING} The check could not run.")
    return record_table(records, title="What the audit finds", notes=notes)


def _shortcut(shortcut: Shortcut) -> Cell:
    text = score_text(shortcut.accuracy)
    if shortcut.found and shortcut.check != "options-only":
        text += f" ({shortcut.rule.removeprefix('the ').removesuffix(' option')})"
    return Cell(shortcut.accuracy, text, "!" * shortcut.found, strong=shortcut.found)


def _record(audit: Audit, board: Board | None) -> Iterator[tuple[str, Cell | Value]]:
    yield "Exam", audit.title
    yield "Questions", audit.questions
    yield "Chance", score_cell(audit.shortcuts[0].chance) if audit.shortcuts else None
    found = {str(shortcut.check): shortcut for shortcut in audit.shortcuts}
    for check, name in _SHORTCUTS.items():
        yield name, _shortcut(found[check]) if check in found else None
    for name, findings in _COUNTS.items():
        counts = [len(audit.ids(finding)) for finding in findings if finding in audit.checked]
        yield name, Cell(sum(counts), " + ".join(f"{n:,}" for n in counts)) if counts else None
    uncovered, judged = len(audit.ids("uncovered")), audit.checked.get("uncovered")
    coverage = Cell(uncovered, f"{uncovered:,} of {judged:,}") if judged else None
    yield "Not covered, of those judged", coverage
    unclean = audit.unclean
    yield "Clean remainder", audit.questions - len(unclean)
    if board and len(unclean) < audit.questions:
        row, metric = board.baseline, board.metric
        clean = float(row.values[[q.id not in unclean for q in board.exam.questions]].mean())
        text = f"{score_text(row.score, metric)} → {score_text(clean, metric)}"
        yield (
            f"{row.label}: all → clean",
            Cell(clean, text + f" {METRIC_NAMES[metric]}" * (metric != "accuracy")),
        )
