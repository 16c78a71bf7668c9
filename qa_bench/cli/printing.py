"""What the API returns, on standard output. Each import waits, so that `--help` is instant."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qa_bench.errors import QABenchError

if TYPE_CHECKING:
    from qa_bench.report.table import Table
    from qa_bench.run import Run


def put(result: object) -> None:
    """Text as it is, and anything else as JSON."""
    from qa_bench.report.render import json_text

    print(result if isinstance(result, str) else json_text(result), end="")


def put_tables(tables: Sequence["Table"], format: str = "table") -> None:
    from qa_bench.report.render import render

    put(render(tables, format))


def one_format(format: str, json: bool) -> str:
    from qa_bench.report.render import format_name

    if json and format.lower() not in ("", "json"):
        raise QABenchError(f"Give --json or --format {format}, not both.")
    return format_name(format or ("json" if json else "table"))


def put_runs(run: "Run", json: bool, measures: Sequence[str] = (), **extra: object) -> None:
    """A run's figures, and those of what came with it: its controls, epochs or other systems."""
    from qa_bench.evaluation.grouping import judge
    from qa_bench.evaluation.records import summarise, verdict_record
    from qa_bench.report.leaderboard import leaderboard_tables
    from qa_bench.report.scorecard import scorecard

    runs = [run, *run.companions]
    if run.companions and run.manifest.solver:
        leaderboard = judge(runs, baseline=run.name)
        if not json:
            return put_tables(leaderboard_tables(leaderboard))
        verdicts = (board.verdict(row) for board in leaderboard.boards for row in board.rows)
        extra["controls"] = {each.manifest.settings["retriever"]: each.name for each in runs[1:]}
        extra["verdict"] = verdict_record(next(filter(None, verdicts), None))
    elif run.companions and json:
        epochs = bool(run.manifest.origin)
        extra["epochs" if epochs else "systems"] = [summarise(each, measures) for each in runs]
        extra = (summarise(runs, measures) if epochs else {}) | extra
    return put(
        summarise(run, measures) | extra if json else "".join(scorecard(r, measures) for r in runs)
    )
