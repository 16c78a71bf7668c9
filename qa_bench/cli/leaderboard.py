"""`qa-bench leaderboard`."""

from typing import Annotated

from typer import Option

from qa_bench.cli.table_options import Format, Ranking

Order = Annotated[
    str,
    Option("--order", metavar="score|given", help="Best first, or as the runs are named."),
]
Show = Annotated[
    list[str] | None,
    Option(
        "--show",
        metavar="COLUMN,…",
        help="The columns beside the score: ci, delta, p, holm, detectable, needed, accuracy, map, "
        "ties, mrr, recall, tokens, cost, time; for retrievals ndcg@10, r@1, r@5, r@10.",
    ),
]
Caption = Annotated[str | None, Option("--caption", metavar="TEXT", help="The table's title.")]
LatexLabel = Annotated[
    str | None,
    Option("--latex-label", metavar="KEY", help="The table's label in LaTeX, such as tab:main."),
]


def command(
    ranking: Ranking,
    format: Format = "table",
    order: Order = "score",
    show: Show = None,
    caption: Caption = None,
    latex_label: LatexLabel = None,
) -> None:
    """Rank runs, with intervals and paired tests.

    Runs that differ only in seed are one row. Only runs on the same questions and key share a
    ranking.

    \b
    Example:
      qa-bench leaderboard --baseline lucene --by subject --format markdown
    """
    from qa_bench.report.render import format_name
    from qa_bench.report.tables.layout import Layout
    from qa_bench.report.tables.leaderboard import render_leaderboard

    format, layout = format_name(format), Layout(order, show or (), caption, latex_label)
    print(render_leaderboard(ranking.load(), format, layout), end="")
