"""`qa-bench runs`."""

from pathlib import Path

from qa_bench.cli.options import WorkspaceFlag
from qa_bench.cli.table_options import Format


def command(format: Format = "table", workspace: WorkspaceFlag = Path()) -> None:
    """List the saved runs: date, system, exam, index and changed settings.

    \b
    Example:
      qa-bench runs
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.evaluation.selection import no_runs
    from qa_bench.progress import log
    from qa_bench.report.tables.run_list import run_list
    from qa_bench.runs.workspace import Workspace

    table = run_list(Workspace(workspace))
    if not table.rows:
        log.info("%s", no_runs(Workspace(workspace)))
    if table.rows or format != "table":
        print_tables([table], format)
