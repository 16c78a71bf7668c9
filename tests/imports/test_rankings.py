"""Rankings of passages that were made elsewhere, against ir_measures' figures."""

import json
from pathlib import Path

import pytest

import qa_bench as qb

CASES = Path(__file__).parents[1] / "fixtures" / "rankings"
EXAM = ("--dataset", CASES / "exam.jsonl")
EXPECTED = {"MAP": 0.9167, "nDCG@10": 0.7494, "R@10": 0.9167}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return qb.index(CASES / "corpus.tsv", workspace=tmp_path_factory.mktemp("corpus")).path


@pytest.mark.parametrize("qrels", ["graded.qrels", "ranx-qrels.json"])
@pytest.mark.parametrize("run", ["run.trec", "msmarco-run.tsv", "ranx-run.json"])
def test_every_pairing_gives_the_same_figures_with_or_without_the_corpus(cli, index, run, qrels):
    for words in (
        ["import", CASES / run],
        ["retrieve", "--retriever", CASES / run, "--index", index],
    ):
        figures = json.loads(cli(*words, *EXAM, "--evidence", CASES / qrels, "--json").stdout)
        assert {name: figures["retrieval"][name] for name in EXPECTED} == pytest.approx(
            EXPECTED, abs=5e-5
        )
        assert not qb.load_run(figures["name"]).scores
    assert qb.results().query("measure == 'MAP'").row.nunique() > 1
    assert (
        "cannot be told apart"
        in cli("compare", *(path.name for path in Path("runs").glob("[!.]*"))).stdout
    )


def test_a_copy_of_a_ranking_that_saw_the_gold_is_still_a_ceiling(cli, index):
    judged = (*EXAM, "--evidence", CASES / "graded.qrels")
    cli("retrieve", "--retriever", "gold", "--index", index, *judged, "--name", "gold")
    assert json.loads(cli("import", "runs/gold/run.trec", *judged, "--json").stdout)["ceiling"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q0 Q0 doc0 1 2 x\nq1 Q0 doc2 1 2 x\n", '"doc0".*"d0"'),
        ("q0 Q0 d0 1 2 x\nq0 Q0 d0 2 1 x\n", "line 2: .* twice"),
        ("q0 Q0 A 1 2 x\n", "leave out --evidence"),
        ("x0 Q0 d0 1 2 x\n", '"x0".*"q0"'),
    ],
)
def test_a_ranking_that_cannot_be_judged_is_refused(workspace, content, message):
    Path("mine.trec").write_text(content)
    with pytest.raises(qb.QABenchError, match=message):
        qb.import_run("mine.trec", EXAM[1], evidence=CASES / "graded.qrels")
    assert not workspace.runs.exists()


def test_a_ranking_with_no_judgements_asks_for_them(cli):
    assert "--evidence" in cli("import", CASES / "run.trec", *EXAM, status=2).stderr
