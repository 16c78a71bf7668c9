"""What `--dry-run` shows. Nothing is built, run or written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from qa_bench.errors import QABenchError
from qa_bench.experiment.indexes import built_index
from qa_bench.experiment.plan import Contest, Plan
from qa_bench.experiment.request import Request
from qa_bench.experiment.runs import reusable_manifest
from qa_bench.experiment.shelf import Shelf
from qa_bench.experiment.sources import Sitting
from qa_bench.progress import log
from qa_bench.report.table import Table, Value, make_table
from qa_bench.workspace.layout import Workspace


def preview_tables(
    workspace: Workspace, plan: Plan, *, force: bool = False, reuse: bool = False
) -> list[Table]:
    built = {
        name: None if force else built_index(workspace, request)
        for name, request in plan.indexes.items()
    }
    warn, shelf = cache(log.warning), Shelf()

    def is_stored(request: Request) -> bool:
        if force or not built.get(request.index or "", True):
            return False
        index = built.get(request.index or "")
        request = replace(request, index=index.name if index else request.index, reuse=reuse)
        try:
            return reusable_manifest(workspace, request, shelf) is not None
        except QABenchError as error:
            warn("%s would fail: %s", str(request.system), str(error))
            return False

    rows: list[list[Value]] = []
    for contest in plan.contests:
        for sitting, settings, requests in _steps(contest):
            # Which point will be chosen is known only after dev, and so is whether it is stored.
            known = not contest.tuning or sitting in contest.tuning
            stored = sum(map(is_stored, requests)) if known else None
            rows.append([contest.label, sitting.title, settings, len(requests), stored])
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
    return [indexes, runs] if plan.indexes else [runs]


def _steps(contest: Contest) -> Iterator[tuple[Sitting, str, Sequence[Request]]]:
    grid = f"grid of {len(contest.points):,}: {' × '.join(contest.section.grid)}"
    for sitting in contest.tuning:
        yield sitting, grid, [r for point in contest.points for r in point.requests[sitting]]
    for sitting in contest.rest:
        settings = "the best on dev" if contest.tuning else "fixed"
        yield sitting, settings, contest.points[0].requests[sitting]
