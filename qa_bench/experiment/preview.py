"""What `--dry-run` shows. Nothing is built, run or written."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from qa_bench.errors import QABenchError
from qa_bench.experiment.estimates import Estimate, estimate, estimate_table
from qa_bench.experiment.plan import Plan, Sweep
from qa_bench.experiment.sources import ExamSplit
from qa_bench.progress import log
from qa_bench.report.table import Table, Value, make_table
from qa_bench.runs.execution import reusable_manifest
from qa_bench.runs.indexes import built_index
from qa_bench.runs.request import Request
from qa_bench.runs.resolution import ExamCache
from qa_bench.runs.workspace import Workspace


def preview_tables(
    workspace: Workspace, plan: Plan, *, force: bool = False, reuse: bool = False
) -> list[Table]:
    built = {
        name: None if force else built_index(workspace, request)
        for name, request in plan.indexes.items()
    }
    warn, exam_cache = cache(log.warning), ExamCache()

    def is_stored(request: Request) -> bool:
        if force or not built.get(request.index or "", True):
            return False
        index = built.get(request.index or "")
        request = replace(request, index=index.name if index else request.index, reuse=reuse)
        try:
            return reusable_manifest(workspace, request, exam_cache) is not None
        except QABenchError as error:
            warn("%s would fail: %s", request.part.name, str(error))
            return False

    rows: list[list[Value]] = []
    estimates: list[tuple[str, Estimate]] = []
    for sweep in plan.sweeps:
        for exam_split, settings, requests in _steps(sweep):
            # Which point will be chosen is known only after dev, and so is whether it is stored.
            known = len(sweep.points) == 1 or exam_split in sweep.tuning
            remaining = [request for request in requests if not (known and is_stored(request))]
            stored = len(requests) - len(remaining) if known else None
            with suppress(QABenchError):  # `is_stored` has said why it would fail
                found = [e for r in remaining for e in estimate(workspace, r)]
                estimates += [(f"{sweep.label} on {exam_split.title}", each) for each in found]
            rows.append([sweep.label, exam_split.title, settings, len(requests), stored])
    runs = make_table(
        f"Plan of {plan.title}",
        ["System", "Exam", "Settings", "Runs", "Stored"],
        rows,
        ["A stored run is reused. Members' runs are not counted."],
    )
    indexes = make_table(
        "Indexes",
        ["Index", "Corpus", "Action"],
        (
            [
                name,
                ", ".join(map(str, request.paths)) or "the starter corpus",
                "reuse" if built[name] else "build",
            ]
            for name, request in plan.indexes.items()
        ),
    )
    tables = [indexes, runs] if plan.indexes else [runs]
    return [*tables, estimate_table(estimates)] if estimates else tables


def _steps(sweep: Sweep) -> Iterator[tuple[ExamSplit, str, Sequence[Request]]]:
    grid = f"grid of {len(sweep.points):,}: {' × '.join(sweep.section.grid)}"
    for exam_split in sweep.tuning:
        yield exam_split, grid, [r for point in sweep.points for r in point.requests[exam_split]]
    for exam_split in sweep.rest:
        settings = "the best on dev" if len(sweep.points) > 1 else "fixed"
        yield exam_split, settings, sweep.points[0].requests[exam_split]
