"""The report: one HTML file that holds its own styles, scripts and data."""

from pathlib import Path

from qa_bench.evaluation.leaderboard import Leaderboard
from qa_bench.page import analysis
from qa_bench.page.page import TITLE
from qa_bench.progress import log
from qa_bench.report.plots import export_plots
from qa_bench.runs.workspace import Workspace


def write_report(
    workspace: Workspace,
    leaderboard: Leaderboard,
    output: Path | None = None,
    title: str = TITLE,
    *,
    plots: Path | None = None,
) -> list[Path]:
    """Write the page, and with `plots` each plot into that folder. The page is listed first."""
    page = analysis.write_report(
        workspace, leaderboard, output or workspace.root / "report.html", title
    )
    if plots and not leaderboard.boards:
        log.warning("Warning: no run has a rank, so there are no plots.")
    return [page, *(export_plots(leaderboard.boards, plots) if plots else ())]
