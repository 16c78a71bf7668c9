"""What the readers of a run would ask of their models. Nothing is sent, and no model is loaded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from qa_bench.exam import Question
from qa_bench.models.prompts import Prompt
from qa_bench.parts.declaration import Context
from qa_bench.report.table import Cell, Table, Value, make_table
from qa_bench.runs.members import member_request
from qa_bench.runs.request import Request, all_parts
from qa_bench.runs.resolution import request_exam, request_training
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
            sets = exam.asks_for_sets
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
