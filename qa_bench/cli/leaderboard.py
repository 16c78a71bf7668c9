"""`qa-bench leaderboard`."""

from qa_bench.cli.table_options import Format, Ranking


def command(ranking: Ranking, format: Format = "table") -> None:
    """Rank runs, with intervals and paired tests.

    Runs that differ only in seed are one row. Only runs on the same questions and key share a
    ranking.

    \b
    Example:
      qa-bench leaderboard --baseline lucene --by subject --format markdown
    """
    from qa_bench.report.render import format_name
    from qa_bench.report.tables.leaderboard import render_leaderboard

    format = format_name(format)
    print(render_leaderboard(ranking.load(), format), end="")
