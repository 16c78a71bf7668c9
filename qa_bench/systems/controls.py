"""Systems that never read the stem, to show what an exam gives away."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import log1p, sqrt
from statistics import fmean

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.run import Scored, flat
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_PARTS = ("wording", "length", "likeness to the other options")

Features = dict[tuple[str, str], float]
"""An option's features, by their part and name."""


class Control(Runner):
    @classmethod
    def needs(cls, settings: Settings) -> Needs:
        return Needs()

    @classmethod
    def provenance(cls, settings: Settings) -> Provenance:
        return Provenance()


class Random(Control):
    """Control: a random score for each option."""

    @classmethod
    def needs(cls, settings: Settings) -> Needs:
        return Needs(seed=True)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        seed, draws, answers = self.context.seed, random.Random(), []
        evidence = {"note": f"Drawn at random with seed {seed}."}
        for question in questions:
            draws.seed(f"{seed} {question.id}")
            answers.append(Scored([draws.random() for _ in question.options], evidence))
        return answers


class First(Control):
    """Control: the options in their given order, which for SemEval is the search engine's."""

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        evidence = {"note": "Minus the option's position."}
        return [Scored(range(0, -len(q.options), -1), evidence) for q in questions]


class Longest(Control):
    """Control: the option with the most characters."""

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        evidence = {"note": "The option's length in characters."}
        return [Scored([len(o.text) for o in q.options], evidence) for q in questions]


class OptionsOnly(Runner):
    """Control: a linear classifier of options that never sees the stem, nor their order."""

    @classmethod
    def needs(cls, settings: Settings) -> Needs:
        return Needs(train=True)

    @classmethod
    def provenance(cls, settings: Settings) -> Provenance:
        return Provenance(libraries=("scikit-learn",))

    def fit(self, train: Exam) -> None:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        right = flat(train).right.tolist()
        if len(set(right)) < 2:
            raise QABenchError(
                f"options-only learns from right and wrong options, and {train.title} lacks one "
                "kind. Name another exam with --train."
            )
        vectorizer = DictVectorizer()
        rows = vectorizer.fit_transform(row for q in train.questions for row in _features(q))
        with threadpool_limits(1):
            model = LogisticRegression(max_iter=1000).fit(rows, right)
        self._weights: Features = dict(
            zip(vectorizer.feature_names_, model.coef_[0].tolist(), strict=True)
        )

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        return [self._score(question) for question in questions]

    def _score(self, question: Question) -> Scored:
        parts = {part: [0.0] * len(question.options) for part in _PARTS}
        for i, features in enumerate(_features(question)):
            for feature, value in features.items():
                parts[feature[0]][i] += value * self._weights.get(feature, 0.0)
        scores = [sum(column) for column in zip(*parts.values(), strict=True)]
        shown = {part: [round(value, 4) for value in values] for part, values in parts.items()}
        return Scored(scores, {"parts": shown})


def _features(question: Question) -> list[Features]:
    wording, length, likeness = _PARTS
    words = [_WORD.findall(option.text.casefold()) for option in question.options]
    sizes = [log1p(len(option.text)) for option in question.options]
    holders = Counter(word for option in words for word in set(option))
    shared = [fmean([(holders[w] - 1) / len(words) for w in option] or [0]) for option in words]
    mean_size, longest, shortest, mean_shared = fmean(sizes), max(sizes), min(sizes), fmean(shared)
    rows = []
    for option, size, share in zip(words, sizes, shared, strict=True):
        grams = dict.fromkeys([*option, *map(" ".join, pairwise(option))])
        rows.append(
            {
                **{(wording, gram): 1 / sqrt(len(grams)) for gram in grams},
                (length, "above the mean"): size - mean_size,
                (length, "longest"): float(size == longest > shortest),
                (length, "shortest"): float(size == shortest < longest),
                (likeness, "words shared"): share - mean_shared,
            }
        )
    return rows
