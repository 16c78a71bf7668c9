"""An audit as tables: what it found, the questions concerned, and the scores without them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.audit import corpus, duplicates, shortcuts
from qa_bench.audit.findings import Audit, Finding, Flag, read_audit
from qa_bench.errors import QABenchError
from qa_bench.evaluation.entries import gather
from qa_bench.evaluation.labels import label_entries
from qa_bench.evaluation.metrics import METRIC_NAMES, Values
from qa_bench.evaluation.selection import RunGroup, comparable, run_groups
from qa_bench.evaluation.statistics import clusters, score_interval
from qa_bench.progress import log
from qa_bench.report.export import export_records
from qa_bench.report.table import Cell, Table, Value, make_table
from qa_bench.report.tables.figures import counted, p_cell, score_cell, score_text
from qa_bench.report.tables.marks import entry_marks, entry_notes, passage_notes
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace

_SHORTCUTS = {
    "position": "Skew in position",
    "length": "Skew in length",
    "options-only": "options-only",
}
FINDINGS: dict[Finding, str] = {
    "duplicate": "Duplicates",
    "near-duplicate": "Near-duplicates",
    "duplicate-across": "Duplicates in another split",
    "near-duplicate-across": "Near-duplicates in another split",
    "repeated-option": "Repeated options",
    "in-corpus": "Word for word in the corpus",
    "uncovered": "Not covered by the corpus",
}
SHORTCUT_NOTE = (
    "A rule that ignores the stem is a finding if it beats chance by "
    f"{100 * shortcuts.LEAST_GAIN:g} points, with p < {shortcuts.LEVEL:g} (exact, one-sided, "
    "corrected for the rules tried)."
)
_EXAMPLES = 3
_EXCERPT = 90


def saved_audit_tables(workspace: Workspace, runs: Sequence[Run]) -> list[Table]:
    """The tables of each saved audit of these runs' exams. A damaged one is named and left out."""
    tables = []
    for exam_hash in dict.fromkeys(run.manifest.exam_hash for run in runs):
        try:
            audit = read_audit(workspace, exam_hash)
        except QABenchError as error:
            log.warning("%s", error)
            continue
        tables += audit_tables(audit, runs) if audit else []
    return tables


def audit_tables(audit: Audit, runs: Sequence[Run]) -> list[Table]:
    """Runs on other exams are ignored, and a table with no rows is left out."""
    tables = [_findings(audit), _examples(audit), *_remainder(audit, runs)]
    return [table for table in tables if table.rows]


def export_flags(audit: Audit, file: Path) -> None:
    """Write a row for each finding about a question."""
    export_records([flag.model_dump() for flag in audit.flags], file, list(Flag.model_fields))


def audit_record(audit: Audit, runs: Sequence[Run]) -> dict[str, Any]:
    """The audit as it is saved, and under `runs` the rows of the table of scores."""
    names = ("system", "all", "clean", "change", "uncovered")
    rows = (row for table in _remainder(audit, runs) for row in table.rows)
    return {
        **audit.model_dump(mode="json"),
        "clean": audit.questions - len(audit.unclean),
        "runs": [dict(zip_longest(names, (cell.value for cell in row))) for row in rows],
    }


def _findings(audit: Audit) -> Table:
    rows: list[list[Cell | Value]] = []
    for shortcut in audit.shortcuts:
        result = f"{score_text(shortcut.accuracy)}% (chance {score_text(shortcut.chance)}%)"
        rows.append(
            [
                _SHORTCUTS[shortcut.check],
                _verdict(shortcut.found),
                f"{shortcut.rule}: {result}",
                p_cell(shortcut.p),
            ]
        )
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
    notes.append(
        f"Near-duplicates share {duplicates.NEAR:.0%} of their words, and an answer.{searched}"
    )
    if audit.index:
        notes += [
            f"Word for word: one of the top {corpus.TOP} passages in {audit.index}, for the stem "
            f"and right answer, repeats {corpus.COPIED:.0%} of the stem.",
            f"Not covered: none of them holds {corpus.HELD:.0%} of the answer's terms.",
        ]
    return [*notes, *audit.notes]


def _examples(audit: Audit) -> Table:
    by_finding = defaultdict(list)
    for flag in audit.flags:
        by_finding[flag.finding].append(flag)
    rows: list[list[Cell | Value]] = [
        [name, flag.id, _excerpt(flag.stem), _detail(flag)]
        for finding, name in FINDINGS.items()
        for flag in by_finding[finding][:_EXAMPLES]
    ]
    notes = [
        f"The first {_EXAMPLES} of each kind. qa-bench audit --output FILE.csv writes all "
        f"{len(audit.flags):,}."
    ]
    return make_table(
        f"Flagged questions in {audit.title}",
        ["Finding", "Question", "Stem", "Detail"],
        rows,
        notes if len(rows) < len(audit.flags) else [],
    )


def _detail(flag: Flag) -> Cell:
    if flag.finding == "uncovered":
        return _excerpt(f"answer: {flag.answer}")
    return _excerpt(f"{flag.where}: {flag.text}")


def _excerpt(text: str) -> Cell:
    return Cell(text, text if len(text) <= _EXCERPT else f"{text[: _EXCERPT - 1].rstrip()}…")


def _remainder(audit: Audit, runs: Sequence[Run]) -> list[Table]:
    """One table, or none without a run that can be scored."""
    scored = [run for run in runs if comparable(run.manifest) == audit.exam_hash and run.exam.key]
    if not scored:
        return []
    (run_group,) = run_groups(scored)
    entries, metric = gather(run_group.rankable, run_group.ids), run_group.metric
    labels = label_entries([entries])
    unclean, uncovered = audit.unclean, audit.ids("uncovered")
    clean = np.array([id_ not in unclean for id_ in run_group.ids])
    gaps = np.array([id_ in uncovered for id_ in run_group.ids])
    headers = ["System", f"All ({len(clean):,})", f"Clean ({clean.sum():,})", "Change"]
    headers += [f"Not covered ({gaps.sum():,})"] if gaps.any() else []
    rows = []
    for entry in sorted(entries, key=lambda entry: -entry.outcomes.of(metric).mean()):
        values = entry.outcomes.of(metric)
        change = float(values[clean].mean() - values.mean()) if clean.any() else None
        row: list[Cell | Value] = [
            labels[entry].text,
            replace(score_cell(float(values.mean()), metric), marks=entry_marks(entry)),
            _score(run_group, values, clean),
            score_cell(change, metric, signed=True),
            _score(run_group, values, gaps),
        ]
        rows.append(row[: len(headers)])
    note = (
        "The clean remainder leaves out duplicates (but for the first in this exam), questions "
        "with repeated options, and those in the corpus. Brackets hold 95% intervals."
    )
    title = f"{METRIC_NAMES[metric]} on the clean remainder of {audit.title}"
    notes = [*entry_notes([(labels[entry].text, entry) for entry in entries]), note]
    return [make_table(title, headers, rows, [*notes, *passage_notes(run_group.clusters)])]


def _score(run_group: RunGroup, values: Values, kept: NDArray[np.bool_]) -> Cell:
    if not kept.any():
        return score_cell(None)
    metric, units = run_group.metric, clusters(list(compress(run_group.exam.questions, kept)))
    return score_cell(
        float(values[kept].mean()), metric, score_interval(values[kept], metric, units)
    )
