"""The commands that judge and compare stored runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qa_bench as qb
from qa_bench.cli import flags

_SIDE = "A run's name or folder, a glob, a system's name or a row's label. Seeds are averaged."


def evaluate(
    reading: flags.ReadFlags,
    run: Annotated[
        str, Argument(metavar="RUN", help="A run's name or folder, or a system's name.")
    ],
    as_json: flags.Json = False,
    key: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The right answers, for a run made without them. Saves a new run with its scores.",
        ),
    ] = None,
    name: flags.Name = None,
    force: flags.Force = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """Print a saved run's figures, without running it again.

    \b
    Example:
      qa-bench evaluate lucene --json
    """
    from qa_bench.api import judged_run
    from qa_bench.cli.printing import print_run

    print_run(judged_run(run, key, reading.options, name, force, workspace), as_json)


def leaderboard(
    ranking: flags.RankFlags,
    format: flags.Format = "table",
    order: Annotated[
        str, Option(metavar="score|given", help="Best first, or as the runs are named.")
    ] = "score",
    show: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN,…",
            help="The columns beside the score: ci, delta, p, holm, detectable, needed, accuracy, "
            "map, ties, mrr, recall, tokens, cost, time; for retrievals ndcg@10, r@1, r@5, r@10.",
        ),
    ] = None,
    caption: Annotated[str | None, Option(metavar="TEXT", help="The table's title.")] = None,
    latex_label: Annotated[
        str | None, Option(metavar="KEY", help="The table's label in LaTeX, such as tab:main.")
    ] = None,
) -> None:
    """Rank runs, with intervals and paired tests.

    Runs that differ only in seed are one row. Only runs on the same questions and key share a
    ranking.

    \b
    Example:
      qa-bench leaderboard --baseline lucene --by subject --format markdown
    """
    text = qb.leaderboard_text(
        format=format,
        order=order,
        show=show,
        caption=caption,
        latex_label=latex_label,
        **vars(ranking),
    )
    print(text, end="")


def compare(
    a: Annotated[str, Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, Argument(metavar="B", help="Likewise.")],
    output: Annotated[
        Path | None, flags.output("Write a row per question, as .csv or .jsonl.")
    ] = None,
    format: flags.Format = "table",
    common: flags.Common = False,
    datasets: flags.Datasets = None,
    splits: flags.Splits = None,
    workspace: flags.Workspace = Path(),
) -> None:
    """Compare two runs: what differs, the paired test, and the questions that flipped.

    \b
    Example:
      qa-bench compare lucene mappsent-qa --split test --output questions.csv
    """
    text = qb.compare_text(
        a,
        b,
        format=format,
        output=output,
        common=common,
        datasets=datasets,
        splits=splits,
        workspace=workspace,
    )
    print(text, end="")


def report(
    ranking: flags.RankFlags,
    output: Annotated[
        Path | None,
        flags.output("Where to write it. Default: report.html in the workspace.", "FILE.html"),
    ] = None,
    plots: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", file_okay=False, help="Also write each plot there, as SVG and PDF."
        ),
    ] = None,
    title: Annotated[str, Option(metavar="TEXT", help="The page's heading.")] = "qa-bench report",
) -> None:
    """Write one HTML page: results, plots, and every answer's evidence.

    The page opens from disk and makes no request. It holds the exam's text and key.

    \b
    Example:
      qa-bench report -o report.html --plots figures
    """
    print(*qb.report(output=output, plots=plots, title=title, **vars(ranking)), sep="\n")
