"""What `--dry-run` shows. Nothing is built, sent or written, and no model is loaded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.experiment.plan import Plan, Sweep
from qa_bench.experiment.sources import ExamSplit
from qa_bench.models.prompts import Prompt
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
from qa_bench.special import rotations
from qa_bench.systems.reader.system import Reader

_PASSAGE = "word " * 80
_LETTER_TOKENS, _REASON_TOKENS = 2, 300
_NOTES = (
    "These are estimates: four bytes to a token, and replies of 2 tokens, or 300 with "
    "prompt=reason. A thinking model may write up to `reply_tokens`; try it with --limit.",
)
_UNSEARCHED = "Passages were not retrieved, and count as 100 tokens each."


@dataclass(frozen=True)
class Estimate:
    first: Prompt
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    guessed_passages: bool = False


def estimate(workspace: Workspace, request: Request) -> list[Estimate]:
    """One for each reader in the request, members included. No index is opened."""
    found = []
    for part in all_parts(request.part):
        if issubclass(part.kind, Reader):
            own = member_request(request, part)
            exam = request_exam(own)
            sets = exam.answering == "set"
            reader = part.build(Context(cache=workspace.cache, seed=request.seed, sets=sets))
            if part.needs.train and (train := request_training(own)):
                reader.fit(train)
            passages = [_PASSAGE] * part.needs.passages
            prompts = [reader.prompt(question, passages) for question in exam.questions]
            guess = estimate_prompts(reader, exam.questions, prompts, request.rotate)
            found.append(replace(guess, guessed_passages=bool(passages)))
    return found


def estimate_prompts(
    reader: Reader,
    questions: Sequence[Question],
    prompts: Sequence[Prompt],
    rotate: bool,
    kept: Sequence[bool] = (),
) -> Estimate:
    """`kept` says which prompts have a reply already."""
    settings = reader.settings
    times = [len(rotations(question)) if rotate else 1 for question in questions]
    times = [n - had for n, had in zip(times, kept or [False] * len(times), strict=True)]
    read = sum(n * prompt.estimated_tokens() for n, prompt in zip(times, prompts, strict=True))
    reply = _REASON_TOKENS if settings.prompt == "reason" else _LETTER_TOKENS * settings.replies
    wrote = sum(times) * min(reply, settings.reply_tokens or reply)
    return Estimate(prompts[0], sum(times), read, wrote, settings.cost(read, wrote))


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


def try_dry(workspace: Workspace, request: Request, *, controls: bool = False) -> DryRun:
    """A reader's passages are really retrieved, since its prompt shows them."""
    if controls:
        others = (estimate(workspace, each) for each in control_requests(request).values())
        own = try_dry(workspace, request)
        return DryRun(f"{own.title}, with controls", [*own.estimates, *chain(*others)])
    job = resolve(workspace, request)
    title, questions = f"{job.system.name} on {job.exam.title}", job.exam.questions
    if not issubclass(job.runner, Reader):
        return DryRun(title, estimate(workspace, request))
    reader: Any = job.fitted_runner()
    prompts = [
        reader.prompt(question, [passage["text"] for passage in passages])
        for start in range(0, len(questions), reader.batch_size)
        for batch in [questions[start : start + reader.batch_size]]
        for question, passages in zip(batch, reader.retrieve(batch), strict=True)
    ]
    kept = list(map(reader.model.is_kept, prompts)) if reader.settings.endpoint else []
    return DryRun(title, [estimate_prompts(reader, questions, prompts, request.rotate, kept)])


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
