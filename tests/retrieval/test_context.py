"""`context` against a Lucene index of the same sentences."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.exam import Exam, Option, Question
from qa_bench.parts.declaration import Context
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.registry import RETRIEVERS

SENTENCES = {
    "en": ["M: Did Mr. Li see films?", "It is.", "W: No, he reads books, old books.", "A film!"],
    "zh": ["他昨天看电影。", "她喜欢看书，也喜欢水。", "水是透明的。"],
}
ASKED = {
    "en": ["What does he read?", "books, a book", "a film", ""],
    "zh": ["她喜欢", "书", "电影"],
}


def question(context, stem, *options, id_="q"):
    return Question(id_, stem, tuple(map(Option, "ABCD", options)), context)


def search(workspace, questions, language="en", k=10, **settings):
    context = Context(cache=workspace.cache, language=language)
    retriever = RETRIEVERS.part({"name": "context", **settings}).build(context, None)
    return retriever.search_options(questions, k)


@pytest.mark.parametrize(
    ("language", "settings"), [("en", {}), ("en", {"k1": 2, "b": 0.9}), ("zh", {"b": 0})]
)
def test_scores_are_lucenes_over_the_passages_sentences(workspace, language, settings):
    texts = SENTENCES[language]
    Path("corpus.jsonl").write_text("\n".join(json.dumps({"contents": text}) for text in texts))
    lucene = open_engine(
        qb.build_index("corpus.jsonl", language=language), workspace.cache, **settings
    )
    asked = [question(" ".join(texts), *ASKED[language])]
    (found,) = search(workspace, asked, language, **settings)
    for ours, theirs in zip(found, lucene.search_options(asked, 10)[0], strict=True):
        assert [hit.text for hit in ours] == [hit.text for hit in theirs] != []
        assert [hit.score for hit in ours] == pytest.approx([h.score for h in theirs], abs=1e-4)


def test_a_line_ends_a_sentence_unless_it_was_wrapped(workspace):
    passage = "Ice\r\n\r\nM: ice floats \r\n  on water\r\nW: Ice melts.\r\nice is cold"
    ((hits, _),) = search(workspace, [question(passage, "ice", "", "")])
    assert {hit.text for hit in hits} == {
        *("Ice", "M: ice floats on water", "W: Ice melts.", "ice is cold")
    }


def test_hits_are_the_questions_own_whatever_its_batch(workspace):
    passages = ["Ice floats. Iron sinks. Wood floats.", "Ice melts. Ice is cold.", "", "The. It."]
    questions = [question(text, "What floats?", "ice", "iron") for text in passages]
    together = search(workspace, questions, k=2)
    assert together == [search(workspace, [each], k=2)[0] for each in questions]
    assert [len(row[0]) for row in together] == [2, 2, 0, 0]
    assert len({hit.id for row in together for hit in row[0]}) == 4


def test_the_solver_reads_the_passage_and_says_which_questions_have_none(workspace):
    first = question("Iron sinks. Ice floats.", "What floats?", "iron", "ice", id_="1")
    questions = (first, replace(first, id="2", context=""))
    exam = Exam("quiz", "dev", questions, {"1": frozenset("B"), "2": frozenset("B")})
    settings = {"retriever": "context", "top": 1}
    run = qb.run_system("lucene", exam, settings=settings)
    assert qb.evaluate(run)["accuracy"] == 0.75
    assert run.manifest.caveats == ["There is no reading passage for 1 of the questions."]
    with pytest.raises(qb.QABenchError, match="these questions have none"):
        qb.run_system("lucene", exam.subset(["2"]), settings=settings)
