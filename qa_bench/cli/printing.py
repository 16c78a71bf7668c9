"""What the API returns, on standard output. Import this inside a command: it loads NumPy."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_bench.evaluation.summary import summarise
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import render
from qa_bench.report.table import Table
from qa_bench.report.tables.scorecard import scorecard
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from qa_bench.audit.findings import Audit
    from qa_bench.experiment.preview import DryRun
    from qa_bench.runs.clean import Leftover


def print_tables(tables: Sequence[Table], format: str = "table") -> None:
    print(render(tables, format), end="")


def print_json(value: object) -> None:
    print(json_text(value), end="")


def print_run(run: Run, as_json: bool, extra: Mapping[str, Any] = {}) -> None:
    """The run's figures. `extra` adds fields to the JSON object."""
    print(json_text({**summarise(run), **extra}) if as_json else scorecard(run), end="")


def print_scored(run: Run, as_json: bool) -> None:
    """The figures of a run just asked for, and the verdict of its controls if it has any."""
    if not run.companions:
        print_run(run, as_json, {"cached": run.cached})
        return
    from qa_bench.evaluation.leaderboard import LeaderboardOptions, build_leaderboard
    from qa_bench.report.tables.evidence import verdict_record
    from qa_bench.report.tables.leaderboard import leaderboard_tables

    leaderboard = build_leaderboard([run, *run.companions], LeaderboardOptions(run.name))
    if as_json:
        found = (verdict for board in leaderboard.boards for verdict in board.verdicts.values())
        controls = {each.manifest.settings["retriever"]: each.name for each in run.companions}
        more = {"controls": controls, "verdict": verdict_record(next(found, None))}
        print_run(run, as_json, {"cached": run.cached, **more})
    else:
        print_tables(leaderboard_tables(leaderboard))


def print_imported(run: Run, as_json: bool) -> None:
    from qa_bench.imports.saving import epoch_figures

    runs = [run, *run.companions]
    if as_json:
        print_run(run, as_json, epoch_figures(runs) if run.companions else {})
    else:
        print(*map(scorecard, runs), sep="", end="")


def print_dry_run(plan: "DryRun", as_json: bool) -> None:
    from qa_bench.experiment.preview import dry_run_record, dry_run_text

    print(json_text(dry_run_record(plan)) if as_json else dry_run_text(plan), end="")


def print_answers(runs: Sequence[Run], as_json: bool) -> None:
    from qa_bench.report.tables.answers import answer_records, answer_tables

    [question] = runs[0].exam.questions
    if as_json:
        print_json(answer_records(question, runs))
    else:
        print_tables(answer_tables(question, runs))


def print_audit(audit: "Audit", format: str, workspace: Path) -> None:
    from qa_bench.audit.findings import audited_runs
    from qa_bench.audit.tables import audit_record, audit_tables

    runs = audited_runs(Workspace(workspace), audit)
    if format == "json":
        print_json(audit_record(audit, runs))
    else:
        print_tables(audit_tables(audit, runs), format)


def print_leftovers(found: "list[Leftover]", removed: bool, workspace: Path) -> None:
    from qa_bench.runs.clean import leftover_table

    if found:
        print_tables([leftover_table(Workspace(workspace), found, removed=removed)])
    else:
        print("There is nothing to clean.")
