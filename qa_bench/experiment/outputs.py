"""What an experiment leaves in `reports/<config>/`: its tables in every format, and its report."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qa_bench.audit.examine import audit_exam
from qa_bench.audit.findings import Audit
from qa_bench.audit.summary import audit_summary
from qa_bench.evaluation.leaderboard import Leaderboard, LeaderboardOptions, build_leaderboard
from qa_bench.experiment.executors.contract import failure
from qa_bench.experiment.running import Results
from qa_bench.experiment.tables import grid_table, pooled_table, published_tables
from qa_bench.files.writing import write_file
from qa_bench.page.analysis import write_report
from qa_bench.progress import log
from qa_bench.report.render import render
from qa_bench.report.table import Table, make_table, notes_once, one_line, transposed
from qa_bench.report.tables.lead import lead
from qa_bench.report.tables.leaderboard import leaderboard_tables, render_leaderboard
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace, folder_name

REPORT = "report.html"
_EXTENSIONS = {"markdown": "md", "latex": "tex", "csv": "csv", "json": "json"}
_OURS = re.compile(
    r"(leaderboard|pooled|published|audit|grid-\d+-.*)\.(md|tex|csv|json)|report\.html"
)

Failures = list[tuple[str, str]]


@dataclass(frozen=True)
class Outputs:
    tables: tuple[Table, ...]
    """For the terminal: every table that was written, and then any failures."""
    lines: tuple[str, ...] = ()
    """What follows them: each exam's result in a sentence, the paths and the config's notes."""
    failed: bool = False
    report: Path | None = None
    runs: tuple[Run, ...] = ()


def write_outputs(workspace: Workspace, results: Results) -> Outputs:
    log.info("Runs scored: %d. Reused: %d.", results.scored, results.reused)
    failures = list(results.failures)
    audits = list(_audits(workspace, results, failures)) if results.plan.config.values.audit else []
    runs = results.runs
    if not runs:
        return Outputs(_failure_tables(failures), failed=True)
    leaderboard = _leaderboard(results, runs, failures)
    grids, published = dict(_grids(results)), list(published_tables(results))
    audited = [audit_summary(audits, leaderboard.boards)] if audits else []
    pooled = []
    if results.plan.pool:
        with _recording("The config's `pool`", failures):
            pooled.append(pooled_table(results, leaderboard))
    layout = results.plan.config.layout()
    others = {"pooled": pooled, "published": published, "audit": audited}
    others |= {name: [table] for name, table in grids.items()}
    files: dict[str, Callable[[str], str]] = {
        "leaderboard": partial(render_leaderboard, leaderboard, layout=layout)
    }
    for name, own in others.items():
        if own:
            files[name] = partial(render, layout.labelled(own, f"-{name}"))
    folder = workspace.root / "reports" / folder_name(results.plan.config.name)
    extra = [*pooled, *published, *grids.values(), *_failure_tables(failures)]
    with workspace.cache.lock(folder):
        written = set()
        for name, text in files.items():
            for format, extension in _EXTENSIONS.items():
                write_file(folder / f"{name}.{extension}", text(format))
                written.add(f"{name}.{extension}")
        with _recording("The report", failures):
            write_report(
                workspace, leaderboard, folder / REPORT, results.plan.title, extra, layout.order
            )
            written.add(REPORT)
        # A table of an earlier version of the config would pass for a result of this one.
        for file in folder.iterdir():
            if _OURS.fullmatch(file.name) and file.name not in written:
                file.unlink()
    tables = (
        *leaderboard_tables(leaderboard, layout),
        *grids.values(),
        *pooled,
        *published,
        *map(transposed, audited),
    )
    leads = tuple(f"{b.title}: {b.rows[0].label} {lead(b)}" for b in leaderboard.boards)
    report = folder / REPORT if REPORT in written else None
    lines = ["", *leads, *(["", f"Tables: {folder}", f"Report: {report}"] if report else [])]
    if (notes := results.plan.config.values.notes) and not failures:
        lines += ["", *notes]
    shown = (*notes_once(tables), *_failure_tables(failures))
    return Outputs(shown, tuple(map(one_line, lines)), bool(failures), report, tuple(runs))


def _leaderboard(results: Results, runs: Sequence[Run], failures: Failures) -> Leaderboard:
    """A baseline that failed, or a field that no exam has, must not cost the user the tables."""
    values = results.plan.config.values
    labelled = (
        run.name
        for result in results.sweeps
        if values.baseline and result.sweep.section.label == values.baseline
        for exam_split in result.sweep.exam_splits
        for run in result.chosen_runs(exam_split)
    )
    with _recording("The config's `baseline` or `by`", failures):
        options = LeaderboardOptions(next(labelled, values.baseline), values.by)
        return build_leaderboard(runs, options)
    return build_leaderboard(runs)


def _grids(results: Results) -> Iterator[tuple[str, Table]]:
    places = [(result, s) for result in results.sweeps for s in result.sweep.tuning]
    for number, (result, exam_split) in enumerate(places, 1):
        if table := grid_table(result, exam_split):
            words = f"{result.sweep.label[:30]} {exam_split.exam[:20]}".lower()
            yield "-".join([f"grid-{number}", *(re.findall(r"\w+", words) or ["x"])]), table


def _audits(workspace: Workspace, results: Results, failures: Failures) -> Iterator[Audit]:
    for exam_split in results.plan.exam_splits:
        request = exam_split.request
        if request.limit:
            log.info("%s is a sample, so it is not audited.", exam_split.title)
            continue
        with _recording(f"The audit of {exam_split.title}", failures):
            yield audit_exam(
                workspace,
                str(request.dataset),
                request.split,
                results.indexes.get(request.index or "", request.index),
                train=[str(train) for train in request.train],
                language=request.language,
                reading=request.reading,
            )


@contextmanager
def _recording(what: str, failures: Failures) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failures.append((what, failure(error)))


def _failure_tables(failures: Sequence[tuple[str, str]]) -> tuple[Table, ...]:
    return (make_table("Failed", ["What", "Why"], failures),) if failures else ()
