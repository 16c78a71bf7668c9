"""What `--dry-run` shows. Nothing is built, sent or written, and no model is loaded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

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

_ROUGH = (
    "These are estimates: four bytes to a token, and replies of their usual length. A thinking "
    "model may write up to `reply_tokens`, so try a few questions first."
)
_UNSEARCHED = "Passages were not retrieved, and count as 100 tokens each."


class DryRun(NamedTuple):
    title: str
    estimates: list[Estimate]

    @property
    def totals(self) -> tuple[int, int, int, float | None]:
        """Requests, tokens in and out, and the cost of those that have a price."""
        costs = [each.cost for each in self.estimates if each.cost is not None]
        return (
            sum(each.requests for each in self.estimates),
            sum(each.input_tokens for each in self.estimates),
            sum(each.output_tokens for each in self.estimates),
            sum(costs) if costs else None,
        )


def _estimate_table(plans: Sequence[DryRun]) -> Table:
    whole = DryRun("Total", [each for plan in plans for each in plan.estimates])
    rows = []
    for plan in [*plans, whole] if plans[1:] else plans:
        *counts, cost = plan.totals
        rows.append([plan.title, *counts, None if cost is None else Cell(cost, f"{cost:,.4f}")])
    headers = ["Run", "Requests", "Input tokens", "Output tokens", "Cost"]
    notes = [_ROUGH, *[_UNSEARCHED] * any(each.guessed_passages for each in whole.estimates)]
    return make_table("Estimated use of language models", headers, rows, notes)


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
    requests, read, wrote, cost = plan.totals
    return {
        "prompt": plan.estimates[0].first.messages() if plan.estimates else None,
        "requests": requests,
        "tokens": {"input": read, "output": wrote},
        "cost": cost,
    }


def dry_run_text(plan: DryRun) -> str:
    if not plan.estimates:
        return f"{one_line(plan.title)} has no reader, so there is no prompt. Nothing was run.\n"
    turns = (
        f"[{turn['role']}]\n{turn['content']}\n" for turn in plan.estimates[0].first.messages()
    )
    prompt = "\n".join(map(one_line, "\n".join(turns).split("\n")))
    return f"The first prompt:\n\n{prompt}\n{render([_estimate_table([plan])], 'table')}"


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
    uses = []
    for sweep, split, settings, requests, known in _steps(plan):
        remaining = [request for request in requests if not (known and is_stored(request))]
        stored = len(requests) - len(remaining) if known else None
        rows.append([sweep.label, split.title, settings, len(requests), stored])
        with suppress(QABenchError):  # `is_stored` has said why it would fail
            if found := [each for request in remaining for each in estimates(workspace, request)]:
                uses.append(DryRun(f"{sweep.label} on {split.title}", found))
    indexes = []
    for name, request in plan.indexes.items():
        corpus = ", ".join(map(str, request.paths)) or "the starter corpus"
        indexes.append([name, corpus, "reuse" if built[name] else "build"])
    headers = ["System", "Exam", "Settings", "Runs", "Stored"]
    note = "A stored run is reused. Members' runs are not counted."
    tables = [
        make_table("Indexes", ["Index", "Corpus", "Action"], indexes),
        make_table(f"Plan of {plan.title}", headers, rows, [note]),
        _estimate_table(uses),
    ]
    return [table for table in tables if table.rows]


def _steps(plan: Plan) -> Iterator[tuple[Sweep, ExamSplit, str, Sequence[Request], bool]]:
    """Last, whether these are the very requests. Which point is chosen is known only after dev."""
    for own in plan.sweeps:
        grid = f"grid of {len(own.points):,}: {' × '.join(own.section.grid)}"
        for split in own.tuning:
            yield own, split, grid, [r for point in own.points for r in point.requests[split]], True
        for sweep in (own, *own.controls(own.points[0]).values()):
            settings = "the best on dev" if sweep.tuning else "fixed"
            for split in sweep.rest:
                yield sweep, split, settings, sweep.points[0].requests[split], not own.tuning
