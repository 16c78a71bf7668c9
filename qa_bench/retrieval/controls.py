"""Retrievers that do not search, to show what searching is worth."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

from qa_bench.exam import Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.passage import Passage
from qa_bench.retrieval.retriever import Hit, Hits, Retriever


class NoPassages(Retriever):
    """Control: no passages, so that a reader answers closed-book."""

    uses_index = False
    quick = True

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance()

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        return [[] for _ in queries]


class RandomPassages(Retriever):
    """Control: passages drawn from the corpus at random, seeded by the question's id."""

    quick = True

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(index=True, seed=True)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance()

    def retrieve(self, questions: Sequence[Question], k: int) -> list[Hits]:
        return [_ranked(self.index.passages(self._draw(question, k))) for question in questions]

    def _draw(self, question: Question, k: int) -> dict[int, None]:
        """One by one, so that a longer draw starts with a shorter one."""
        draws, size = random.Random(f"{self.context.seed} {question.id}"), len(self.index)
        places: dict[int, None] = {}
        while len(places) < min(k, size):
            places[draws.randrange(size)] = None
        return places


class GoldEvidence(Retriever):
    """Ceiling: the question's gold evidence, as far as the corpus holds it."""

    quick = True

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(index=True, gold=True)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance(ceiling=True)

    def retrieve(self, questions: Sequence[Question], k: int) -> list[Hits]:
        return [_ranked(self.context.gold.get(question.id, ())[:k]) for question in questions]


def _ranked(passages: Iterable[Passage]) -> Hits:
    return [Hit(p.id, p.text, 1 / rank, p.source) for rank, p in enumerate(passages, 1)]
