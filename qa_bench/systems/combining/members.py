"""What systems made of other systems share."""

import csv
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from qa_bench.exam import Question
from qa_bench.systems.ranker import Matrix
from qa_bench.systems.runner import Member


def _listed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return next(csv.reader([value.strip().replace("\n", " ")], skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(str(error)) from None


def _spec(text: str) -> str:
    if not text.strip():
        raise ValueError("a member is empty")
    return text.strip()


CommaSeparated = BeforeValidator(_listed)
MemberSpec = Annotated[str, AfterValidator(_spec)]


def member_scores(member: Member, question: Question, *, training: bool = False) -> Matrix:
    """`(options,)`. Where an imported member left the question out, its options tie."""
    scores = (member.training_scores or {}) if training else member.scores
    return np.asarray(scores.get(question.id, np.zeros(len(question.options))), np.float64)


def standardised(scores: Matrix) -> Matrix:
    """One question's scores with mean 0 and deviation 1; zeros if they all tie."""
    spread = scores.std()
    return np.asarray((scores - scores.mean()) / spread) if np.ptp(scores) else scores * 0
