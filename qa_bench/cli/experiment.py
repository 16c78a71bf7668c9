"""`qa-bench experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from qa_bench.cli.options import WorkspaceFlag


def command(
    config: Annotated[
        str,
        Argument(
            metavar="[CONFIG]",
            help="A TOML file, or the name of a shipped config, such as paper.",
        ),
    ] = "demo",
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="FOLDER",
            envvar="QA_BENCH_DATA",
            help="The folder that {data} stands for in the config.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and do nothing.")] = False,
    force: Annotated[
        bool, Option("--force", help="Build its indexes and score its runs again.")
    ] = False,
    reuse: Annotated[
        bool,
        Option(
            "--reuse",
            help="Reuse or resume runs of your own code or an endpoint, whose inputs we can't see.",
        ),
    ] = False,
    executor: Annotated[
        str | None,
        Option("--executor", metavar="local|dask", help="Where runs are scored. Default: local."),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(
            "--scheduler",
            metavar="ADDRESS",
            help="A Dask scheduler's address. Without one, dask starts workers on this machine.",
        ),
    ] = None,
    workspace: WorkspaceFlag = Path(),
) -> None:
    """Run a config's systems on its exams, and write the tables and the report.

    What the workspace already holds is reused. A grid's settings are chosen on dev, and only the
    chosen ones run on test. The exit status is 1 if any run failed.

    \b
    Example:
      qa-bench experiment paper --data ~/exams
    """
    from qa_bench.experiment import run_experiment

    outputs = run_experiment(
        config,
        workspace,
        data=data,
        dry_run=dry_run,
        force=force,
        reuse=reuse,
        executor=executor,
        scheduler=scheduler,
    )

    from qa_bench.cli.printing import print_tables

    print_tables(outputs.tables)
    for line in outputs.lines:
        print(line)
    if outputs.failed:
        raise Exit(1)
