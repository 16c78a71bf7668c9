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
    from qa_bench.cli.printing import print_json, print_tables
    from qa_bench.errors import QABenchError
    from qa_bench.evaluation.audit.findings import audited_runs
    from qa_bench.progress import log
    from qa_bench.report.render import format_name
    from qa_bench.report.tables.audit import audit_record, export_flags, tables_for
    from qa_bench.runs.request import dataset_or_starter
    from qa_bench.runs.workspace import Workspace
    from qa_bench.tasks.audit import audit_exam

    format = "json" if as_json else format_name(format)
    if output is not None and output.suffix.lower() not in (".csv", ".jsonl"):
        raise QABenchError(f"--output {output}: name a file that ends in .csv or .jsonl.")
    place = Workspace(workspace)
    audit = audit_exam(
        place,
        dataset_or_starter(dataset),
        split,
        index,
        train=train or (),
        language=language,
        reading=reading.options,
    )
    if output is not None:
        export_flags(audit, output)
        log.info("Wrote %s.", output)
    runs = audited_runs(place, audit)
    if format == "json":
        print_json(audit_record(audit, runs))
    else:
        print_tables(tables_for(audit, runs), format)
