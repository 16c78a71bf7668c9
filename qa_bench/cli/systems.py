"""`qa-bench systems`."""

from typing import Annotated

from typer import Argument, Option

from qa_bench.cli.table_options import Format


def command(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Systems or retrievers whose settings to list."),
    ] = None,
    retrievers: Annotated[
        bool,
        Option("--retrievers", help="List the retrievers alone. CSV and JSON hold one list."),
    ] = False,
    format: Format = "table",
) -> None:
    """List the systems and retrievers, or the settings of some.

    \b
    Example:
      qa-bench systems mappsent-qqaa
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.tasks.catalogue import catalogue_tables, named_table

    systems, of_retrievers = catalogue_tables()
    both = [systems] if format.lower() in ("csv", "json") else [systems, of_retrievers]
    print_tables(
        [*map(named_table, names or ())] or ([of_retrievers] if retrievers else both), format
    )
