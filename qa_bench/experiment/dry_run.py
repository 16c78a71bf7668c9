"""What `run --dry-run` shows: the first prompt, and an estimate of requests and tokens."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

from qa_bench.experiment.estimates import Estimate, estimate, estimate_prompts, estimate_table
from qa_bench.report.render import render
from qa_bench.report.table import one_line
from qa_bench.runs.request import Request, control_requests
from qa_bench.runs.resolution import resolve
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.reader.system import Reader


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
