"""`evaluate`, `leaderboard`, `compare` and `runs`, on saved runs."""

import csv
import json
from dataclasses import replace

import pytest

from qa_bench.runs.store import save_run

NAME = "=[red]a|b_%"
FIELDS = {"name", "system", "dataset", "split", "questions", "accuracy", "ties", "mrr", "map"}
FIELDS |= {"trec", "seconds", "run", "qrels"}


@pytest.fixture
def exam(make_exam):
    return make_exam([(f"=1+{n} é", "xy", "A") for n in range(10)])


@pytest.fixture
def saved(workspace, exam, make_run):
    save_run(workspace, make_run(exam, [[1, 0]] * 10, system="lucene", changed={"top": 1}))
    save_run(workspace, make_run(exam, [[0, 1]] * 10, name=NAME, counts={"unknown stems": 3}))


def test_evaluate(cli, saved):
    figures = json.loads(cli("evaluate", "lucene", "--json").stdout)
    assert figures.keys() >= FIELDS
    assert (figures["accuracy"], figures["seconds"].keys()) == (1, {"fit", "score"})
    text = cli("evaluate", NAME).stdout
    assert "0.0% to 27.8%" in text
    assert "unknown stems: 3" in text


def test_a_key_given_later_makes_a_new_run(cli, workspace, exam, make_run):
    save_run(workspace, make_run(replace(exam, key=None), [[1, 0]] * 10, name="blind"))
    assert "no key" in cli("evaluate", "blind").stdout
    assert "evaluate blind --key" in cli("compare", "blind", "blind", status=2).stderr
    key = "id,answer\n" + "".join(f"q{n},{'AB'[n > 7]}\n" for n in range(1, 11))
    (workspace.root / "key.csv").write_text(key)
    cli("evaluate", "blind", "--key", "key.csv", "--name", "marked")
    rows = json.loads(cli("leaderboard", "--format", "json").stdout)
    assert [(row["name"], row["accuracy"]) for row in rows] == [("marked", 0.7), ("blind", None)]
    assert "--key" in cli("evaluate", "blind", "--name", "other", status=2).stderr


def test_leaderboard(cli, saved):
    rows = json.loads(cli("leaderboard", "--format", "json").stdout)
    assert all(row.keys() >= FIELDS | {"ci", "delta", "delta_ci", "p", "p_holm"} for row in rows)
    assert [row["accuracy"] for row in rows] == [1, 0]
    assert NAME in cli("leaderboard").stdout


@pytest.mark.parametrize("choice", [[NAME], ["--system", "mine"]])
def test_a_baseline_that_was_not_chosen_is_brought_in(cli, saved, choice):
    rows = json.loads(
        cli("leaderboard", *choice, "--baseline", "lucene", "--format", "json").stdout
    )
    assert [row["delta"] for row in rows] == [None, -1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["leaderboard", "--baseline", "lucine"], 'Did you mean "lucene"'),
        (["leaderboard", "--format", "tex"], 'Did you mean "latex"'),
        (["leaderboard", "--by", "subject"], "weak-points"),
        (["leaderboard", "--workspace", "empty"], "There are no runs"),
        (["compare", "lucene", "mine", "-o", "x.xls"], ".csv or .jsonl"),
    ],
)
def test_mistakes(cli, saved, words, message):
    result = cli(*words, status=2)
    assert message in result.stderr
    assert not result.stdout


def test_compare_exports_a_row_per_question(cli, workspace, saved):
    assert "p = 0.00195" in cli("compare", "lucene", NAME, "-o", "rows.csv").stdout
    with (workspace.root / "rows.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert (len(rows), rows[0]["stem"], rows[0]["winner"]) == (10, "'=1+0 é", "a")
    cli("compare", "lucene", NAME, "-o", "rows.jsonl")
    lines = (workspace.root / "rows.jsonl").read_bytes().splitlines()
    assert json.loads(lines[0])["stem"] == "=1+0 é"


def test_runs_lists_what_it_can_and_names_the_rest(cli, workspace, saved):
    (workspace.runs / "broken").mkdir()
    (workspace.runs / "broken/manifest.json").write_text('{"format": 3, "identity": "')
    result = cli("runs")
    assert all(text in result.stdout for text in (NAME, "exam dev", "top=1"))
    assert "broken" in result.stderr
    assert "broken" in cli("compare", "b*", "lucene", status=2).stderr


def test_an_empty_workspace_has_no_runs(cli):
    assert json.loads(cli("runs", "--format", "json").stdout) == []
    assert "There are no runs" in cli("runs").stderr


def test_a_measure_that_looks_beyond_a_stored_retrieval_is_warned_of(cli):
    cli("retrieve", "--hits", 12, "--name", "shallow")
    words = ("retrieve", "--retriever", "shallow", "--measure")
    assert cli(*words, "R@100").stderr.count("R@100 may look beyond the 12 hits") == 1
    assert "beyond" not in cli(*words, "R@12").stderr
    assert "beyond" not in cli("retrieve", "--measure", "R@100").stderr
