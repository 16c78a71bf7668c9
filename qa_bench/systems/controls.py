"""Systems that know nothing, to show what an exam gives away."""

import random
from collections.abc import Sequence

from qa_bench.exam import Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.run import Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner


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
