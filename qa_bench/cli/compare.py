"""`qa-bench compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_bench.cli.options import WorkspaceFlag
from qa_bench.cli.table_options import Common, Datasets, Format, Splits

_RUN = "A run's name or folder, a glob, a system's name or a row's label. Seeds are averaged."
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write a row per question, as .csv or .jsonl."),
]


def command(
    a: Annotated[str, Argument(metavar="A", help=_RUN)],
    b: Annotated[str, Argument(metavar="B", help="Likewise.")],
    output: Output = None,
    format: Format = "table",
    common: Common = False,
    datasets: Datasets = None,
    splits: Splits = None,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Compare two runs: what differs, the paired test, and the questions that flipped.

    \b
    Example:
      qa-bench compare lucene mappsent-qa --split test --output questions.csv
    """
    from qa_bench.evaluation.comparison import compare, load_sides, question_records
    from qa_bench.evaluation.selection import Filters
    from qa_bench.progress import log
    from qa_bench.report.export import export_records
    from qa_bench.report.tables.comparison import render_comparison
    from qa_bench.runs.workspace import Workspace

    filters = Filters(datasets=datasets or (), splits=splits or ())
    first, second = load_sides(Workspace(workspace), (a, b), filters)
    comparison = compare(first, second, common=common)
    text = render_comparison(comparison, format)
    if output is not None:
        export_records(question_records(comparison), output)
        log.info("Wrote %s.", output)
    print(text, end="")
