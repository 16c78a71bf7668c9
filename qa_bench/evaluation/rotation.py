"""How a run fares over every rotation of the options."""

from collections.abc import Mapping

import numpy as np

from qa_bench.evaluation.metrics import gives_sets
from qa_bench.run import UNANSWERED, Manifest, Rotation, Run
from qa_bench.special import rotations


def favoured(rotation: Rotation) -> int | None:
    """The position, from 1, that is chosen more often than any other."""
    shares = np.round(rotation.positions, 6)
    return int(shares.argmax()) + 1 if (shares == shares.max()).sum() == 1 else None


def unanswered_orders(manifest: Manifest) -> int:
    """How often a question got no answer, in the given order and in all others."""
    others = manifest.rotation.counts if manifest.rotation else {}
    return manifest.counts.get(UNANSWERED, 0) + others.get(UNANSWERED, 0)


def rotation_figures(run: Run, counts: Mapping[str, int]) -> Rotation:
    """Each question counts once, however many orders it has.

    Ties are broken by one random preference among the options, the same in every order, so a
    system that ignores order never changes its choice. A set counts only as a whole.
    """
    key, sets, figures = run.exam.key or {}, gives_sets(run), []
    positions = np.zeros(max(len(question.options) for question in run.exam.questions))
    for question in run.exam.questions:
        rows = [run.scores.get(question.id), *run.evidence[question.id]["rotations"]]
        none = np.zeros(len(question.options), bool)
        # (rotations, options), in the exam's own order
        top = np.array([none if row is None else np.equal(row, np.max(row)) for row in rows])
        chances = top / np.maximum(top.sum(axis=1, keepdims=True), 1)
        right = np.array([label in key.get(question.id, ()) for label in question.labels])
        always, ever = top.all(axis=0), top.any(axis=0)
        if sets:
            scores = (top == right).all(axis=1)
            figures.append((scores.mean(), scores.all(), ever.any() and (always == ever).all()))
        else:
            scores, size = chances @ right, max(ever.sum(), 1)
            all_right = 1 if np.allclose(scores, 1) else (always & right).sum() / size
            figures.append((scores.mean(), all_right, always.sum() / size))
        for order, row in zip(rotations(question), chances, strict=True):
            positions[: len(order)] += row[order] / len(rows)
    mean, all_right, same_choice = np.mean(figures, axis=0).tolist()
    return Rotation(
        mean=mean if key else None,
        all_right=all_right if key else None,
        same_choice=same_choice,
        positions=(positions / (positions.sum() or 1)).tolist(),
        counts=dict(counts),
    )
