"""`qa-bench audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli import options as flag
from qa_bench.cli.table_options import Format

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write every flagged question, those not covered too, as .csv or .jsonl.",
    ),
]


def command(
    reading: flag.ReadFlags,
    dataset: flag.Dataset = None,
    split: flag.Split = None,
    train: flag.Train = None,
    index: flag.IndexFlag = None,
    language: flag.Language = None,
    output: Output = None,
    format: Format = "table",
    as_json: flag.Json = False,
    workspace: flag.WorkspaceFlag = Path(),
) -> None:
    """Find what in an exam would make a score mislead, and score the runs without it.

    \b
    Example:
      qa-bench audit --dataset arc-easy --index textbooks --output flagged.csv
    """
    from qa_bench.audit.examine import audit_exam
    from qa_bench.audit.findings import audited_runs
    from qa_bench.audit.tables import audit_record, audit_tables
    from qa_bench.cli.printing import print_json, print_tables
    from qa_bench.report.render import format_name
    from qa_bench.runs.request import dataset_or_starter
    from qa_bench.runs.workspace import Workspace

    format = "json" if as_json else format_name(format)
    place = Workspace(workspace)
    audit = audit_exam(
        place,
        dataset_or_starter(dataset),
        split,
        index,
        train=train or (),
        language=language,
        reading=reading.options,
        output=output,
    )
    runs = audited_runs(place, audit)
    if format == "json":
        print_json(audit_record(audit, runs))
    else:
        print_tables(audit_tables(audit, runs), format)
