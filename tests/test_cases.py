"""Small files in the layouts of real ones, each read with no flag."""

import json
from pathlib import Path

import pytest

import qa_bench as qb
from tests.mock_server import says

CASES = Path(__file__).parent / "fixtures/cases"


def listed(name):
    return json.loads((CASES / name).read_bytes()).items()


@pytest.mark.parametrize(("name", "expected"), listed("more-exams.json"))
def test_an_exam(name, expected):
    exam = qb.load_exam(CASES / "exams" / name)
    first = exam.questions[0]
    right = exam.key and [" | ".join(o.text for o in exam.right(q)) for q in exam.questions]
    assert right == expected["right"]
    assert expected.get("context", "") in first.context
    if "evidence" in expected:
        assert [gold.text for gold in exam.gold[first.id]] == expected["evidence"]


@pytest.mark.parametrize(("name", "expected"), listed("documents.json"))
def test_a_document(workspace, name, expected):
    index = qb.index(CASES / "documents" / name, language=expected.get("language"))
    text = " ".join(passage.text for passage in index.passages())
    assert [part for part in expected["has"] if part not in text] == []
    assert [part for part in expected["lacks"] if part in text] == []


def test_replies(workspace, faulty, make_exam):
    cases = [json.loads(line) for line in (CASES / "replies.jsonl").read_bytes().splitlines()]
    metals = ["tin", "mercury", "zinc", "lead"]
    exam = make_exam([(f"Which metal is liquid? {n}", metals, "B") for n in range(len(cases))])
    faulty.script = [says(case["reply"]) for case in cases]
    settings = {"endpoint": faulty.address, "model": "m", "scoring": "reply", "concurrency": 1}
    run = qb.run("reader", exam, settings=settings)
    lines = (run.path / "predictions.csv").read_text().splitlines()[1:]
    assert [line.partition(",")[2] or None for line in lines] == [case["letter"] for case in cases]


@pytest.mark.parametrize("qrels", ["graded.qrels", "ranx-qrels.json"])
@pytest.mark.parametrize("ranking", ["run.trec", "msmarco-run.tsv", "ranx-run.json"])
def test_a_ranking_under_graded_judgments(cli, ranking, qrels):
    folder = CASES / "rankings"
    cli("index", folder / "corpus.tsv")
    words = ("--dataset", folder / "exam.jsonl", "--evidence", folder / qrels, "--json")
    for command in (("retrieve", "--retriever"), ("import", "--index", "corpus")):
        figures = json.loads(cli(*command, folder / ranking, *words).stdout)["retrieval"]
        found = [figures[name] for name in ("MAP", "nDCG@10", "R@10")]
        assert found == pytest.approx([0.9167, 0.7494, 0.9167], abs=1e-4)
