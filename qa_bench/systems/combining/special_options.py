"""One rule for "all of the above", "none of these" and "both A and B"."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.run import Scored
from qa_bench.settings import Settings
from qa_bench.special import referents
from qa_bench.systems.combining.members import member_scores, standardised
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.registry import MemberPart
from qa_bench.systems.runner import Runner

# An ordinary option has one feature, its distance below the best. Each kind of special option has
# three: a bias, how far its referents fall below the best, and how high the best stands.
_COLUMNS = {"all": slice(1, 4), "both": slice(4, 7), "none": slice(7, 10)}
# Before any example: "all" and "both" win when their referents are about level with the best, and
# "none" when the best is unusually weak.
_PRIOR = np.array([1.0, 0.3, -1.0, 0.0, 0.3, -1.0, 0.0, -0.75, 0.0, -0.5])
_PENALTY = 2.0
_RULES = {
    "all": "how closely the other options are matched",
    "both": "how well the options that it names are supported",
    "none": "how weakly the other options are supported",
}


class SpecialOptionsSettings(Settings):
    member: MemberPart = default("ir-plus")
    """The system to wrap, as `name key=value …`, or the name of a stored run."""
    training: int = Field(5000, ge=10)
    """How many training questions, at most, the rule is calibrated on."""


class SpecialOptions(Runner):
    """Wraps a system, and scores "all/none of the above" and "both A and B" from the other options.

    Questions without such an option keep the member's scores.
    """

    settings: SpecialOptionsSettings
    _weights = _PRIOR
    _scale: float | None = None
    _best = (0.0, np.inf)

    @classmethod
    def needs(cls, settings: SpecialOptionsSettings) -> Needs:
        return Needs(
            train="optional", members=(settings.member,), member_training=settings.training
        )

    @classmethod
    def provenance(cls, settings: SpecialOptionsSettings) -> Provenance:
        return Provenance(libraries=("numpy", "scipy"))

    def fit(self, train: Exam) -> None:
        member = self.context.members[0]
        questions = [q for q in train.questions if q.id in (member.training_scores or {})]
        if not questions:
            return
        scores = [member_scores(member, question, training=True) for question in questions]
        ordinary = [row[_ordinary(q)] for q, row in zip(questions, scores, strict=True)]
        best = np.array([row.max() for row in ordinary])
        self._scale = float(np.sqrt(np.mean([row.var() for row in ordinary]))) or 1.0
        self._best = (float(best.mean()), float(best.std()) or np.inf)
        self._weights = fit_ranker(
            list(map(self._features, questions, scores)),
            [right_mask(train, question) for question in questions],
            _PENALTY,
            _PRIOR,
        ).copy()
        # A member at chance may get a negative weight, but its order is not ours to reverse.
        self._weights[0] = max(self._weights[0], 0.01)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        return [self._answer(question) for question in questions]

    def _answer(self, question: Question) -> Scored:
        member = self.context.members[0]
        scores, special = member_scores(member, question), referents(question)
        parts = {member.name: scores.round(4).tolist()}
        if not special:
            return Scored(scores, {"parts": parts})
        note = " ".join(
            f"Option {question.labels[position]} is scored by {_RULES[kind]}."
            for position, (kind, _) in special.items()
        )
        counts = {"special options": len(special)}
        if self._scale is None:
            counts["special options scored without calibration"] = len(special)
        rescored = rank_scores(self._features(question, scores), self._weights)
        return Scored(rescored, {"parts": parts, "note": note}, counts)

    def _features(self, question: Question, scores: Matrix) -> Matrix:
        """`(options, 10)`. Without training scores, only the question itself gives a scale."""
        ordinary = _ordinary(question)
        best = scores[ordinary].max()
        below = np.zeros(len(scores))
        if self._scale is None:
            below[ordinary] = standardised(scores[ordinary]) - standardised(scores[ordinary]).max()
        else:
            below[ordinary] = (scores[ordinary] - best) / self._scale
        features = np.zeros((len(scores), len(_PRIOR)))
        features[:, 0] = below
        mean, spread = self._best
        for position, (kind, named) in referents(question).items():
            features[position, _COLUMNS[kind]] = (1, -below[named].min(), (best - mean) / spread)
        return features


def _ordinary(question: Question) -> list[int]:
    special = referents(question)
    return [position for position in range(len(question.options)) if position not in special]
