"""The controls and their verdict, on an exam whose every outcome is worked out here."""

import json
from pathlib import Path

import pytest
from pytest import approx

import qa_bench as qb
from tests.mock_server import believes_passages

# Of 40 questions, the key is B. The fact of the last 8 names no option, so even gold fails there.
# `ours.run` finds the fact of the first 20. With no fact, the model says A.
FLAGS = ("--system", "reader", "--dataset", "exam", "--set", "passages=1", "--set", "scoring=reply")


@pytest.fixture
def words(workspace, faulty):
    faulty.script = [believes_passages]
    Path("exam").mkdir()
    rows = (f"q{n},Which is it {n}?,bad{n}x,good{n}x,B" for n in range(40))
    Path("exam/dev.csv").write_text("\n".join(["id,question,A,B,answer", *rows]))
    Path("exam/dev.qrels").write_text("".join(f"q{n} 0 p{n} 1\n" for n in range(40)))
    texts = (f"It is good{n}x." if n < 32 else f"Filler {n}." for n in range(4000))
    Path("facts.tsv").write_text("".join(f"p{n}\t{text}\n" for n, text in enumerate(texts)))
    qb.build_index("facts.tsv")
    Path("ours.run").write_text(
        "".join(f"q{n} Q0 p{n + 99 * (n >= 20)} 1 1 x\n" for n in range(40))
    )
    return (*FLAGS, "--set", f"endpoint={faulty.address}", "--set", "model=m")


def test_one_flag_gives_the_verdict(cli, words):
    given = ("run", *words, "--set", "retriever=ours.run", "--controls")
    figures = json.loads(cli(*given, "--json").stdout)
    deltas = {step: gap["delta"] for step, gap in figures["verdict"].items() if step[0] != "g"}
    assert deltas == approx(
        {
            "over_none": 0.5,
            "over_random": 0.5,
            "lost_to_retrieval": 0.3,
            "lost_in_reading": 0.2,
            "lost_to_corpus": 0,
        }
    )
    assert figures["verdict"]["lost_to_retrieval"]["p"] == approx(2 / 2**12)
    assert figures["retrieval"]["recall"] == 0.5
    assert figures["retrieval"]["read"]["all"] == {"questions": 20, "accuracy": 1}
    assert figures["retrieval"]["read"]["none"] == {"questions": 20, "accuracy": 0}
    text = " ".join(cli(*given, "--reuse").stdout.split())
    assert "Gold evidence would add 30.0, and 20.0 is lost even with it" in text
    assert "older code" not in text
    rows = json.loads(cli("leaderboard", "--format", "json").stdout)
    assert [(r["accuracy"], r["with_best"], r["rank"], r["ceiling"]) for r in rows[::3]] == [
        (0.5, True, 1, False),
        (approx(0.8), False, None, True),
    ]
    assert rows[0]["verdict"] == figures["verdict"]


def test_another_readers_runs_are_no_controls(cli, words):
    cli("run", *words, "--set", "retriever=ours.run")
    cli("run", *words, "--set", "retriever=gold", "--set", "prompt=reason")
    cli("run", *words, "--set", "retriever=random", "--set", "passages=2")
    assert "verdict" not in cli("leaderboard").stdout


def test_the_losses_are_over_the_judged_questions(cli, words):
    Path("some.qrels").write_text("".join(f"q{n} 0 p{n} 1\n" for n in range(10, 30)))
    more = ("--set", "retriever=ours.run", "--controls", "--json")
    verdict = json.loads(cli("run", *words, *more, "--evidence", "some.qrels").stdout)["verdict"]
    assert [verdict[step]["questions"] for step in ("over_none", "lost_in_reading")] == [40, 20]
    assert [verdict[f"lost_{step}"]["delta"] for step in ("to_retrieval", "in_reading")] == [0.5, 0]
    Path("exam/dev.qrels").unlink()
    result = cli("run", *words, *more)
    assert json.loads(result.stdout)["verdict"]["lost_in_reading"] is None
    assert "gold control is left out" in result.stderr


