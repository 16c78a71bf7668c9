"""What systems made of other systems share."""

import numpy as np

from qa_bench.exam import Question
from qa_bench.parts.declaration import Member
from qa_bench.systems.ranker import Matrix


def member_scores(member: Member, question: Question, *, training: bool = False) -> Matrix:
    """`(options,)`. Where an imported member left the question out, its options tie."""
    scores = (member.training_scores or {}) if training else member.scores
    return np.asarray(scores.get(question.id, np.zeros(len(question.options))), np.float64)


def standardised(scores: Matrix) -> Matrix:
    """One question's scores with mean 0 and deviation 1; zeros if they all tie."""
    spread = scores.std()
    return np.asarray((scores - scores.mean()) / spread) if np.ptp(scores) else scores * 0
