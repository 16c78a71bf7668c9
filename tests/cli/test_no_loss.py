"""We never overwrite an input, never delete a file that we did not write, and never pay twice."""

import json
import shutil
from pathlib import Path

import pytest

import qa_bench as qb
from tests.mock_server import says


@pytest.fixture
def quiz(cli):
    Path("quiz.jsonl").write_text(qb.convert("starter"), "utf-8")
    for system in ("first", "longest", "random"):
        cli("run", "--system", system, "--dataset", "quiz.jsonl")
    return Path("quiz.jsonl")


@pytest.mark.parametrize(
    "words",
    [
        "audit --dataset quiz.jsonl --output",
        "compare first longest --output",
        "items --dataset quiz.jsonl --output",
        "shorten --dataset quiz.jsonl --count 10 --output",
        "generate --count 1 --output",
        "check first --save",
        "check first --min accuracy=0 --junit",
    ],
)
def test_no_output_replaces_the_exam(cli, quiz, words):
    before = quiz.read_bytes()
    assert "quiz.jsonl" in cli(*words.split(), quiz, status=2).stderr
    assert quiz.read_bytes() == before


def test_force_spares_a_corpus_that_lies_among_the_indexes(cli):
    (book := Path("indexes/books/a.txt")).parent.mkdir(parents=True)
    book.write_text("Ice floats on water.")
    for force in ([], ["--force"]):
        assert "--name" in cli("index", "indexes/books", *force, status=2).stderr
    assert book.exists()


def test_a_users_files_among_the_runs_stay(cli):
    (weights := Path("runs/exp1/checkpoint.pt")).parent.mkdir(parents=True)
    weights.write_text("weights")
    cli("run", "--system", "first", "--name", "exp1", "--force", status=2)
    (notes := qb.run("first").path / "notes.md").write_text("mine")
    cli("run", "--system", "first", "--label", "First")
    cli("run", "--system", "first", "--force")
    assert (weights.read_text(), notes.read_text()) == ("weights", "mine")


def test_a_run_of_a_retriever_whose_data_changed_is_kept(workspace):
    Path("own.py").write_text("def find(query):\n    return open('ids.txt').read().split()\n")
    runs = []
    for ids in ("a b", "b c"):
        Path("ids.txt").write_text(ids)
        runs.append(qb.retrieve("own.py:find", limit=2))
    assert [next(iter(qb.load_run(run.name).hits.values()))[0][0] for run in runs] == ["a", "b"]
    assert "find" in runs[0].name


def test_a_taken_name_is_refused_before_any_reply_is_paid_for(cli, faulty):
    sets = [f"endpoint={faulty.address}", "model=m", "scoring=reply"]
    words = ("run", "--system", "reader", "--limit", 5, *(f"--set={each}" for each in sets))
    faulty.script = [says("A")]
    first = json.loads(cli(*words, "--name", "mine", "--json").stdout)["accuracy"]
    faulty.script, faulty.requests = [says("B")], []
    assert "holds another run" in cli(*words, "--name", "mine", status=2).stderr
    assert not faulty.requests and qb.evaluate("mine")["accuracy"] == first


def test_no_secret_is_stored_or_shown(cli, faulty):
    secrets = ["k3yInThePath0123456789", "sk-inside-the-request"]
    address = faulty.address.replace("/v1", f"/{secrets[0]}/v1")
    sets = [f"endpoint={address}", "model=m", f'request={{"api_key": "{secrets[1]}"}}']
    faulty.script = [says("A")]
    words = [f"--set={each}" for each in (*sets, "scoring=reply")]
    shown = cli("run", "--system", "reader", "--limit", 3, *words).output
    shown += cli("leaderboard", "--format", "markdown").output + cli("report").output
    shutil.rmtree(".qa_bench_cache/replies")  # compressed, and so not to be searched
    shown += "".join(f.read_text(errors="ignore") for f in Path().rglob("*") if f.is_file())
    assert [secret for secret in secrets if secret in shown] == []
    assert faulty.requests[0][1]["api_key"] == secrets[1]
