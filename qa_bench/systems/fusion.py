"""Systems made of other systems: `fusion`, and `special-options` around one."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Member, Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.progress import log
from qa_bench.run import Scored
from qa_bench.settings import Settings
from qa_bench.special import referents
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.registry import MemberPart, MemberParts
from qa_bench.systems.runner import Runner

_PENALTY = 3.0
_TIE_BREAK = 1e-3

# An ordinary option has one feature, its distance below the best. Each kind of special option has
# three: a bias, how far its referents fall below the best, and how high the best stands.
_COLUMNS = {"all": slice(1, 4), "both": slice(4, 7), "none": slice(7, 10)}
# Before any example: "all" and "both" win when their referents are about level with the best, and
# "none" when the best is unusually weak.
_PRIOR = np.array([1.0, 0.3, -1.0, 0.0, 0.3, -1.0, 0.0, -0.75, 0.0, -0.5])
_RULE_PENALTY = 2.0
_RULES = {
    "all": "how closely the other options are matched",
    "both": "how well the options that it names are supported",
    "none": "how weakly the other options are supported",
}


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
        learns = "training" in settings.changed()
        return Needs(
            train=learns or "optional", members=settings.members, member_training=settings.training
        )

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
            raise QABenchError(
                "fusion learns every member's weight here, so `weights` would change nothing. "
                "Leave it out, or set method=rank or method=sum."
            )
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
        learns = "training" in settings.changed()
        return Needs(
            train=learns or "optional",
            members=(settings.member,),
            member_training=settings.training,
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
            _RULE_PENALTY,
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


def member_scores(member: Member, question: Question, *, training: bool = False) -> Matrix:
    """`(options,)`. Where an imported member left the question out, its options tie."""
    scores = (member.training_scores or {}) if training else member.scores
    return np.asarray(scores.get(question.id, np.zeros(len(question.options))), np.float64)


def standardised(scores: Matrix) -> Matrix:
    """One question's scores with mean 0 and deviation 1; zeros if they all tie."""
    spread = scores.std()
    return np.asarray((scores - scores.mean()) / spread) if np.ptp(scores) else scores * 0
