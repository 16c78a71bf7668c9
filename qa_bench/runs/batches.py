"""Scoring a job batch by batch, holding the system to the contract."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.files.text import storable
from qa_bench.plugins import enter_folder
from qa_bench.run import Inputs, Scored
from qa_bench.runs.job import Job
from qa_bench.systems.runner import Answer, Runner

_LARGEST = float(np.finfo(np.float32).max)
_BARE, _INVALID = Scored(None), np.full(1, np.nan)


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
    scores, answers = checked_answers(job.system.name, fitted.runner, questions)
    seconds = perf_counter() - start
    counts: Counter[str] = Counter()
    for answer in answers:
        for name, count in answer.counts.items():
            counts[name] += count
    return Batch(
        number,
        scores,
        [dict(answer.evidence) for answer in answers],
        {name: int(count) for name, count in counts.items() if count},
        seconds,
        fitted.seconds,
        sorted(fitted.cache.used),
    )


def checked_answers(
    system: str, runner: Runner, questions: Sequence[Question]
) -> tuple[list[list[float] | None], list[Scored]]:
    """Each question's finite 32-bit floats, one per option; and its evidence and counts."""
    returned: Any = runner.score(questions)
    answers = list(returned) if hasattr(returned, "__iter__") else []
    if len(answers) != len(questions):
        raise QABenchError(
            f"{system} returned {len(answers)} answers for {len(questions)} questions. `score` "
            "must return, for each question, a list with one number per option."
        )
    rows = list(map(_row, questions, answers))
    every = np.concatenate([np.zeros(0), *(row for row in rows if row is not None)])
    if not np.abs(every).max(initial=0) <= _LARGEST:
        place = next(
            n for n, r in enumerate(rows) if r is not None and not abs(r).max() <= _LARGEST
        )
        question, gave = questions[place], getattr(answers[place], "scores", answers[place])
        raise QABenchError(
            f'{system} must give question "{question.id}" {len(question.options)} finite scores, '
            f"one per option, but gave {gave!r:.100}."
        )
    # Adding zero turns -0.0 into 0.0, so that equal scores are also equal as text.
    scores = iter((every.astype(np.float32) + 0).tolist())
    return (
        [None if row is None else list(islice(scores, len(row))) for row in rows],
        [answer if isinstance(answer, Scored) else _BARE for answer in answers],
    )


def batch_json(system: str, batch: Batch) -> str:
    try:
        rest = {name: value for name, value in vars(batch).items() if name != "scores"}
        text = json.dumps(rest, allow_nan=False, ensure_ascii=False, default=lambda v: v.tolist())
        # `json` is slow at floats.
        return f'{storable(text)[:-1]}, "scores": {to_json(batch.scores).decode()}}}'
    except (AttributeError, TypeError, ValueError) as error:
        raise QABenchError(f"{system} returned evidence that is not JSON: {error}.") from error


def _row(question: Question, answer: Answer) -> NDArray[np.float64] | None:
    """What is not a number for each option is taken for one that is not finite."""
    scores = answer.scores if isinstance(answer, Scored) else answer
    if scores is None and isinstance(answer, Scored):
        return None
    try:
        row = np.asarray(scores, np.float64)
    except (TypeError, ValueError):
        return _INVALID
    return row if row.shape == (len(question.options),) else _INVALID
