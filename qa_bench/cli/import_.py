"""`qa-bench import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from qa_bench.cli.options import Dataset, Force, Json, Name, ReadFlags, Split, WorkspaceFlag


def command(
    reading: ReadFlags,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A TREC run, an id,answer table, or lm-evaluation-harness samples."
        ),
    ],
    dataset: Dataset = None,
    split: Split = None,
    name: Name = None,
    force: Force = False,
    as_json: Json = False,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Save another system's answers as a run, to stand beside the baselines.

    \b
    Example:
      qa-bench import answers.csv --dataset arc-easy --split dev --name my-model
    """
    from qa_bench.cli.printing import print_run
    from qa_bench.data.datasets import STARTER, load_exam
    from qa_bench.progress import log
    from qa_bench.tasks.imports import import_run
    from qa_bench.workspace.layout import Workspace

    if dataset is None:
        log.info("No --dataset was given, so the answers are taken to be for the starter exam.")
    dataset = STARTER if dataset is None else dataset
    exam = load_exam(dataset, split, reading.options)
    run = import_run(
        Workspace(workspace), file, exam, name, force, options=reading.options, dataset=dataset
    )
    print_run(run, as_json)
