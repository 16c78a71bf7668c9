"""Scoring a job batch by batch, holding the system to the contract."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isfinite
from operator import methodcaller
from time import perf_counter
from typing import Any, NamedTuple, cast

import numpy as np
from pydantic_core import PydanticSerializationError, from_json, to_json

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.files.text import storable
from qa_bench.plugins import enter_folder
from qa_bench.run import UNANSWERED, Inputs, Ranking, Scored
from qa_bench.runs.job import Job
from qa_bench.systems.runner import Answer, Runner


@dataclass(frozen=True)
class Batch:
    """The result for one batch of a job's questions, as plain JSON values."""

    number: int
    scores: list[list[float] | None]
    texts: list[str | None]
    rankings: list[Ranking | None]
    evidence: list[dict[str, Any]]
    counts: dict[str, int]
    score_seconds: float = 0
    fit_seconds: float = 0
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
        recipe = job.inputs if one_exam else job.inputs.model_copy(update={"exam": job.exam.task})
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
    batch = score_questions(job, fitted.runner, questions)
    batch = replace(batch, score_seconds=perf_counter() - start, fit_seconds=fitted.seconds)
    return replace(batch, number=number, cache=sorted(fitted.cache.used))


def score_questions(job: Job, runner: Runner, questions: Sequence[Question]) -> Batch:
    system, returned = job.system.name, cast(Any, runner.score(questions))
    given = list(returned) if hasattr(returned, "__iter__") else []
    if len(given) != len(questions):
        raise QABenchError(
            f"{system} returned {len(given)} answers for {len(questions)} questions. `score` must "
            "return, for each question, a list with one number per option, or a text."
        )
    pairs = list(zip(questions, given, strict=True))
    said = [(q, each.text if isinstance(each, Scored) else each) for q, each in pairs]
    # "B" may be a label, and another option's text. The system's other answers say which it gives.
    by_label = sum(
        (text in q.labels) - any(text == option.text for option in q.options)
        for q, text in said
        if isinstance(text, str)
    )
    answers = [_checked(job, *pair, by_label > 0) for pair in pairs]
    counts: Counter[str] = Counter()
    for answer in answers:
        counts.update(answer.counts)
    return Batch(
        0,
        [cast(list[float] | None, answer.scores) for answer in answers],
        [answer.text for answer in answers],
        [answer.ranking for answer in answers],
        [dict(answer.evidence) for answer in answers],
        {name: int(count) for name, count in counts.items() if count},
    )


def _checked(job: Job, question: Question, given: Answer, by_label: bool) -> Scored:
    """With finite 32-bit floats for its scores. A text that names an option is a choice of it."""
    given = Scored(text=given) if isinstance(given, str) else given
    answer = given if isinstance(given, Scored) else Scored(given)
    if answer.scores is None and answer.text is not None and question.options:
        from qa_bench.models.answers import find_answer

        texts = [option.text for option in question.options]
        found = find_answer(answer.text, question.labels, texts, sets=job.exam.answering == "set")
        scores = found and [float(n in found.chosen) for n in range(len(texts))]
        if answer.text in texts and not (by_label and answer.text in question.labels):
            scores = [float(text == answer.text) for text in texts]
        counts = {**answer.counts, UNANSWERED: int(not scores)}
        return Scored(
            scores, {**answer.evidence, "reply": answer.text}, counts, None, answer.ranking
        )
    if answer.scores is None and given is not None:
        return answer
    with suppress(TypeError, ValueError), np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0, so that equal scores are also equal as text.
        row = (np.asarray(_in_order(answer.scores, question), np.float32) + 0).tolist()
        if len(row) == len(question.options) > 0 and isfinite(sum(row)):
            return Scored(row, answer.evidence, answer.counts, answer.text, answer.ranking)
    wanted = (
        f"{len(question.options)} finite scores, one per option" if question.options else "a text"
    )
    raise QABenchError(
        f'{job.system.name} must give question "{question.id}" {wanted}, but gave '
        f"{answer.scores!r:.100}."
    )


def _in_order(scores: Any, question: Question) -> Any:
    """From a dict or a Series, by label, text or position. Options that it lacks come last."""
    if not hasattr(scores, "keys"):
        return scores
    given, texts = dict(scores), [option.text for option in question.options]
    names = (own for own in (question.labels, texts, range(len(texts))) if given.keys() <= {*own})
    return [given.get(name, min(given.values()) - 1) for name in next(names, ())]


def as_stored(system: str, batch: Batch) -> tuple[bytes, Batch]:
    """Its JSON, and the batch as that is read back, so that resuming changes nothing."""
    plain = methodcaller("tolist")
    try:
        try:
            body = to_json(vars(batch), fallback=plain)
        except PydanticSerializationError:  # a lone surrogate, which only `json` lets through
            body = storable(json.dumps(vars(batch), ensure_ascii=False, default=plain)).encode()
        return body, Batch(**from_json(body, allow_inf_nan=False))
    except (AttributeError, TypeError, ValueError) as error:
        cause = f"it holds a NaN, an infinity or an object of another kind ({error})"
        raise QABenchError(f"{system} returned evidence that is not JSON: {cause}.") from error
