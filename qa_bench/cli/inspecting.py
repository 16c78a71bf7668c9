"""The commands that look into an exam, the workspace or the installation."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import qa_bench as qb
from qa_bench.cli import flags
from qa_bench.errors import QABenchError


def audit(
    reading: flags.ReadFlags,
    dataset: flags.Dataset = None,
    split: flags.Split = None,
    train: flags.Train = None,
    index: flags.Index = None,
    language: flags.Language = None,
    output: Annotated[
        Path | None,
        flags.output("Write every flagged question, those not covered too, as .csv or .jsonl."),
    ] = None,
    format: flags.Format = "table",
    as_json: flags.Json = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """Find what in an exam would make a score mislead, and score the runs without it.

    \b
    Example:
      qa-bench audit --dataset arc-easy --index textbooks --output flagged.csv
    """
    from qa_bench.cli.printing import print_audit
    from qa_bench.report.render import format_name

    format = format_name(format)
    if as_json and format not in ("table", "json"):
        raise QABenchError(f"Give --json or --format {format}, not both.")
    found = qb.audit(
        dataset,
        split,
        train=train,
        index=index,
        language=language,
        reading=reading.options,
        output=output,
        workspace=workspace,
    )
    print_audit(found, "json" if as_json else format, workspace)


def convert(
    reading: flags.ReadFlags,
    dataset: Annotated[
        str, Argument(metavar="FILE", help="An exam's file, its folder, or a known name.")
    ],
    split: flags.Split = None,
) -> None:
    """Print an exam as it was understood, in the canonical JSON Lines form.

    \b
    Example:
      qa-bench convert quiz.xlsx > quiz.jsonl
    """
    print(qb.convert(dataset, split, reading=reading.options), end="")


def runs(format: flags.Format = "table", workspace: flags.Workspace = Path()) -> None:
    """List the saved runs: date, system, exam, index and changed settings.

    \b
    Example:
      qa-bench runs
    """
    from qa_bench.cli.printing import print_tables

    table = qb.runs(workspace=workspace)
    if table.rows or format.lower() != "table":
        print_tables([table], format)


def systems(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Systems or retrievers whose settings to list."),
    ] = None,
    retrievers: Annotated[
        bool, Option("--retrievers", help="Retrievers alone. CSV and JSON hold one list.")
    ] = False,
    format: flags.Format = "table",
) -> None:
    """List the systems and retrievers, or the settings of some.

    \b
    Example:
      qa-bench systems mappsent-qqaa
    """
    from qa_bench.cli.printing import print_tables

    tables = qb.systems(names, retrievers=retrievers)
    print_tables(tables[:1] if not names and format.lower() in ("csv", "json") else tables, format)


def datasets(as_json: flags.Json = False) -> None:
    """List the exams that --dataset knows by name, with their splits, licences and citations.

    \b
    Example:
      qa-bench datasets
    """
    from qa_bench.cli.printing import print_json
    from qa_bench.exams.catalogue import catalogue_text

    if as_json:
        print_json(qb.datasets())
    else:
        print(catalogue_text())


def doctor(workspace: flags.Workspace = Path()) -> None:
    """Check Java, Lucene, the libraries and the workspace, and say how to fix what is wrong.

    Exits with 1 if anything is broken. A missing extra is not a fault.

    \b
    Example:
      qa-bench doctor
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.report.table import make_table

    findings = qb.doctor(workspace=workspace)
    print_tables([make_table("", ["Part", "State", "Detail"], findings)])
    if any(finding.state == "broken" for finding in findings):
        raise Exit(1)


def clean(
    remove: Annotated[bool, Option("--remove", help="Delete what is listed.")] = False,
    workspace: flags.Workspace = Path(),
) -> None:
    """List, and on request remove, leftovers of crashes and caches that no run uses.

    Runs, indexes and reports stay, and so does whatever a running command is using.

    \b
    Example:
      qa-bench clean --remove
    """
    from qa_bench.cli.printing import print_leftovers

    print_leftovers(qb.clean(remove=remove, workspace=workspace), remove, workspace)
