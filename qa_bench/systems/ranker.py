"""A linear ranker of a question's options, learnt by softmax regression."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Exam, Question

Matrix = NDArray[np.float64]


def right_mask(exam: Exam, question: Question) -> NDArray[np.bool_]:
    """Which of the question's options are right, `(options,)`."""
    right = exam.right(question)
    return np.array([option in right for option in question.options])


def fit_ranker(
    features: Sequence[Matrix],
    right: Sequence[NDArray[np.bool_]],
    penalty: float = 1.0,
    prior: Matrix | None = None,
) -> Matrix:
    """The weights `(features,)` under which a softmax most favours each question's right options.

    Each question has `(options, features)`, and scores `features @ weights`. The L2 penalty pulls
    toward `prior`, or zero, in units of each feature's spread within questions, so few questions
    move the weights little.
    """
    from scipy.optimize import minimize

    start = np.zeros(features[0].shape[1]) if prior is None else prior
    pairs = [(f, r) for f, r in zip(features, right, strict=True) if r.any() and not r.all()]
    if not pairs:
        return start
    rows = np.concatenate([f - f.mean(axis=0) for f, _ in pairs])  # (all options, features)
    target = np.concatenate([r / r.sum() for _, r in pairs])
    sizes = np.array([len(r) for _, r in pairs])
    firsts = np.cumsum(sizes) - sizes
    spread = np.where(rows.std(axis=0) > 1e-9, rows.std(axis=0), 1.0)
    base, rows = rows @ start, rows / spread

    def loss(step: Matrix) -> tuple[float, Matrix]:
        scores = base + rows @ step
        log_shares = scores - np.repeat(np.logaddexp.reduceat(scores, firsts), sizes)
        value = -target @ log_shares + penalty / 2 * step @ step
        return float(value), rows.T @ (np.exp(log_shares) - target) + penalty * step

    step: Matrix = minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B").x
    return start + step / spread


def rank_scores(features: Matrix, weights: Matrix) -> Matrix:
    """`features @ weights`, centred, summed row by row so that equal options tie exactly."""
    scores: Matrix = ((features - features.mean(axis=0)) * weights).sum(axis=1)
    return scores
