"""Several systems as one."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.progress import log
from qa_bench.run import Scored
from qa_bench.settings import Settings
from qa_bench.systems.combining.members import (
    member_scores,
    standardised,
)
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.registry import MemberParts
from qa_bench.systems.runner import Runner

_PENALTY = 3.0
_TIE_BREAK = 1e-3


class FusionSettings(Settings):
    members: MemberParts = default("ir-plus", "mappsent-plus")
    """Systems, each as `name key=value …`, or the names of stored runs; separated by commas."""
    method: Literal["learnt", "rank", "sum"] = "learnt"
    """Weights learnt on the training split, ranks, or a sum, for scores that are log-odds."""
    weights: tuple[PositiveFloat, ...] = ()
    """Each member's weight wherever none is learnt. By default all count alike."""
    training: int = Field(1000, ge=10)
    """How many training questions, at most, weights are learnt from."""

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.weights and len(self.weights) != len(self.members):
            raise ValueError(f"give {len(self.members)} weights, one for each member")
        return self

    def _idle(self) -> dict[str, str]:
        return {} if self.method == "learnt" else {"training": f"with method={self.method}"}


class Fusion(Runner):
    """Combines other systems' scores, by rank or with weights learnt on the training split.

    Members with honest training scores are merged by learnt weights. The result then votes by
    rank with the others: stored runs, and models that have seen the training split.
    """

    settings: FusionSettings
    _learnt: Sequence[int] = ()

    @classmethod
    def needs(cls, settings: FusionSettings) -> Needs:
        if settings.method != "learnt":
            return Needs(members=settings.members)
        return Needs(train="optional", members=settings.members, member_training=settings.training)

    @classmethod
    def provenance(cls, settings: FusionSettings) -> Provenance:
        return Provenance(libraries=("numpy", "scipy"))

    def fit(self, train: Exam) -> None:
        members = self.context.members
        self._learnt = [place for place, member in enumerate(members) if member.training_scores]
        for member in members:
            if not member.training_scores:
                log.info("%s has no honest training scores, so it is fused by rank.", member.name)
        if self.settings.weights and len(self._learnt) == len(members):
            log.warning("Every weight is learnt, so `weights` is unused. It needs another method.")
        if self._learnt:
            scored = members[self._learnt[0]].training_scores or {}
            questions = [question for question in train.questions if question.id in scored]
            self._weights = fit_ranker(
                [self._features(question, training=True) for question in questions],
                [right_mask(train, question) for question in questions],
                _PENALTY,
            )

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        return [self._fuse(question) for question in questions]

    def _fuse(self, question: Question) -> Scored:
        members = self.context.members
        weights = self.settings.weights or (1.0,) * len(members)
        scores = [member_scores(member, question) for member in members]
        votes = [(weights[i], scores[i]) for i in range(len(members)) if i not in self._learnt]
        if self._learnt:
            merged = rank_scores(self._features(question), self._weights)
            votes.append((sum(weights[place] for place in self._learnt), merged))
        by_rank = self.settings.method != "sum" and len(votes) > 1
        fused = sum(weight * (rank_votes(vote) if by_rank else vote) for weight, vote in votes)
        parts = {m.name: row.round(4).tolist() for m, row in zip(members, scores, strict=True)}
        return Scored(np.asarray(fused), {"parts": parts}, {"questions fused by rank": by_rank})

    def _features(self, question: Question, *, training: bool = False) -> Matrix:
        """Each member's scores, as they are and standardised: `(options, 2 × members)`."""
        members = [self.context.members[place] for place in self._learnt]
        rows = [member_scores(member, question, training=training) for member in members]
        return np.column_stack([*rows, *map(standardised, rows)])


def rank_votes(scores: Matrix) -> Matrix:
    """Each option's reciprocal rank, averaged over the places that it ties for.

    Two members that disagree would tie, so the clearer margin decides, and nothing else.
    """
    better = (scores[None, :] > scores[:, None]).sum(axis=1)
    tied = (scores[None, :] == scores[:, None]).sum(axis=1)
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, len(scores) + 1))])
    reciprocal = (harmonic[better + tied] - harmonic[better]) / tied
    return np.asarray(reciprocal + _TIE_BREAK * standardised(scores))
