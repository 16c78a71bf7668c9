"""`qa-bench leaderboard`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli.options import RunsArgument, WorkspaceFlag
from qa_bench.cli.table_options import Baseline, Common, Datasets, Format, Splits, Systems

By = Annotated[
    list[str] | None,
    Option(
        "--by",
        metavar="FIELD",
        help="Also score by a metadata field such as subject, or by weak-points: short-answer, "
        "numeric-answer, all-or-none and negated-stem. Repeat it for several.",
    ),
]


def command(
    runs: RunsArgument = None,
    baseline: Baseline = None,
    by: By = None,
    format: Format = "table",
    common: Common = False,
    systems: Systems = None,
    datasets: Datasets = None,
    splits: Splits = None,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Rank runs, with intervals and paired tests.

    Runs that differ only in seed are one row. Only runs on the same questions and key share a
    ranking.

    \b
    Example:
      qa-bench leaderboard --baseline lucene --by subject --format markdown
    """
    from qa_bench.report.leaderboard import LeaderboardOptions, load_leaderboard
    from qa_bench.report.leaderboard_tables import render_leaderboard
    from qa_bench.report.render import format_name
    from qa_bench.workspace.layout import Workspace

    format = format_name(format)
    options = LeaderboardOptions(
        baseline, by or (), common, systems or (), datasets or (), splits or ()
    )
    leaderboard = load_leaderboard(Workspace(workspace), runs or (), options)
    print(render_leaderboard(leaderboard, format), end="")
