"""The Retriever contract: queries in, scored passages out."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from math import floor, log10
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from qa_bench.exam import Option, Question
from qa_bench.parts.declaration import Context, Declared, Needs, Provenance
from qa_bench.run import PassageEvidence
from qa_bench.settings import Settings

if TYPE_CHECKING:
    from qa_bench.retrieval.index import Index


class Hit(NamedTuple):
    """A passage that a query found. A higher score is better."""

    id: str
    text: str
    score: float
    source: str = ""


Hits = Sequence[Hit]
"""One query's hits, best first."""


Query = Literal["options", "stem", "answer"]
_STEM_ALONE = (Option("", ""),)


class Retriever(Declared):
    """Subclass it and write `search`, or `retrieve`. `self.index.passages()` gives the corpus.

    To take settings, annotate `settings` with a subclass of `Settings`.
    """

    settings: Settings
    context: Context
    uses_index: ClassVar[bool] = True
    """False for a retriever that brings its own corpus, and so has no `self.index`."""
    quick: ClassVar[bool] = False
    """Whether searching again costs as little as reading a kept ranking, so that none is kept."""

    def __init__(self, index: "Index") -> None:
        self.index = index

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(index=cls.uses_index)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        """By default its inputs count as unseen."""
        return Provenance(opaque=True)

    @classmethod
    def pool(cls, settings: Any, k: int) -> int | None:
        """Where asking for more hits can change the first `k`: what their order depends on."""
        return None

    @classmethod
    def _depth(cls, settings: Any) -> int:
        """If its rankings are already made: how long the longest is."""
        return 0

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        """At most `k` hits for each query."""
        raise NotImplementedError

    def retrieve(self, questions: Sequence[Question], k: int) -> Sequence[Hits]:
        """In place of `search`: at most `k` hits for each whole question."""
        raise NotImplementedError

    @classmethod
    def ranks_questions(cls) -> bool:
        """Whether it writes `retrieve`, and so gives all of a question's options one ranking."""
        return cls.search is Retriever.search and cls.retrieve is not Retriever.retrieve

    @classmethod
    def _is_approximate(cls, settings: Any) -> bool:
        return False

    def _recall(self, queries: Sequence[str], k: int) -> float:
        """If it is approximate: the share of exact search's best `k` that it finds."""
        raise NotImplementedError

    @classmethod
    def same_for_all_options(cls, settings: Any) -> bool:
        return cls.ranks_questions()

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        """The hits for stem + " " + option, by question and option. A bare stem is one search."""
        if self.ranks_questions():
            found = zip(questions, self.retrieve(questions, k), strict=True)
            return [[hits] * len(searches(question)) for question, hits in found]
        return by_option(questions, self.search(option_queries(questions), k))


def searches(question: Question) -> tuple[Option, ...]:
    """What is added to the stem for each search. With no options, that is nothing, once."""
    return question.options or _STEM_ALONE


def option_queries(questions: Sequence[Question]) -> list[str]:
    return [f"{q.stem} {o.text}" if q.options else q.stem for q in questions for o in searches(q)]


def by_option(questions: Sequence[Question], found: Iterable[Hits]) -> list[list[Hits]]:
    """The hits for `option_queries`, by question and option."""
    hits = iter(found)
    return [list(islice(hits, len(searches(question)))) for question in questions]


def cores() -> int:
    """How many cores this process may use, which under SLURM is not how many the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def passage_evidence(
    question: Question, by_option: Sequence[Hits], shown: int = 5
) -> list[PassageEvidence]:
    """Each option's best passages. One that several options found stands once."""
    passages: dict[str, PassageEvidence] = {}
    best = max([abs(hits[0].score) for hits in by_option if hits], default=1)
    digits = 4 if not 0 < best < 0.01 else 3 - floor(log10(best))
    for option, hits in zip(searches(question), by_option, strict=True):
        for id_, text, score, source in hits[:shown]:
            if id_ not in passages:
                passages[id_] = {"id": id_, "text": text, "source": source, "scores": {}}
            passages[id_]["scores"][option.label] = round(score, digits)
    return list(passages.values())


def ranking(by_option: Sequence[Hits], k: int) -> list[Hit]:
    """A question's best passages, each by its best score for any option."""
    best: dict[str, Hit] = {}
    for hit in sorted(chain(*by_option), key=attrgetter("score"), reverse=True):
        best.setdefault(hit.id, hit)
        if len(best) == k:
            break
    return list(best.values())


def best_passages(
    question: Question, by_option: Sequence[Hits], count: int, exact: bool = False
) -> list[PassageEvidence]:
    """The passages with the best score for any option, best first, and each text just once.

    Unless `exact`, scores that round alike tie, since engines and batches differ in later digits.
    """
    found = passage_evidence(question, by_option, count)
    if any(hits != by_option[0] for hits in by_option):  # or that one ranking stands
        best = {passage["id"]: max(passage["scores"].values()) for passage in found}
        if exact:
            best = {hit.id: hit.score for hit in ranking(by_option, sum(map(len, by_option)))}
        found.sort(key=lambda passage: (-best[passage["id"]], passage["id"]))
    distinct: dict[str, PassageEvidence] = {}
    for passage in found:
        if passage["text"]:  # an index that someone else built may store none
            distinct.setdefault(passage["text"], passage)
    return list(distinct.values())[:count]
