"""Flags of the commands that compare stored runs."""

from typing import Annotated

from typer import Option

Format = Annotated[
    str, Option("--format", metavar="FORMAT", help="table, markdown, latex, csv or json.")
]
Baseline = Annotated[
    str | None,
    Option(
        "--baseline",
        metavar="RUN",
        help="The row to test the others against. Default: lucene if there is one such row, else "
        "the best.",
    ),
]
Common = Annotated[
    bool,
    Option(
        "--common",
        help="Compare on the questions that the runs share, as for a --limit run and a full one.",
    ),
]
Systems = Annotated[
    list[str] | None,
    Option("--system", metavar="NAME", help="Only this system's runs. Repeat it, or give a glob."),
]
Datasets = Annotated[
    list[str] | None, Option("--dataset", metavar="NAME", help="Only runs on this dataset.")
]
Splits = Annotated[
    list[str] | None, Option("--split", metavar="SPLIT", help="Only runs on this split.")
]
