"""The conformance test that every system, ours or a user's, should pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.catalogue import STARTER
from qa_bench.exams.datasets import load_exam
from qa_bench.runs.batches import as_stored, score_questions
from qa_bench.runs.execution import prepare
from qa_bench.runs.request import Request
from qa_bench.runs.workspace import Workspace

_Rows = list[list[float] | None]
_TOLERANCE = 1e-3
_AWKWARD = {
    "two options": ("Is iron a metal?", ["yes", "no"]),
    "stop words alone": ("Is it the?", ["it", "the", "a"]),
    "query syntax": ('+cell -wall: "a (b) AND [c]* OR {d}', ["x^2", "a/b", "~"]),
    "astral characters": ("Which one is hot 🔥?", ["the Sun 🌞", "ice 🧊", "𝑥"]),
    "numbers": ("How many legs has a spider?", ["8", "007", "1/2", "None", "all of the above"]),
}


def check_conformance(workspace: Workspace, request: Request) -> None:
    """Raise unless the system keeps the contract on starter questions and on awkward ones."""
    questions = [*load_exam(STARTER).sample(8).questions]
    questions += [
        Question(id_, stem, tuple(map(Option, "ABCDE", texts)))
        for id_, (stem, texts) in _AWKWARD.items()
    ]
    exam = Exam(STARTER, "conformance", tuple(questions))
    job = prepare(workspace, replace(request, dataset=exam, train=[STARTER]))
    name, runner = job.system.name, job.fitted_runner()
    together = score_questions(job, runner, questions)
    as_stored(name, together)
    alone = [score_questions(job, runner, [question]).scores[0] for question in questions[::-1]]
    _same(name, questions, together.scores, alone[::-1], "alone than in a batch")
    again = score_questions(job, job.fitted_runner(), questions).scores
    _same(name, questions, together.scores, again, "when it is built again with the same seed")


def _same(system: str, questions: Sequence[Question], one: _Rows, other: _Rows, when: str) -> None:
    for question, a, b in zip(questions, one, other, strict=True):
        first, second = (np.nan if each is None else each for each in (a, b))
        if not np.allclose(first, second, equal_nan=True, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise QABenchError(
                f'{system} scores the question "{question.id}" differently {when}: '
                f"{b} against {a}. Scores may depend only on the question, the "
                "fitted state and the seed."
            )