def test_a_configs_controls_follow_its_choice_which_is_never_gold(cli, words, faulty):
    Path("c.toml").write_text(
        '[exams.exam]\n[[systems]]\nsystem = "reader"\ncontrols = true\n'
        f'settings = {{endpoint = "{faulty.address}", model = "m", scoring = "reply"}}\n'
        'grid = {retriever = ["lucene", "ours.run"], passages = [1, 2]}\n'
        '[[systems]]\nsystem = "retrieve"\ngrid.retriever = ["gold", "none", "ours.run"]'
    )
    assert "Gold evidence" in cli("experiment", "c.toml", "--dry-run").stdout
    assert not faulty.requests
    assert "the verdict" in cli("experiment", "c.toml").stdout
    rows = json.loads(Path("reports/c/leaderboard.json").read_text())
    assert [row["label"] for row in rows[1:4]] == [
        "No passages",
        "Random passages",
        "Gold evidence",
    ]
    assert rows[3]["settings"]["passages"] == rows[0]["settings"]["passages"]
    assert (rows[4]["settings"]["retriever"], rows[4]["map"]) == ("ours.run", 0.5)


@pytest.mark.parametrize(
    ("given", "message"),
    [(("--system", "lucene"), "lucene does not"), ((), "this run's is none")],
)
def test_controls_need_a_reader_with_a_retriever(cli, faulty, given, message):
    given = given or (
        "--system",
        "reader",
        "--set",
        f"endpoint={faulty.address}",
        "--set",
        "model=m",
    )
    assert message in cli("run", *given, "--controls", status=2).stderr


def test_retrievals_are_ranked_and_compared_apart_from_systems(cli, words):
    import ir_measures

    runs = [qb.retrieve(name, "exam") for name in ("ours.run", "lucene", "gold")]
    qb.run_system("lucene", "exam")
    rows = json.loads(cli("leaderboard", "--format", "json").stdout)
    assert [(row["stage"][0], row["label"]) for row in rows] == [
        ("a", "lucene"),
        *(("r", name) for name in ("lucene", "ours.run", "gold")),
    ]
    for run in runs:
        figures = qb.evaluate(run)
        files = (
            ir_measures.read_trec_qrels(figures["qrels"]),
            ir_measures.read_trec_run(figures["run"]),
        )
        (row,) = (row for row in rows if row["name"] == run.name)
        (expected,) = ir_measures.pytrec_eval.calc_aggregate([ir_measures.AP], *files).values()
        assert row["map"] == row["retrieval"]["MAP"] == approx(expected)
    pair = json.loads(cli("compare", "gold", "ours.run", "--format", "json").stdout)
    assert (pair["wins"], pair["rows"][-1]["b_gold_ranks"]) == (20, "-")
    assert "is a ceiling" in cli("compare", "gold", "ours.run").stdout
    assert "retrieve-lucene" in cli("compare", "gold", "lucene").stdout
    Path("other.qrels").write_text("q1 0 p2 1\n")
    other = qb.retrieve("none", "exam", evidence="other.qrels")
    assert "gold passages" in cli("compare", other.name, "gold", status=2).stderr


def test_a_file_for_other_questions_is_refused_before_any_request(cli, words, faulty):
    Path("other.run").write_text("x1 Q0 p1 1 1 x\n")
    assert "none of these" in cli("run", *words, "--set", "retriever=other.run", status=2).stderr
    assert not faulty.requests


def test_a_copied_file_still_says_what_it_was_given(cli, words):
    for name, given in (("key", {"query": "answer"}), ("gold", {})):
        run = qb.retrieve("gold" if name == "gold" else "lucene", "exam", settings=given)
        Path(f"{name}.run").write_bytes((run.path / "run.trec").read_bytes())
    assert "no system may" in cli("run", *words, "--set", "retriever=key.run", status=2).stderr
    assert json.loads(cli("run", *words, "--set", "retriever=gold.run", "--json").stdout)["ceiling"]


def test_an_outside_files_scores_may_be_negative_close_or_upside_down(cli, words):
    Path("logs.run").write_text("".join(f"q{n}#B Q0 p{n} 1 -2 x\n" for n in range(40)))
    logs = qb.run_system("lucene", "exam", settings={"retriever": "logs.run"})
    assert qb.evaluate(logs)["accuracy"] == 1
    lines = (f"q{n}#A Q0 p{n + 1000} 1 0.99996 x\nq{n}#B Q0 p{n} 1 0.99999 x\n" for n in range(40))
    Path("close.run").write_text("".join(lines))
    close = json.loads(cli("run", *words, "--set", "retriever=close.run", "--json").stdout)
    assert close["retrieval"]["recall"] == 1
    Path("far.run").write_text("".join(f"q1 Q0 p{n} {n} {n} x\n" for n in (1, 2, 3)))
    assert "do not fall" in " ".join(qb.retrieve("far.run", "exam").manifest.caveats)
