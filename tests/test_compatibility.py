"""Runs and indexes that earlier releases stored keep opening."""

import json
import shutil
from pathlib import Path

import pytest

import qa_bench as qb

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", sorted((FIXTURES / "stored").iterdir()), ids=lambda p: p.name)
def test_a_stored_run_and_index_open_whole(cli, workspace, version):
    shutil.copytree(version, workspace.root, dirs_exist_ok=True)
    stored = qb.load_run("stored")
    expected = json.loads((version / "expected.json").read_text())
    assert {key: qb.evaluate(stored)[key] for key in expected} == pytest.approx(expected)
    assert all(stored.evidence[question.id]["passages"] for question in stored.exam.questions)
    cli("report", "-o", "report.html")
    assert f"{100 * expected['accuracy']:.1f}" in Path("report.html").read_text(encoding="utf-8")
    again = qb.run_system("lucene", stored.exam, index="stored", force=True)
    for id_, scores in stored.scores.items():
        assert again.scores[id_] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("version", ["runs-2", "runs-3"])
def test_a_stored_retrieval_opens_whole_and_serves_as_a_retriever(workspace, version):
    shutil.copytree(FIXTURES / "stored" / version, workspace.root, dirs_exist_ok=True)
    stored = qb.load_run("stored-retrieval")
    assert qb.evaluate(stored)["map"] == pytest.approx(0.95)
    again = qb.retrieve("stored-retrieval", stored.exam, index="stored", hits=5)
    assert qb.evaluate(again)["map"] == pytest.approx(0.95)
