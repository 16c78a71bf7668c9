"""`qa-bench evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qa_bench.cli.options import Force, Json, Name, ReadFlags, RunArgument, WorkspaceFlag

Key = Annotated[
    Path | None,
    Option(
        "--key",
        metavar="FILE",
        help="The right answers, for a run made without them. Saves a new run with its scores.",
    ),
]


def command(
    reading: ReadFlags,
    run: RunArgument,
    as_json: Json = False,
    key: Key = None,
    name: Name = None,
    force: Force = False,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Print a saved run's accuracy, ties, MRR and MAP, without running it again.

    \b
    Example:
      qa-bench evaluate lucene --json
    """
    from qa_bench.cli.printing import print_run
    from qa_bench.errors import QABenchError
    from qa_bench.runs.store import find_run
    from qa_bench.runs.workspace import Workspace

    found = find_run(Workspace(workspace), run)
    if key is not None:
        from qa_bench.imports.saving import attach_key

        found = attach_key(Workspace(workspace), found, key, reading.options, name, force)
    elif name or force or reading != ReadFlags():
        raise QABenchError("Without --key FILE, evaluate takes only --json and --workspace.")
    print_run(found, as_json)
