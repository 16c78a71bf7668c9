"""What `--dry-run` shows. Nothing is built, sent or written, and no model is loaded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.experiment.plan import Plan, Sweep
from qa_bench.experiment.sources import ExamSplit
from qa_bench.models.language_model import Estimate
from qa_bench.parts.declaration import Context
from qa_bench.progress import log
from qa_bench.report.render import render
from qa_bench.report.table import Cell, Table, Value, make_table, one_line
from qa_bench.runs.execution import reusable_manifest
from qa_bench.runs.indexes import built_index
from qa_bench.runs.members import member_request
from qa_bench.runs.request import Request, all_parts, control_requests
from qa_bench.runs.resolution import ExamCache, request_exam, request_training, resolve
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.reader import Reader

_NOTES = (
    "These are estimates: four bytes to a token, and replies of their usual length. A thinking "
    "model may write up to `reply_tokens`, so try a few questions first.",
)
_UNSEARCHED = "Passages were not retrieved, and count as 100 tokens each."


def estimate_table(estimates: Sequence[tuple[str, Estimate]]) -> Table:
    """Estimates of one name are added up."""
    groups: dict[str, list[Estimate]] = {}
    for name, each in estimates:
        groups.setdefault(name, []).append(each)
    if len(groups) > 1:
        groups["Total"] = [each for _, each in estimates]
    return make_table(
        "Estimated use of language models",
        ["Run", "Requests", "Input tokens", "Output tokens", "Cost"],
        (_row(name, group) for name, group in groups.items()),
        [*_NOTES, *[_UNSEARCHED] * any(each.guessed_passages for _, each in estimates)],
    )


def _row(name: str, group: Sequence[Estimate]) -> Iterable[Cell | Value]:
    yield name
    for counts in zip(*((e.requests, e.input_tokens, e.output_tokens) for e in group), strict=True):
        yield Cell(sum(counts), f"{sum(counts):,}")
    costs = [each.cost for each in group if each.cost is not None]
    yield Cell(sum(costs), f"{sum(costs):,.4f}") if costs else None


@dataclass(frozen=True)
class DryRun:
    title: str
    estimates: list[Estimate]


def estimates(workspace: Workspace, request: Request) -> list[Estimate]:
    """One for each reader in the request, members included. No index is opened."""
    found = []
    for part in (part for part in all_parts(request.part) if issubclass(part.kind, Reader)):
        exam = request_exam(own := member_request(request, part))
        context = Context(cache=workspace.cache, seed=request.seed, task=exam.task)
        reader = part.build(replace(context, sets=exam.answering == "set"))
        if part.needs.train and (train := request_training(own)):
            reader.fit(train)
        found.append(reader.estimate(exam.questions, rotate=request.rotate))
    return found


def try_dry(workspace: Workspace, request: Request, *, controls: bool = False) -> DryRun:
    """A reader's passages are really retrieved, since its prompt shows them."""
    job = resolve(workspace, request)
    if issubclass(job.runner, Reader):
        reader: Any = job.fitted_runner()
        found = [reader.estimate(job.exam.questions, retrieve=True, rotate=request.rotate)]
    else:
        found = estimates(workspace, request)
    for control in control_requests(request).values() if controls else ():
        found += estimates(workspace, control)
    return DryRun(f"{job.system.name} on {job.exam.title}{', with controls' * controls}", found)


def dry_run_record(plan: DryRun) -> dict[str, Any]:
    costs = [each.cost for each in plan.estimates if each.cost is not None]
    return {
        "prompt": plan.estimates[0].first.messages() if plan.estimates else None,
        "requests": sum(each.requests for each in plan.estimates),
        "tokens": {
            "input": sum(each.input_tokens for each in plan.estimates),
            "output": sum(each.output_tokens for each in plan.estimates),
        },
        "cost": sum(costs) if costs else None,
    }


def dry_run_text(plan: DryRun) -> str:
    if not plan.estimates:
        return f"{one_line(plan.title)} has no reader, so there is no prompt. Nothing was run.\n"
    turns = (
        f"[{turn['role']}]\n{turn['content']}\n" for turn in plan.estimates[0].first.messages()
    )
    prompt = "\n".join(map(one_line, "\n".join(turns).split("\n")))
    table = estimate_table([(plan.title, each) for each in plan.estimates])
    return f"The first prompt:\n\n{prompt}\n{render([table], 'table')}"


def plan_tables(workspace: Workspace, plan: Plan) -> list[Table]:
    built = {
        name: None if plan.force else built_index(workspace, request)
        for name, request in plan.indexes.items()
    }
    warn, exam_cache = cache(log.warning), ExamCache()

    def is_stored(request: Request) -> bool:
        if plan.force or not built.get(request.index or "", True):
            return False
        index = built.get(request.index or "")
        request = replace(request, index=index.name if index else request.index)
        try:
            return reusable_manifest(workspace, request, exam_cache) is not None
        except QABenchError as error:
            warn("%s would fail: %s", request.part.name, str(error))
            return False

    rows: list[list[Value]] = []
    uses: list[tuple[str, Estimate]] = []
    steps = ((own, s) for own in plan.sweeps for s in (own, *own.controls(own.points[0]).values()))
    for own, sweep in steps:
        for exam_split, settings, requests in _steps(sweep):
            # Which point will be chosen is known only after dev, and so is whether it is stored.
            known = len(own.points) == 1 or exam_split in sweep.tuning
            remaining = [request for request in requests if not (known and is_stored(request))]
            stored = len(requests) - len(remaining) if known else None
            with suppress(QABenchError):  # `is_stored` has said why it would fail
                found = [e for r in remaining for e in estimates(workspace, r)]
                uses += [(f"{sweep.label} on {exam_split.title}", each) for each in found]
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
    return [*tables, estimate_table(uses)] if uses else tables


def _steps(sweep: Sweep) -> Iterator[tuple[ExamSplit, str, Sequence[Request]]]:
    grid = f"grid of {len(sweep.points):,}: {' × '.join(sweep.section.grid)}"
    for exam_split in sweep.tuning:
        yield exam_split, grid, [r for point in sweep.points for r in point.requests[exam_split]]
    for exam_split in sweep.rest:
        settings = "the best on dev" if len(sweep.points) > 1 else "fixed"
        yield exam_split, settings, sweep.points[0].requests[exam_split]
