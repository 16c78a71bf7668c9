"""The passages found for a question, as a run keeps them."""

from collections.abc import Sequence
from math import floor, log10

from qa_bench.exam import Question
from qa_bench.retrieval.retriever import Hit, Hits
from qa_bench.run import PassageEvidence


def passage_evidence(
    question: Question, by_option: Sequence[Hits], shown: int = 5
) -> list[PassageEvidence]:
    """Each option's best passages. One that several options found stands once."""
    passages: dict[str, PassageEvidence] = {}
    best = max([abs(hits[0].score) for hits in by_option if hits], default=1)
    digits = 4 if not 0 < best < 0.01 else 3 - floor(log10(best))
    for option, hits in zip(question.options, by_option, strict=True):
        for id_, text, score, source in hits[:shown]:
            if id_ not in passages:
                passages[id_] = {"id": id_, "text": text, "source": source, "scores": {}}
            passages[id_]["scores"][option.label] = round(score, digits)
    return list(passages.values())


def ranking(by_option: Sequence[Hits], k: int) -> list[Hit]:
    """A question's best passages, each by its best score for any option."""
    best: dict[str, Hit] = {}
    for hit in sorted((hit for hits in by_option for hit in hits), key=lambda hit: -hit.score):
        best.setdefault(hit.id, hit)
    return list(best.values())[:k]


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
