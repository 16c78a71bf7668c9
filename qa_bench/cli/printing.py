"""Results on standard output. Import this inside a command: it loads NumPy and Rich."""

from collections.abc import Mapping, Sequence
from typing import Any

from qa_bench.evaluation.summary import summarise
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import render
from qa_bench.report.table import Table
from qa_bench.report.tables.scorecard import scorecard
from qa_bench.run import Run


def print_run(run: Run, as_json: bool, extra: Mapping[str, Any] = {}) -> None:
    """The run's figures. `extra` adds fields to the JSON object."""
    print(json_text({**summarise(run), **extra}) if as_json else scorecard(run), end="")


def print_controlled(runs: Sequence[Run], as_json: bool) -> None:
    """The figures of a run, and the verdict of the controls that follow it."""
    from qa_bench.evaluation.leaderboard import LeaderboardOptions, build_leaderboard
    from qa_bench.report.tables.evidence import verdict_record
    from qa_bench.report.tables.leaderboard import leaderboard_tables

    run, leaderboard = runs[0], build_leaderboard(runs, LeaderboardOptions(runs[0].name))
    if as_json:
        found = (verdict for board in leaderboard.boards for verdict in board.verdicts.values())
        controls = {each.manifest.settings["retriever"]: each.name for each in runs[1:]}
        more = {"controls": controls, "verdict": verdict_record(next(found, None))}
        print_run(run, as_json, {"cached": run.cached, **more})
    else:
        print_tables(leaderboard_tables(leaderboard))


def print_tables(tables: Sequence[Table], format: str = "table") -> None:
    print(render(tables, format), end="")


def print_json(value: object) -> None:
    print(json_text(value), end="")
