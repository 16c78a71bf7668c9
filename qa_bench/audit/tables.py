"""An audit as tables: what it found, the questions concerned, and the scores without them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.audit import flags, shortcuts
from qa_bench.audit.findings import FINDINGS, Audit, Flag, Shortcut, audit_of
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.grouping import judge
from qa_bench.evaluation.measures import ACCURACY
from qa_bench.report.columns import board_notes, marks
from qa_bench.report.table import (
    NOTHING,
    Cell,
    Table,
    Value,
    counted,
    excerpt,
    make_table,
    p_cell,
    record_table,
    score_cell,
    score_text,
)
from qa_bench.run import Run

_SHORTCUTS = {
    "position": ("Skew in position", "Best position"),
    "length": ("Skew in length", "Longest or shortest"),
    "options-only": ("options-only", "options-only"),
}
"""What one audit's table calls each, and what the summary of several does."""
_SUMS = {
    "Duplicates + near-duplicates": ("duplicate", "near-duplicate"),
    "The same, in another split": ("duplicate-across", "near-duplicate-across"),
    "Repeated options": ("repeated-option",),
    "Word for word in the corpus": ("in-corpus",),
}
SHORTCUT_NOTE = (
    "A rule that ignores the stem is a finding if it beats chance by "
    f"{100 * shortcuts.LEAST_GAIN:g} points, with p < {shortcuts.LEVEL:g} (exact, one-sided, "
    "corrected for the rules tried)."
)
_EXAMPLES = 3


def audit_tables(audit: Audit, runs: Sequence[Run]) -> list[Table]:
    """`runs` are those on the audit's exam."""
    return tables_beside(audit, _answering(judge(runs).boards))


def tables_beside(audit: Audit, boards: Sequence[Board]) -> list[Table]:
    """The boards are of the audit's exam, or of samples. A table with no rows is left out."""
    tables = [_findings(audit), _examples(audit), *(_remainder(audit, board) for board in boards)]
    return [table for table in tables if table.rows]


def audit_record(audit: Audit, runs: Sequence[Run]) -> dict[str, Any]:
    """The audit as it is saved, and under `runs` the rows of the table of scores."""
    names = ("system", "all", "clean", "change", "uncovered")
    rows = (row for b in _answering(judge(runs).boards) for row in _remainder(audit, b).rows)
    return {
        **audit.model_dump(mode="json", exclude={"fingerprints", "made_from"}),
        "clean": audit.questions - len(audit.unclean),
        "runs": [dict(zip_longest(names, (cell.value for cell in row))) for row in rows],
    }


def summary_table(audits: Sequence[Audit], boards: Sequence[Board]) -> Table:
    """A row for each audit, ending with its board's baseline on all questions and the clean."""
    records = [
        dict(_summary(audit, _answering([b for b in boards if audit_of(b.exam, [audit])])))
        for audit in audits
    ]
    notes = ["Best position, longest or shortest, and options-only are accuracies (%)."]
    if any(shortcut.found for audit in audits for shortcut in audit.shortcuts):
        notes.append(f"! {SHORTCUT_NOTE}")
    if any(value is None for record in records for value in record.values()):
        notes.append(f"{NOTHING} The check could not run.")
    return record_table(records, title="What the audit finds", notes=notes)


def _answering(boards: Sequence[Board]) -> list[Board]:
    """Of an exam's boards, the one that its faults bear on most: that of the answers, if any."""
    return sorted(boards, key=lambda b: (bool(b.outdated), b.lead.of != "answers"))[:1]


def _findings(audit: Audit) -> Table:
    rows: list[list[Cell | Value]] = []
    for shortcut in audit.shortcuts:
        result = f"{score_text(shortcut.accuracy)}% (chance {score_text(shortcut.chance)}%)"
        name, found = _SHORTCUTS[shortcut.check][0], _verdict(shortcut.found)
        rows.append([name, found, f"{shortcut.rule}: {result}", p_cell(shortcut.p)])
    for finding, name in FINDINGS.items():
        if judged := audit.checked.get(finding):
            count = len(audit.ids(finding))
            result = f"{count:,} of {counted(judged, 'question')} ({score_text(count / judged)}%)"
            rows.append([name, _verdict(count > 0), result, None])
    title = f"Audit of {audit.title}: {counted(audit.questions, 'question')}"
    return make_table(title, ["Check", "Found", "Result", "p"], rows, _method(audit))


def _verdict(found: bool) -> Cell:
    return Cell(found, "yes" if found else "no", strong=found)


