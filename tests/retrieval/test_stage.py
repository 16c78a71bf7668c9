"""Retrieval as a stored stage: its files, its controls, its gold evidence and its sharing."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.exam import Gold
from qa_bench.passage import Passage, holding_text
from qa_bench.retrieval.lucene.jvm import java

FACTS = {"m 1": "Magnets attract iron.", "c": "Cows eat grass.", "w": "Wood floats on water."}
EXAM = """id,question,A,B,answer
q 1,What do magnets attract?,iron,wood,A
q2,What do cows eat?,water,grass,B
"""
COUNTED = """
from pathlib import Path
import qa_bench as qb

class Counted(qb.Retriever):
    uses_index = False

    def retrieve(self, questions, k):
        with Path(__file__).with_name("asked.txt").open("a") as log:
            log.writelines(f"{q.id}\\n" for q in questions)
        return [[qb.Hit(f"{q.id}/{n}", f"text {n}", -n) for n in range(k)] for q in questions]
"""


@pytest.fixture
def files(workspace):
    Path("exam").mkdir()
    Path("exam/dev.csv").write_text(EXAM)
    Path("exam/dev.qrels").write_text("q%201 0 m%201 1\nq2 0 c 1\nq2 0 absent 1\n")
    records = (json.dumps({"id": id_, "contents": text}) for id_, text in FACTS.items())
    Path("facts.jsonl").write_text("\n".join(records))
    return qb.build_index("facts.jsonl")


def ranked(run):
    return {id_: [passage for passage, _ in hits] for id_, hits in run.hits.items()}


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("stem", ["What do magnets attract?"]),
        ("options", ["What do magnets attract? iron", "What do magnets attract? wood"]),
        ("answer", ["What do magnets attract? iron"]),
    ],
)
def test_a_ranking_is_each_passage_by_its_best_score_from_anserini(files, query, texts):
    run = qb.retrieve("lucene", "exam", settings={"query": query})
    searcher, best = (
        java("io.anserini.search.SimpleSearcher")(str(files.path.resolve() / "lucene")),
        {},
    )
    for hit in (hit for text in texts for hit in searcher.search(text, 100)):
        best[hit.docid] = max(hit.score, best.get(hit.docid, 0))
    lines = [line.split() for line in (run.path / "run.trec").read_text().splitlines()]
    ours = {line[2].replace("%20", " "): float(line[4]) for line in lines if line[0] == "q%201"}
    assert ours == pytest.approx(best)
    assert (run.path / "qrels.trec").read_text() == "q%201 0 m%201 1\nq2 0 c 1\nq2 0 absent 1\n"
    assert (run.manifest.gold.pieces, run.manifest.gold.held) == (3, 2)
    topic = (run.path / "topics.tsv").read_text().splitlines()[0]
    assert topic == f"q%201\t{texts[0]}" + " wood" * (query == "options")


def test_no_system_may_read_a_search_for_the_answer(files, faulty):
    qb.retrieve("lucene", "exam", settings={"query": "answer"}, name="peek")
    for system, settings in [
        ("lucene", {"query": "answer"}),
        ("reader", {"retriever": "peek", "model": "m", "endpoint": faulty.address}),
        ("lucene", {"retriever": "runs/peek/run.trec"}),
        ("fusion", {"members": ["lucene query=answer"], "method": "sum"}),
    ]:
        with pytest.raises(qb.QABenchError, match="no system may read"):
            qb.run_system(system, "exam", settings=settings)


def test_new_evidence_measures_the_same_retrieval_again(cli, files):
    first = qb.retrieve("lucene", "exam")
    Path("other.qrels").write_text("q2 0 w 1\n")
    again = qb.retrieve("lucene", "exam", evidence="other.qrels")
    assert again.cached and qb.load_run(first.name).gold == first.gold
    assert (again.path / "qrels.trec").read_text() == "q2 0 w 1\n"
    assert qb.load_run(again.name).gold == {
        "q2": (Passage("w", FACTS["w"], again.gold["q2"][0][2]),)
    }
    command = qb.load_run(again.name).manifest.commands[-1]
    assert shlex.split(command)[-2:] == ["--evidence", "other.qrels"]


def test_qrels_that_match_no_passage_are_an_error_unless_nobody_asked(cli, files):
    Path("exam/dev.qrels").write_text("q2 0 doc-7 1\n")
    words = ("--dataset", "exam")
    for more in (
        ("retrieve", "--retriever", "lucene"),
        ("run", "--system", "lucene", "--evidence", "exam/dev.qrels"),
    ):
        assert '"doc-7", and the index\'s like "m 1"' in cli(*more, *words, status=2).stderr
    assert "all of the gold counts as missed" in cli("run", "--system", "lucene", *words).stderr


def test_the_controls(files):
    assert ranked(qb.retrieve("none", "exam")) == {"q 1": [], "q2": []}
    gold = qb.retrieve("gold", "exam")
    assert (ranked(gold), gold.manifest.ceiling) == ({"q 1": ["m 1"], "q2": ["c"]}, True)
    fused = {"members": [f"lucene retriever={gold.name}"], "method": "sum"}
    assert qb.run_system("fusion", "exam", settings=fused).manifest.ceiling
    whole = ranked(qb.retrieve("random", index="starter", hits=5))
    sample = ranked(qb.retrieve("random", index="starter", hits=2, limit=5, force=True))
    assert sample == {id_: whole[id_][:2] for id_ in sample}
    assert len({tuple(row) for row in whole.values()}) == len(whole)
    assert ranked(qb.retrieve("random", index="starter", hits=5, seed=1)) != whole


def test_no_system_is_given_the_evidence_or_the_key(files):
    class Curious(qb.Retriever):
        def retrieve(self, questions, k):
            assert (self.context.gold, self.context.key, self.context.train) == ({}, {}, None)
            return [[qb.Hit(q.id, "", 1)] for q in questions]

    assert ranked(qb.retrieve(Curious, "exam")) == {"q 1": ["q 1"], "q2": ["q2"]}


def test_a_trec_file_is_a_retriever_in_trec_evals_order(files):
    Path("theirs.run").write_text("q2 Q0 c 1 1e-9 x\nq2 Q0 w 2 1e-9 x\nq2 Q0 m%201 3 2e-9 x\n")
    run = qb.retrieve("theirs.run", "exam")
    assert ranked(run) == {"q 1": [], "q2": ["m 1", "w", "c"]}
    assert run.evidence["q2"]["passages"][0]["text"] == FACTS["m 1"]
    lacking, order = run.manifest.caveats
    assert lacking == "theirs.run has no passage for 1 of the questions." and "do not fall" in order
    Path("theirs.run").write_text("q2#A Q0 w 1 1 x\nq2#B Q0 c 1 5 x\n")
    solved = qb.run_system("lucene", "exam", settings={"retriever": "theirs.run"})
    assert solved.scores["q2"].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("7 Q0 c 1 1 x", 'like "7", and the exam\'s like "q 1"'),
        ("q2 Q0 doc-7 1 1 x", '"doc-7", which is not in the index facts'),
        ("q2 Q0 c 1 1 x\nq2 Q0 c 2 1 x", "ranked twice"),
    ],
)
def test_a_trec_file_of_other_ids_is_refused(files, line, message):
    Path("theirs.run").write_text(line)
    with pytest.raises(qb.QABenchError, match=message):
        qb.retrieve("theirs.run", "exam")


def test_a_stored_retrieval_serves_only_its_own_questions(files):
    given = {"workspace": "elsewhere", "index": files}
    first = qb.retrieve("lucene", "exam", name="bm25", **given)
    assert ranked(qb.retrieve("bm25", "exam", **given)) == ranked(first)
    Path("exam/test.csv").write_text(EXAM.replace("cows", "goats"))
    with pytest.raises(qb.QABenchError, match="other questions"):
        qb.retrieve("bm25", "exam", "test", **given)


def test_the_runs_of_an_experiment_share_one_retrieval(cli, files):
    Path("own.py").write_text(COUNTED)
    Path("c.toml").write_text(
        '[exams.exam]\n[[systems]]\nsystem = "lucene"\nsettings.retriever = "own.py:Counted"\n'
        'grid.top = [1, 3]\n[[systems]]\nsystem = "retrieve"\nsettings.retriever = "own.py:Counted"'
    )
    cli("experiment", "c.toml")
    assert Path("asked.txt").read_text() == "q 1\nq2\n"
    given = {"settings": {"retriever": "own.py:Counted", "top": 2}}
    assert qb.run_system("lucene", "exam", reuse=True, **given).scores["q2"].tolist() == [-1, -1]
    assert Path("asked.txt").read_text() == "q 1\nq2\n"
    qb.run_system("lucene", "exam", **given)
    assert Path("asked.txt").read_text() == "q 1\nq2\n" * 2


def test_damaged_rankings_are_searched_for_again(workspace, files):
    first = qb.run("lucene", "exam", settings={"retriever": "rm3"}, rotate=True)
    (file,) = workspace.cache.root.glob("rankings/*/*.sqlite")
    file.write_bytes(file.read_bytes()[:5000])
    again = qb.run("lucene", "exam", settings={"retriever": "rm3"}, rotate=True, force=True)
    assert again.evidence == first.evidence


def test_evidence_as_text_is_found_in_the_corpus(files):
    texts = {"q 1": ("MAGNETS  attract iron", "no such fact"), "q2": ("eat grass",)}
    evidence = {id_: tuple(Gold(text=text) for text in own) for id_, own in texts.items()}
    run = qb.retrieve("gold", replace(qb.load_exam("exam"), gold=evidence))
    assert ranked(run) == {"q 1": ["m 1"], "q2": ["c"]}
    assert (run.manifest.gold.pieces, run.manifest.gold.held) == (3, 2)


def test_a_passage_that_equals_the_text_is_preferred_and_words_are_whole():
    same, longer = Passage("1", "Ice, melts!"), Passage("2", "All ice melts.")
    assert holding_text("ice melts", [longer, same]).passages == [same]
    assert holding_text("ice", [Passage("3", "Justice is blind."), longer]).passages == [longer]
    assert holding_text("…", [Passage("4", "?")]).passages == []


@given(st.integers(3, 12), st.integers(0, 40), st.integers(3, 30))
def test_text_is_found_in_just_the_passages_across_which_it_was_cut(size, start, length):
    words = [f"{n:02}abcdefghijklm" for n in range(72)]
    passages = [Passage(str(n), " ".join(words[n : n + size])) for n in range(0, 72, size)]
    expected = {str(n - n % size) for n in range(start, start + length)}
    text = ", ".join(words[start : start + length]).upper()
    assert {passage.id for passage in holding_text(text, passages).passages} == expected
    assert holding_text(f"{text} {'and much that it lacks ' * length}", passages).share < 0.8


def test_a_system_that_does_not_read_the_reading_passage_carries_a_caveat(workspace, make_exam):
    exam = make_exam([("Who?", ["Ann", "Bob"], "A")])
    exam = replace(exam, questions=(replace(exam.questions[0], context="Ann did."),))
    assert "does not read" in qb.run_system("longest", exam).manifest.caveats[0]
