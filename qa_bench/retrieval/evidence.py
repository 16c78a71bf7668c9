"""The passages found for a question, as a run keeps them."""

from collections.abc import Sequence

from qa_bench.exam import Question
from qa_bench.retrieval.retriever import Hits
from qa_bench.run import PassageEvidence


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


def best_passages(
    question: Question, by_option: Sequence[Hits], count: int
) -> list[PassageEvidence]:
    """The passages with the best score for any option, best first, and each text just once."""
    found = passage_evidence(question, by_option, count)
    found.sort(key=lambda passage: (-max(passage["scores"].values()), passage["id"]))
    distinct: dict[str, PassageEvidence] = {}
    for passage in found:
        if passage["text"]:  # an index that someone else built may store none
            distinct.setdefault(passage["text"], passage)
    return list(distinct.values())[:count]
