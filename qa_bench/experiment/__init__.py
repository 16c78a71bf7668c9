"""A config of corpora, exams, systems, grids and seeds, from its TOML file to its tables."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.experiment.outputs import Outputs


def run_experiment(
    config: str | Path,
    workspace: Path = Path(),
    *,
    data: str | Path | None = None,
    dry_run: bool = False,
    force: bool = False,
    reuse: bool = False,
    executor: str | None = None,
    scheduler: str | None = None,
) -> "Outputs":
    """Each step imports what it needs, so that a mistake in the config is reported at once."""
    from qa_bench.experiment.config import read_config

    read = read_config(config)

    from qa_bench.experiment.plan import Plan
    from qa_bench.runs.workspace import Workspace

    place = Workspace(workspace)
    plan = Plan(read, Path(data) if data else None, place.runs, force=force, reuse=reuse)

    from qa_bench.experiment.outputs import Outputs, output_folder, write_outputs
    from qa_bench.experiment.running import Experiment, open_executor

    opening, folder = open_executor(place, executor, scheduler), output_folder(place, plan)
    if dry_run:
        from qa_bench.experiment.preview import plan_tables

        return Outputs(plan_tables(place, plan))
    experiment = Experiment(place, plan)
    with opening as execute:
        experiment.run(execute)
    return write_outputs(experiment, folder)
