"""What many systems' answers say of the questions: which are faulty, and which few are enough."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, repeat
from math import isnan, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.measures import Measure
from qa_bench.evaluation.options import key_texts, picks
from qa_bench.evaluation.rows import Row, grouped
from qa_bench.evaluation.statistics import Values, Z
from qa_bench.evaluation.written import is_right
from qa_bench.exam import SHORTENED, Exam, Question
from qa_bench.files.hashing import digest
from qa_bench.passage import words
from qa_bench.run import flat
from qa_bench.special import special_kind

FEWEST_ROWS = 3
FEWEST_JUDGES = 5
"""Systems that must be strong for their agreement to count against a key."""
_STRONG = 0.5
"""The share of the way from chance to full marks. Weaker systems share their mistakes."""
_PRIOR = 0.25
_NOTE = "weight={:.6g} mean={:.6g} whole={:.6g} of={}"
_NOTED = re.compile(r"weight=(\S+) mean=(\S+) whole=(\S+) of=(\d+)")


class Suspect(NamedTuple):
    id: str
    reason: str


@dataclass(frozen=True, eq=False)
class Items:
    board: Board
    before: Board | None = None
    """The same runs under the key that was corrected, if one was."""

    def __post_init__(self) -> None:
        if len(self.rows) < FEWEST_ROWS:
            raise QABenchError(
                f"This needs runs of at least {FEWEST_ROWS} systems on "
                f"{self.board.exam.title}, and "
                f"there are {len(self.rows)}. To judge a key it needs {FEWEST_JUDGES} strong ones."
            )

    @cached_property
    def rows(self) -> list[Row]:
        return [row for row in self.board.rows if row not in self.board.ceilings]

    @cached_property
    def values(self) -> Values:
        """`(systems, questions)`"""
        return np.array([row.values(self.board.lead) for row in self.rows])

    @cached_property
    def strong(self) -> list[Row]:
        chance = self.board.chance or 0
        strong = self.values.mean(axis=1) >= chance + _STRONG * (1 - chance)
        return list(compress(self.rows, strong)) if self.board.lead.of == "answers" else []

    @property
    def can_judge(self) -> bool:
        return len(self.strong) >= FEWEST_JUDGES

    def separation(self) -> Values:
        """Each question's correlation with the systems' scores on the others. NaN if all tie."""
        own = self.values - self.values.mean(axis=0)
        rest = own.sum(axis=1, keepdims=True) - own
        spread = np.sqrt((own**2).sum(axis=0) * (rest**2).sum(axis=0))
        return np.asarray((own * rest).sum(axis=0) / np.where(spread > 1e-9, spread, nan))

    def votes(self, rows: Sequence[Row]) -> list[dict[str, float]]:
        """For each question, how many of these systems gave each option, or each text."""
        exam = self.board.exam
        if exam.task == "text":
            said = ([row.runs[0].texts.get(q.id, "") for row in rows] for q in exam.questions)
            return [dict(Counter(" ".join(words(text)) for text in texts)) for texts in said]
        total = np.zeros(len(flat(exam).labels))
        for run, weight in ((run, 1 / len(row.runs)) for row in rows for run in row.runs):
            total += weight * picks(run, exam)
        shares = iter(total.tolist())
        return [dict(zip(q.labels, shares, strict=False)) for q in exam.questions]

    def records(self) -> list[dict[str, Any]]:
        """A sheet whose `answer` and `drop` the user may change."""
        exam, reasons = self.board.exam, dict(reversed(self.suspects))
        figures = zip(self.values.mean(axis=0).tolist(), self.separation().tolist(), strict=True)
        chooses = exam.key and self.board.lead.of == "answers"
        votes = self.votes(self.rows) if chooses else repeat({})
        return [
            {
                "id": q.id,
                "question": q.stem,
                "answer": " | ".join(
                    exam.references.get(q.id) or [";".join(o.label for o in exam.right(q))]
                ),
                "drop": None,
                "difficulty": 1 - score,
                "separation": None if isnan(separation) else separation,
                "suspect": reasons.get(q.id),
                "choices": choices_cell(q),
                **{f"picked {label}": count / len(self.rows) for label, count in picked.items()},
            }
            for q, (score, separation), picked in zip(exam.questions, figures, votes, strict=False)
        ]

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The most suspect first. None at all if these runs cannot judge the key."""
        if not self.can_judge:
            return []
        exam, count = self.board.exam, len(self.strong)
        key = np.sum([row.values(self.board.lead) for row in self.strong], axis=0)
        rivals = list(map(partial(_rival, exam), exam.questions, self.votes(self.strong)))
        against = np.array([votes for votes, _ in rivals])
        # Faults come in batches, so a subject with other such questions is more suspect.
        clear = np.clip((against - key) / count, 0, 1) ** 6
        names = [exam.metadata.get(q.id, {}).get("subject", "") for q in exam.questions]
        subjects = np.unique(names, return_inverse=True)[1]
        others = np.bincount(subjects, clear)[subjects] - clear + 20 * clear.mean() + 1e-9
        share = others / (np.bincount(subjects)[subjects] + 19)
        scores = np.log((against + 1) / (key + 1)) + 0.75 * np.log(share / share.mean())
        # On a long question, systems that agree are more often just wrong together.
        scores -= 0.4 * np.log1p([len(question.stem) for question in exam.questions])
        found, flaws = [], _flaws(exam)
        for place, question in enumerate(exam.questions):
            votes, rival = rivals[place]
            reasons = [flaws.get(question.id)]
            if votes > key[place] and 2 * votes > count:
                reasons.insert(0, f"{votes:.3g} of {count} strong systems agree on {rival}")
            if reason := "; ".join(filter(None, reasons)):
                # Systems shun "all of the above", and are drawn to it, whatever is right.
                own = (o for o in question.options if o.label == rival or o in exam.right(question))
                special = any(special_kind(option.text, question.labels) for option in own)
                found.append((0.7 * special - scores[place], Suspect(question.id, reason)))
        return [suspect for _, suspect in sorted(found)]

    def shortened(self, count: int, seed: int = 0) -> Exam:
        """Questions on which systems differ are likelier to be drawn, and weigh less for that.

        Each keeps what `whole_estimate` needs, as its weight, its mean score and the whole's.
        """
        exam, size = self.board.exam, len(self.rows)
        if not 10 <= count < len(exam):
            whole = f"the {len(exam):,} questions of {exam.title}"
            raise QABenchError(f"--count must be 10 or more, and fewer than {whole}.")
        expected = self.values.mean(axis=0)
        smoothed = (size * expected + _PRIOR) / (size + 2 * _PRIOR)
        spread, chances = np.sqrt(smoothed * (1 - smoothed)), np.zeros(len(exam))
        while abs(chances.sum() - count) > 1e-6:  # a chance cannot pass 1
            sure = chances == 1
            shared_out = spread * (count - sure.sum()) / spread[~sure].sum()
            chances = np.where(sure, 1, np.minimum(shared_out, 1))
        draws = np.random.default_rng(seed)
        order = np.lexsort((draws.random(len(exam)), expected.round(9)))
        points = draws.uniform(1e-5, 1 - 1e-5) + np.arange(count)
        metadata = {}
        for place in order[np.searchsorted(chances[order].cumsum(), points)].tolist():
            id_, weight = exam.questions[place].id, 1 / chances[place] / len(exam)
            note = _NOTE.format(weight, expected[place], expected.mean(), count)
            metadata[id_] = {**exam.metadata.get(id_, {}), SHORTENED: note}
        return replace(exam.subset(metadata), metadata=metadata)


