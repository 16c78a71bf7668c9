"""What the API returns, on standard output. Import this inside a command: it loads NumPy."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_bench.evaluation.metrics import measure
from qa_bench.evaluation.statistics import clusters, score_interval
from qa_bench.evaluation.summary import summarise
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import render
from qa_bench.report.table import Table
from qa_bench.report.tables.scorecard import scorecard
from qa_bench.run import Run
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from qa_bench.audit.findings import Audit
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
    runs = [run, *run.companions]
    if as_json:
        print_run(
            run, as_json, epoch_figures(runs) if run.companions and run.manifest.origin else {}
        )
    else:
        print(*map(scorecard, runs), sep="", end="")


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


def epoch_figures(runs: Sequence[Run]) -> dict[str, Any]:
    """The mean of each figure over a log's epochs, and under `epochs` each one's own."""
    each = [summarise(run) for run in runs]
    names = [name for name, value in each[0].items() if isinstance(value, float)]
    means = {name: np.mean([figures[name] for figures in each]).item() for name in names}
    if each[0]["ci"]:
        metric, units = each[0]["metric"], clusters(runs[0].exam.questions)
        values = np.mean([measure(run).of(metric) for run in runs], axis=0)
        means["ci"] = list(score_interval(values, metric, units))
    return {**means, "epochs": each}
