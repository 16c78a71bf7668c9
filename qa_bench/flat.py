"""An exam's options end to end, as arrays, so that a large exam costs no Python for each option."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Exam

_KEPT = "_flat"


@dataclass(frozen=True, eq=False)
class Flat:
    ids: list[str]
    sizes: NDArray[np.int64]
    """`(questions,)`"""
    labels: list[str]
    right: NDArray[np.bool_]
    """`(options,)`, as `labels` is."""

    @cached_property
    def places(self) -> dict[str, int]:
        return {id_: place for place, id_ in enumerate(self.ids)}

    @cached_property
    def question(self) -> NDArray[np.int64]:
        """The place of each option's question."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def firsts(self) -> NDArray[np.int64]:
        """Where each question's options begin."""
        return np.cumsum(self.sizes) - self.sizes

    def scores(
        self, by_id: Mapping[str, NDArray[np.float32]]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Each option's score, or 0; and which questions have scores."""
        rows = [by_id[id_] for id_ in self.ids if id_ in by_id]
        scored = np.fromiter(map(by_id.__contains__, self.ids), bool, len(self.ids))
        scores = np.zeros(len(self.labels), rows[0].dtype if rows else np.float32)
        scores[scored[self.question]] = np.concatenate(rows) if rows else 0
        return scores, scored


def flat(exam: Exam) -> Flat:
    """Made once for each exam, and kept with it."""
    if _KEPT not in vars(exam):
        questions, key = exam.questions, exam.key or {}
        right = [
            o.label in own for q in questions for own in [key.get(q.id, ())] for o in q.options
        ]
        vars(exam)[_KEPT] = Flat(
            [question.id for question in questions],
            np.array([len(question.options) for question in questions], np.int64),
            [option.label for question in questions for option in question.options],
            np.array(right, bool),
        )
    kept: Flat = vars(exam)[_KEPT]
    return kept
