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
    from qa_bench.page import write_report
    from qa_bench.runs.workspace import Workspace

    files = write_report(Workspace(ranking.workspace), ranking.load(), output, title, plots=plots)
    print(*files, sep="\n")