def choices_cell(question: Question) -> str:
    return "\n".join(f"{option.label}. {option.text}" for option in question.options)


def _flaws(exam: Exam) -> dict[str, str]:
    """By question id, those that need no system's answers to be seen."""

    def texts(question: Question) -> frozenset[str]:
        return frozenset(option.text.strip() for option in question.options)

    def asked(question: Question) -> Hashable:
        return " ".join(question.stem.casefold().split()), question.context, texts(question)

    flaws = {q.id: "options repeat" for q in exam.questions if len(texts(q)) < len(q.options)}
    for twins in grouped(exam.questions, asked):
        for question in twins:
            key = set(key_texts(exam, question))
            others = (q for q in twins if q is not question and key.isdisjoint(key_texts(exam, q)))
            if other := next(others, None):
                flaws[question.id] = f"a duplicate of {other.id}, with another key"
    return flaws


def _rival(exam: Exam, question: Question, votes: Mapping[str, float]) -> tuple[float, str]:
    """The commonest wrong answer's votes, and that answer."""
    right, known = {o.label for o in exam.right(question)}, exam.references.get(question.id)
    others = (answer for answer in votes if answer and answer not in right)
    wrong = (answer for answer in others if not (known and is_right(answer, known, question.stem)))
    return max(((votes[answer], answer) for answer in wrong), default=(0, ""))


def whole_estimate(row: Row, measure: Measure) -> dict[str, float] | None:
    """On a shortened exam, the score on the whole: the stored runs' mean, plus this row's gap."""
    notes = [row.exam.metadata.get(q.id, {}).get(SHORTENED, "") for q in row.exam.questions]
    figures = [own.groups() for note in notes if (own := _NOTED.fullmatch(note))]
    if len(figures) < len(notes) or not row.has(measure):
        return None
    weights, expected, whole, sizes = np.array(figures, float).T
    if (sizes != len(notes)).any():
        return None
    order = np.lexsort(([digest(question.id) for question in row.exam.questions], expected))
    gaps = (weights * (row.values(measure) - expected))[order]
    # Questions were drawn in order of their means, so neighbours' differences give the variance.
    spread = (np.diff(gaps) ** 2).sum() / 2 * len(gaps) / (len(gaps) - 1)
    variance = spread + weights.mean() ** 2 / 2
    centre, margin = whole[0] + gaps.sum(), Z * sqrt(variance)
    ends = np.clip([centre, centre - margin, centre + margin], 0, 1).tolist()
    return dict(zip(("accuracy", "low", "high"), ends, strict=True))
