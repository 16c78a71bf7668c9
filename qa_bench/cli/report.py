"""`qa-bench report`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli.leaderboard import By
from qa_bench.cli.options import RunsArgument, WorkspaceFlag
from qa_bench.cli.table_options import Baseline, Common, Datasets, Splits, Systems

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE.html",
        help="Where to write it. Default: report.html in the workspace.",
    ),
]
Plots = Annotated[
    Path | None,
    Option(
        "--plots",
        metavar="FOLDER",
        file_okay=False,
        help="Also write each plot there, as SVG and PDF.",
    ),
]
Title = Annotated[str, Option("--title", metavar="TEXT", help="The page's heading.")]


def command(
    runs: RunsArgument = None,
    output: Output = None,
    plots: Plots = None,
    title: Title = "qa-bench report",
    baseline: Baseline = None,
    by: By = None,
    common: Common = False,
    systems: Systems = None,
    datasets: Datasets = None,
    splits: Splits = None,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Write one HTML page: results, plots, and every answer's evidence.

    The page opens from disk and makes no request. It holds the exam's text and key.

    \b
    Example:
      qa-bench report -o report.html --plots figures
    """
    from qa_bench.progress import log
    from qa_bench.report.html.page import write_page
    from qa_bench.report.leaderboard import LeaderboardOptions, load_leaderboard
    from qa_bench.report.plots import export_plots
    from qa_bench.workspace.layout import Workspace

    options = LeaderboardOptions(
        baseline, by or (), common, systems or (), datasets or (), splits or ()
    )
    path = output or workspace / "report.html"
    # Evidence is millions of small objects with no cycle: a third of the time went on seeking one.
    gc.disable()
    try:
        leaderboard = load_leaderboard(Workspace(workspace), runs or (), options)
        print(write_page(Workspace(workspace), leaderboard, path, title))
    finally:
        gc.enable()
    if plots and not leaderboard.boards:
        log.warning("Warning: no run has a rank, so there are no plots.")
    elif plots:
        print(*export_plots(leaderboard.boards, plots), sep="\n")
