"""`qa-bench report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli.table_options import Ranking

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
    ranking: Ranking, output: Output = None, plots: Plots = None, title: Title = "qa-bench report"
) -> None:
    """Write one HTML page: results, plots, and every answer's evidence.

    The page opens from disk and makes no request. It holds the exam's text and key.

    \b
    Example:
      qa-bench report -o report.html --plots figures
    """
    from qa_bench.progress import log
    from qa_bench.report.plots import export_plots
    from qa_bench.runs.workspace import Workspace
    from qa_bench.tasks.report import write_report

    workspace, leaderboard = Workspace(ranking.workspace), ranking.load()
    print(write_report(workspace, leaderboard, output or workspace.root / "report.html", title))
    if plots and not leaderboard.boards:
        log.warning("Warning: no run has a rank, so there are no plots.")
    elif plots:
        print(*export_plots(leaderboard.boards, plots), sep="\n")
