"""The paper's baseline (section 3.4), over any retriever."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from pydantic import Field

from qa_bench.exam import Question
from qa_bench.retrieval.retriever import Hits, Retriever
from qa_bench.run import PassageEvidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner


class SolverSettings(Settings):
    top: int = Field(3, ge=1, le=1000)
    """How many of an option's best passages count."""
    aggregate: Literal["sum", "mean", "max"] = "sum"
    """How their scores become the option's. `mean` is over the passages found."""


class Solver(Runner):
    """Searches for stem + " " + option, and scores the option by its best few passages."""

    settings: SolverSettings

    def open_retriever(self) -> Retriever:
        raise NotImplementedError

    @cached_property
    def retriever(self) -> Retriever:
        return self.open_retriever()

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        found = self.retriever.search_options(questions, self.settings.top)
        return [
            Scored(
                [self._aggregate(hits) for hits in by_option],
                {"passages": passage_evidence(question, by_option)},
                {"options with no passage": sum(not hits for hits in by_option)},
            )
            for question, by_option in zip(questions, found, strict=True)
        ]

    def _aggregate(self, hits: Hits) -> float:
        if not hits:
            return 0.0
        if self.settings.aggregate == "max":
            return hits[0].score
        total = sum([hit.score for hit in hits])
        return total if self.settings.aggregate == "sum" else total / len(hits)


def passage_evidence(
    question: Question, by_option: Sequence[Hits], shown: int = 5
) -> list[PassageEvidence]:
    """Each option's best passages. One that several options found stands once."""
    passages: dict[str, PassageEvidence] = {}
    for option, hits in zip(question.options, by_option, strict=True):
        for id_, text, score, source in hits[:shown]:
            if id_ not in passages:
                passages[id_] = {"id": id_, "text": text, "source": source, "scores": {}}
            passages[id_]["scores"][option.label] = round(score, 4)
    return list(passages.values())
