"""What a command says when it does something other than its user may have meant."""

from pathlib import Path

import pytest

import qa_bench as qb


def test_an_import_never_passes_for_a_built_in_system(workspace):
    questions = qb.load_exam().questions
    Path("mine.csv").write_text("id,answer\n" + "".join(f"{q.id},B\n" for q in questions))
    qb.run_system("first")
    qb.import_run("mine.csv", name="first")
    assert sorted(qb.leaderboard().label) == ["first", "imported-first (first)"]


def test_the_table_says_why_lucene_is_not_the_baseline(workspace):
    note = "Several rows are Lucene's"
    qb.run_system("first")
    lucene = qb.run_system("lucene")
    assert note not in qb.leaderboard_text()
    qb.run_system("lucene", settings={"top": 1})
    assert note in qb.leaderboard_text()
    assert note not in qb.leaderboard_text(baseline=lucene)


def test_an_unused_index_is_announced(cli):
    cli("index")
    assert "--index is not used" in cli("run", "--system", "first", "--index", "starter").stderr
    assert "not used" not in cli("run", "--system", "lucene", "--index", "starter").stderr


def test_ask_says_when_it_learnt_from_the_starter(cli):
    words = ("ask", "What melts?", "-o", "ice", "-o", "rock", "--system")
    assert "--train" in cli(*words, "options-only").stderr
    assert "--train" not in cli(*words, "longest").stderr


@pytest.mark.parametrize(
    ("system", "settings", "message"),
    [
        ("lucene top=1", {}, "Give each with --set"),
        ("lucene", {"retriever": "dens"}, 'Did you mean "dense"'),
        ("mine.py", {}, "mine.py:Mine"),
    ],
)
def test_a_refusal_points_the_right_way(workspace, system, settings, message):
    Path("mine.py").write_text("class Knobs: ...\nclass Mine: ...\n")
    with pytest.raises(qb.QABenchError, match=message):
        qb.run_system(system, settings=settings)
