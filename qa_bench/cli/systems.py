"""`qa-bench systems`."""

from typing import Annotated

from typer import Argument

from qa_bench.cli.table_options import Format


def command(
    names: Annotated[
        list[str] | None, Argument(metavar="NAME", help="Systems whose settings to list.")
    ] = None,
    format: Format = "table",
) -> None:
    """List the systems, or the settings of some.

    \b
    Example:
      qa-bench systems mappsent-qqaa
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.tasks.catalogue import system_table, systems_table

    print_tables([system_table(name) for name in names] if names else [systems_table()], format)
