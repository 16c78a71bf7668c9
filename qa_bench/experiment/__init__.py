"""A config of corpora, exams, systems, grids and seeds, from its TOML file to its tables."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.experiment.outputs import Outputs


def run_experiment(
    config: str | Path,
    workspace: Path = Path(),
    *,
    data: Path | None = None,
    dry_run: bool = False,
    force: bool = False,
    reuse: bool = False,
    executor: str | None = None,
    scheduler: str | None = None,
) -> "Outputs":
    """Each step imports what it needs, so that a mistake in the config is reported at once."""
    from qa_bench.experiment.config import read_config

    read = read_config(config)

    from qa_bench.experiment.executors.choice import open_executor
    from qa_bench.experiment.outputs import Outputs, write_outputs
    from qa_bench.experiment.plan import make_plan
    from qa_bench.experiment.preview import preview_tables
    from qa_bench.experiment.running import run_plan
    from qa_bench.runs.workspace import Workspace

    place = Workspace(workspace)
    opening = open_executor(place, executor, scheduler)
    plan = make_plan(read, data, place.runs)
    if dry_run:
        return Outputs(tuple(preview_tables(place, plan, force=force, reuse=reuse)))
    with opening as execute:
        results = run_plan(place, plan, execute, force=force, reuse=reuse)
    return write_outputs(place, results)
