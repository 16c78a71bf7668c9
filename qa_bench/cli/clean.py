"""`qa-bench clean`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli.options import WorkspaceFlag


def command(
    remove: Annotated[bool, Option("--remove", help="Delete what is listed.")] = False,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """List, and on request remove, leftovers of crashes and caches that no run uses.

    Runs, indexes and reports stay, and so does whatever a running command is using.

    \b
    Example:
      qa-bench clean --remove
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.runs.clean import clean, leftover_table
    from qa_bench.runs.workspace import Workspace

    root = Workspace(workspace)
    if found := clean(root, remove=remove):
        print_tables([leftover_table(root, found, removed=remove)])
    else:
        print("There is nothing to clean.")
