"""`learnt`, on evidence that shares no word with its questions."""

from dataclasses import replace
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.exam import Gold

TOPICS = 12


@pytest.fixture
def exam(workspace, make_exam):
    texts = [f"Hidden{n} rule." for n in range(TOPICS)] + [
        f"Topic{n} trivia." for n in range(TOPICS)
    ]
    Path("facts.tsv").write_text("".join(f"p{n}\t{text}\n" for n, text in enumerate(texts)))
    qb.build_index("facts.tsv")

    def make(numbers, topic=lambda n: n % TOPICS):
        made = make_exam([(f"Topic{topic(n)} case{n}?", ["yes", "nope"], "A") for n in numbers])
        pairs = zip(made.questions, numbers, strict=True)
        return replace(made, gold={q.id: (Gold(doc=f"p{n % TOPICS}"),) for q, n in pairs})

    return make


def mean_ap(run):
    return qb.evaluate(run)["retrieval"]["MAP"]


@pytest.mark.parametrize("query", ["stem", "options", "answer"])
def test_similar_questions_lend_what_no_search_finds(exam, query):
    dev, settings = exam(range(100, 124)), {"query": query}
    assert mean_ap(qb.retrieve("lucene", dev, settings=settings)) == 0
    assert mean_ap(qb.retrieve("learnt", dev, train=exam(range(60)), settings=settings)) == 1


def test_a_question_lends_nothing_to_itself_even_under_another_id(exam):
    train = exam(range(66), lambda n: n % TOPICS if n < 60 else f"alone{n}")
    lone = {q.id: (Gold(doc=f"p{TOPICS + n}"),) for n, q in enumerate(train.questions[60:])}
    train = replace(train, gold={**train.gold, **lone})
    for ending, lent in (("", False), (" again", True)):
        asked = (
            replace(q, id=f"new{q.id}", stem=q.stem.upper() + ending) for q in train.questions[60:]
        )
        dev = qb.Exam("exam", "dev", tuple(asked))
        run = qb.retrieve("learnt", dev, train=train, settings={"query": "stem"})
        for id_, (gold,) in lone.items():
            assert (gold.doc in dict(run.hits[f"new{id_}"])) == lent


def test_it_does_not_see_the_scored_questions_evidence(exam):
    train, dev = exam(range(60)), exam(range(100, 106))
    first = qb.retrieve("learnt", dev, train=train)
    blind = qb.retrieve("learnt", replace(dev, gold={}), train=train, force=True)
    assert first.evidence == blind.evidence


def test_it_needs_a_training_exam_with_evidence(exam):
    dev = exam(range(3))
    with pytest.raises(qb.QABenchError, match="--train"):
        qb.retrieve("learnt", dev)
    with pytest.raises(qb.QABenchError, match="gold evidence"):
        qb.retrieve("learnt", dev, train=replace(dev, gold={}))
