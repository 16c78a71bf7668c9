"""The table formats, by name."""

from collections.abc import Callable, Sequence

from qa_bench.errors import unknown
from qa_bench.report.formats.csv import render_csv
from qa_bench.report.formats.json import render_json
from qa_bench.report.formats.latex import render_latex
from qa_bench.report.formats.markdown import render_markdown
from qa_bench.report.formats.terminal import render_terminal
from qa_bench.report.table import Table

FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "table": render_terminal,
    "markdown": render_markdown,
    "latex": render_latex,
    "csv": render_csv,
    "json": render_json,
}


def format_name(given: str) -> str:
    """The format that a user means, in any letter case."""
    if given.lower() not in FORMATS:
        raise unknown("format", given, FORMATS)
    return given.lower()


def render(tables: Sequence[Table], format: str = "table") -> str:
    """The tables as text that ends in a line break."""
    return FORMATS[format_name(format)](tables)
