"""`qa-bench doctor`."""

from pathlib import Path

from typer import Exit

from qa_bench.cli import options as flag


def command(workspace: flag.WorkspaceFlag = Path()) -> None:
    """Check Java, Lucene, the libraries and the workspace, and say how to fix what is wrong.

    Exits with 1 if anything is broken. A missing extra is not a fault.

    \b
    Example:
      qa-bench doctor
    """
    from qa_bench.cli.printing import print_tables
    from qa_bench.report.table import make_table
    from qa_bench.runs.workspace import Workspace
    from qa_bench.tasks.doctor import examine

    findings = list(examine(Workspace(workspace)))
    print_tables([make_table("", ["Part", "State", "Detail"], findings)])
    if any(finding.state == "broken" for finding in findings):
        raise Exit(1)