def _method(audit: Audit) -> list[str]:
    notes = [SHORTCUT_NOTE] if audit.shortcuts else []
    searched = f" Also searched: {', '.join(audit.others)}." if audit.others else ""
    notes.append(f"Near-duplicates share {flags.NEAR:.0%} of their words, and an answer.{searched}")
    if audit.index:
        notes += [
            f"Word for word: one of the top {flags.TOP} passages in {audit.index}, for the stem "
            f"and right answer, repeats {flags.COPIED:.0%} of the stem.",
            f"Not covered: none of them holds {flags.HELD:.0%} of the answer's terms.",
        ]
    return [*notes, *audit.notes]


def _examples(audit: Audit) -> Table:
    rows: list[list[Cell | Value]] = [
        [name, flag.id, excerpt(flag.stem, 90), _detail(flag)]
        for finding, name in FINDINGS.items()
        for flag in [flag for flag in audit.flags if flag.finding == finding][:_EXAMPLES]
    ]
    command = f"{audit.command or 'audit it again with'} --output flagged.csv"
    note = f"The first {_EXAMPLES} of each kind. To write all {len(audit.flags):,}: {command}"
    title = f"Flagged questions in {audit.title}"
    headers = ["Finding", "Question", "Stem", "Detail"]
    return make_table(title, headers, rows, [note] * (len(rows) < len(audit.flags)))


def _detail(flag: Flag) -> Cell:
    uncovered = flag.finding == "uncovered"
    return excerpt(f"answer: {flag.answer}" if uncovered else f"{flag.where}: {flag.text}", 90)


def _among(board: Board, ids: set[str]) -> NDArray[np.bool_]:
    return np.array([question.id in ids for question in board.exam.questions])


def _remainder(audit: Audit, board: Board) -> Table:
    clean, gaps = ~_among(board, audit.unclean), _among(board, audit.ids("uncovered"))
    headers = ["System", f"All ({len(clean):,})", f"Clean ({clean.sum():,})", "Change"]
    headers += [f"Not covered ({gaps.sum():,})"] if gaps.any() else []
    rows = []
    for row in board.rows:
        whole, kept, uncovered = (board.score(row, places=places) for places in (None, clean, gaps))
        assert whole is not None
        cells: list[Cell | Value] = [
            row.label,
            replace(score_cell(whole.value, board.lead), marks=marks(board, row, ranked=False)),
            kept and score_cell(kept.value, board.lead, kept.interval),
            kept and score_cell(kept.value - whole.value, board.lead, signed=True),
            uncovered and score_cell(uncovered.value, board.lead, uncovered.interval),
        ]
        rows.append(cells[: len(headers)])
    note = (
        "The clean remainder leaves out duplicates (but for the first in this exam), questions "
        "with repeated options, and those in the corpus. Brackets hold 95% intervals."
    )
    title = f"{board.lead.title} on the clean remainder of {audit.title}"
    return make_table(title, headers, rows, [*board_notes([board], ranked=False), note])


def _summary(audit: Audit, boards: Sequence[Board]) -> Iterator[tuple[str, Cell | Value]]:
    yield "Exam", audit.title
    yield "Questions", audit.questions
    yield "Chance", score_cell(audit.shortcuts[0].chance) if audit.shortcuts else None
    found = {str(shortcut.check): shortcut for shortcut in audit.shortcuts}
    for check, (_, name) in _SHORTCUTS.items():
        yield name, _shortcut_cell(found[check]) if check in found else None
    for name, findings in _SUMS.items():
        counts = [len(audit.ids(finding)) for finding in findings if finding in audit.checked]
        yield name, Cell(sum(counts), " + ".join(f"{n:,}" for n in counts)) if counts else None
    uncovered, judged = len(audit.ids("uncovered")), audit.checked.get("uncovered")
    coverage = Cell(uncovered, f"{uncovered:,} of {judged:,}") if judged else None
    yield "Not covered, of those judged", coverage
    yield "Clean remainder", audit.questions - len(audit.unclean)
    for board in boards:
        row, lead = board.baseline, board.lead
        if clean := board.score(row, places=~_among(board, audit.unclean)):
            text = f"{score_text(row.mean(lead) or 0, lead)} → {score_text(clean.value, lead)}"
            unit = f" {lead.title}" * (lead is not ACCURACY)
            yield f"{row.label}: all → clean", Cell(clean.value, text + unit)


def _shortcut_cell(shortcut: Shortcut) -> Cell:
    text = score_text(shortcut.accuracy)
    if shortcut.found and shortcut.check != "options-only":
        text += f" ({shortcut.rule.removeprefix('the ').removesuffix(' option')})"
    return Cell(shortcut.accuracy, text, "!" * shortcut.found, strong=shortcut.found)
