"""`qa-bench import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_bench.cli.options import Force, Json, Name, ReadFlags, Split, WorkspaceFlag


def command(
    reading: ReadFlags,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A TREC run, an id,answer table, or a log of lm-evaluation-harness or Inspect.",
        ),
    ],
    dataset: Annotated[
        str | None,
        Option(
            "--dataset",
            metavar="PATH|NAME",
            help="The exam that was answered. Default: the one that a log holds, or else starter.",
        ),
    ] = None,
    split: Split = None,
    take: Annotated[
        str | None,
        Option(
            "--take",
            metavar="NAME",
            help="Which answers to take: a table's column, a harness metric (acc_norm) or filter, "
            "or an Inspect scorer.",
        ),
    ] = None,
    name: Name = None,
    label: Annotated[
        str | None, Option("--label", metavar="TEXT", help="What tables call its row.")
    ] = None,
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
    from qa_bench.imports.saving import epoch_figures, import_runs
    from qa_bench.runs.workspace import Workspace

    runs = import_runs(
        Workspace(workspace),
        file,
        name=name,
        force=force,
        options=reading.options,
        dataset=dataset,
        split=split,
        take=take,
        label=label,
    )
    if as_json:
        print_run(runs[0], as_json, epoch_figures(runs) if len(runs) > 1 else {})
    else:
        for run in runs:
            print_run(run, as_json)
