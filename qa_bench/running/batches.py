"""Scoring a job batch by batch, holding the system to the contract."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from qa_bench.data.decoding import storable
from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.plugins import enter_folder
from qa_bench.run import Inputs, Scored
from qa_bench.running.job import Job
from qa_bench.systems.runner import Answer, Runner
from qa_bench.workspace.cache import Cache

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Batch:
    """The result for one batch of a job's questions, as plain JSON values."""

    number: int
    scores: list[list[float] | None]
    evidence: list[dict[str, Any]]
    counts: dict[str, int]
    score_seconds: float
    fit_seconds: float
    cache: Sequence[str] = ()
    """The entries that its Runner had used by then, in whichever process."""


Scorer = Callable[[Job, Sequence[int]], Iterator[Batch]]
"""Scores the batches with these numbers, in any order."""


def batch_numbers(job: Job) -> range:
    return range(-(-len(job.exam) // job.runner.batch_size))


def batch_questions(job: Job, number: int) -> tuple[Question, ...]:
    size = job.runner.batch_size
    return job.exam.questions[number * size : (number + 1) * size]


class _Fitted(NamedTuple):
    recipe: tuple[Inputs, bool]
    runner: Runner
    seconds: float
    cache: Cache


class LocalScorer:
    """Keeps the last fitted Runner, so that dev and test, or a run's batches, share one fit."""

    def __init__(self) -> None:
        self._fitted: _Fitted | None = None

    def score(self, job: Job, numbers: Sequence[int]) -> Iterator[Batch]:
        """The Scorer that works in this process."""
        # Members' scores, gold and keys are one exam's, and a user's Runner may keep unseen state.
        context = job.context
        one_exam = job.members or job.provenance.opaque or context.gold or context.key
        recipe = job.inputs if one_exam else job.inputs.model_copy(update={"exam": ""})
        if self._fitted is None or self._fitted.recipe != (recipe, context.sets):
            self._fitted = None  # two language models may not fit in memory
            start = perf_counter()
            runner = job.fitted_runner()
            self._fitted = _Fitted(
                (recipe, context.sets), runner, perf_counter() - start, job.context.cache
            )
        for number in numbers:
            yield _score_batch(job, self._fitted, number)


def _score_batch(job: Job, fitted: _Fitted, number: int) -> Batch:
    questions = batch_questions(job, number)
    start = perf_counter()
    enter_folder(job.runner)
    answers = checked_answers(job.system.name, fitted.runner, questions)
    seconds = perf_counter() - start
    counts: Counter[str] = Counter()
    for answer in answers:
        counts.update(answer.counts)
    return Batch(
        number,
        [None if answer.scores is None else list(answer.scores) for answer in answers],
        [dict(answer.evidence) for answer in answers],
        {name: int(count) for name, count in counts.items() if count},
        seconds,
        fitted.seconds,
        sorted(fitted.cache.used),
    )


def checked_answers(system: str, runner: Runner, questions: Sequence[Question]) -> list[Scored]:
    """The runner's answers, each with one finite 32-bit float per option."""
    returned: Any = runner.score(questions)
    answers = list(returned) if hasattr(returned, "__iter__") else []
    if len(answers) != len(questions):
        raise QABenchError(
            f"{system} returned {len(answers)} answers for {len(questions)} questions. `score` "
            "must return, for each question, a list with one number per option."
        )
    return [_checked(system, q, answer) for q, answer in zip(questions, answers, strict=True)]


def batch_json(system: str, batch: Batch) -> str:
    try:
        text = json.dumps(
            vars(batch), allow_nan=False, ensure_ascii=False, default=lambda value: value.tolist()
        )
        return storable(text)
    except (AttributeError, TypeError, ValueError) as error:
        raise QABenchError(f"{system} returned evidence that is not JSON: {error}.") from error


def _checked(system: str, question: Question, answer: Answer) -> Scored:
    scored = answer if isinstance(answer, Scored) else Scored(answer)
    if answer is scored and scored.scores is None:
        return scored
    try:
        scores = np.asarray(scored.scores, np.float64)
        valid = scores.shape == (len(question.options),) and np.abs(scores).max() <= _LARGEST
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise QABenchError(
            f'{system} must give question "{question.id}" {len(question.options)} finite scores, '
            f"one per option, but gave {scored.scores!r:.100}."
        )
    # Adding zero turns -0.0 into 0.0, so that equal scores are also equal as text.
    return Scored((scores.astype(np.float32) + 0).tolist(), scored.evidence, scored.counts)
