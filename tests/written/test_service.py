"""A user's own service, and the gate that CI puts on it."""

import gzip
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import qa_bench as qb
from qa_bench.evaluation.statistics import paired
from tests.mock_server import RAG, TOWNS, rag

SETS = ("answer=result.text", "passages=sources", "retries=0")


@pytest.fixture
def run(cli, faulty):
    rows = (f'"Which river runs through ""{town}""?",{river},{RAG[town]}' for town, river in TOWNS)
    Path("sheet.csv").write_text("question,answer,evidence\n" + "\n".join(rows))
    faulty.script = [rag]

    def call(*more, status=0):
        sets = (f"--set={each}" for each in (f"url={faulty.address}", *SETS))
        words = ("run", "--system", "service", "--dataset", "sheet.csv", "--json", *sets, *more)
        result = cli(*words, status=status)
        return result.stderr if status else json.loads(result.stdout)

    return call


def broken(count):
    """Its retrieval fails for the first few towns."""
    lost = [town for town, _ in TOWNS[:count]]
    return lambda body: rag({"question": "?"} if any(t in body["question"] for t in lost) else body)


def test_losses_split_for_a_black_box(cli, run, faulty):
    def misreads_one(body):
        status, reply = broken(3)(body)
        return status, reply | ({"result": {"text": "Nile"}} if TOWNS[5][0] in str(body) else {})

    faulty.script = [misreads_one]
    found = run()
    assert found["accuracy"] == 8 / 12 and found["retrieval"]["recall"] == 9 / 12
    assert found["retrieval"]["misses"] == {"none": 3, "all": 1}
    assert 0 < found["latency"]["median"] <= found["latency"]["p95"]
    assert "Latency" in cli("leaderboard").stdout
    assert {"question": f'Which river runs through "{TOWNS[0][0]}"?'} in dict(
        enumerate(body for _, body in faulty.requests)
    ).values()
    shown = cli("show", "service", "6").stdout
    assert all(text in shown for text in ("Nile", TOWNS[5][1], "Gold, at rank 1"))


def test_a_finished_run_is_asked_again_and_an_interrupted_one_goes_on(run, faulty, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush-0123456789")
    header = '--set=headers={"Authorization": "Bearer ${TOKEN}"}', "--set=concurrency=1"
    faulty.script = [*[rag] * 5, (401, {"error": "hush-0123456789 has expired"})]
    assert "hush" not in run(*header, status=2)
    faulty.script, faulty.requests = [rag], []
    assert run(*header)["accuracy"] == 1 and len(faulty.requests) == 7
    run(*header)
    assert [key for key, _ in faulty.requests] == ["Bearer hush-0123456789"] * 19
    assert not any(b"hush" in file.read_bytes() for file in Path("runs").rglob("*.*"))


def test_the_gate(cli, run, faulty):
    run()
    cli("check", "service", "--save", "base.json")
    against = ("check", "service", "--against", "base.json")
    assert "smallest drop" in cli(*against, "--strict", "--min", "accuracy=0.9").stdout
    faulty.script = [broken(2)]
    run()
    cli(*against)
    cli(*against, "--min", "accuracy=0.9", status=1)
    assert TOWNS[1][0] in cli(*against, "--strict", status=1).stdout
    faulty.script = [broken(8)]
    run()
    cli(*against, "--junit", "out.xml", "--markdown", "out.md", status=1)
    (failure,) = ElementTree.parse("out.xml").iter("failure")
    assert len(failure.text.splitlines()) == 8 and "FAILED" in Path("out.md").read_text()
    for mistake in (["--against", "sheet.csv"], ["--min", "accuracy=90"], ["--strict"]):
        cli("check", "service", *mistake, status=2)


def test_a_service_that_is_down_or_a_partial_run_never_passes(cli, run, faulty):
    run()
    cli("check", "service", "--save", "base.json")
    against = ("check", "service", "--against", "base.json")
    run("--limit", 6)
    assert "lacks 6" in cli(*against, status=1).stdout
    assert "sample" in cli("check", "service", "--min", "accuracy=0.5", status=1).stdout
    run()
    cli(*against)
    faulty.script = [(503, {})]
    run('--set=body={"question": "Say: {stem}"}', status=2)
    assert "did not finish" in cli(*against, status=1).stdout


def test_what_it_read_is_unknown_if_its_passages_cannot_be_matched(cli, run, faulty):
    faulty.script = [broken(2)]
    run()
    assert "Gold, not retrieved" in cli("show", "service", "1").stdout
    for passages in ("", "'guide.md'"):
        assert run(f"--set=passages={passages}")["retrieval"]["recall"] is None
        assert "not retrieved" not in cli("show", "service", "--wrong").stdout


@pytest.mark.parametrize("size", [10, 30, 300])
def test_an_unchanged_but_noisy_system_seldom_fails(size):
    draws = np.random.default_rng(0)
    runs = 1.0 * (draws.random((1000, 2, size)) < draws.random(size))
    assert np.mean([paired(now, before).sign < 0 for now, before in runs]) <= 0.05


def test_a_run_that_went_on_says_so_and_does_not_pass(cli, run, faulty):
    faulty.script = [*[rag] * 11, (404, {})]
    run("--set=concurrency=1", status=2)
    faulty.script = [broken(12)]
    assert "earlier try" in run()["caveats"][0]
    assert "interrupted" in cli("check", "service", "--min", "accuracy=0.8", status=1).stdout
    faulty.script = [rag]
    assert not run()["caveats"]
    cli("check", "service", "--min", "accuracy=0.8")


def test_a_failed_try_stands_until_its_own_label_finishes(cli, run, faulty):
    run("--label", "faq")
    faulty.script = [(503, {})]
    run("--label", "faq", status=2)
    faulty.script = [broken(1)]
    run("--label", "other")
    cli("check", "faq", "--min", "accuracy=0.5", status=1)
    cli("check", "other", "--min", "accuracy=0.5")
    faulty.script = [rag]
    run("--label", "faq")
    cli("check", "faq", "--min", "accuracy=0.5")


def test_the_gate_takes_the_measure_asked_for(cli, run, faulty):
    run()
    cli("check", "service", "--save", "usual.json")
    cli("check", "service", "--save", "recall.json", "--measure", "recall")
    faulty.script = [lambda body: (200, rag(body)[1] | {"sources": ["Some other text."]})]
    run()
    cli("check", "service", "--against", "usual.json", "--strict")
    cli("check", "service", "--against", "recall.json", status=1)
    for name in ("recall", "nonsense"):
        cli("check", "service", "--against", "usual.json", "--measure", name, status=2)


def test_a_name_as_its_own_baseline_means_the_run_before(run, faulty):
    run()
    faulty.script = [broken(8)]
    run()
    assert not qb.check("service", against="service")


def test_an_error_under_status_200_is_a_failed_request(cli, run, faulty):
    faulty.script = [(200, {"error": "upstream timeout"}), rag]
    run()
    assert "1 of its requests" in cli("check", "service", "--min", "accuracy=0.5", status=1).stdout


def test_null_declines_and_a_list_is_read(run, faulty):
    Path("sheet.csv").write_text("question,answer\nWhich river?,Abmere\nWhich sea?,[]\n")
    said = {"Which river?": ["Abmere"], "Which sea?": None}
    faulty.script = [lambda body: (200, {"result": {"text": said[body["question"]]}})]
    assert run()["accuracy"] == 1


@pytest.mark.parametrize(("files", "recall"), [(["eu.md", "us.md"], 1), (["us.md", "eu.md"], 0)])
def test_one_paragraph_in_two_files_is_two_passages(run, faulty, files, recall):
    Path("sheet.csv").write_text("question,answer,evidence\nEU?,May,eu.md\nUS?,May,us.md\n")
    replies = [
        {"result": {"text": "May"}, "sources": [{"text": "In May.", "source": file}]}
        for file in files
    ]
    faulty.script = [lambda body: (200, replies[body["question"] == "US?"])]
    assert run()["retrieval"]["recall"] == recall


def kept(secret):
    """Whether any file has it, the compressed replies included."""
    files = [file for file in Path().rglob("*.*") if file.is_file() and file.name != "sheet.csv"]
    read = (gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files)
    return any(secret.encode() in content for content in read)


@pytest.mark.parametrize("status", [200, 201])
def test_a_variable_that_is_no_secret_stays_in_an_answer(run, faulty, monkeypatch, status):
    monkeypatch.setenv("WORD", "handbook")
    monkeypatch.setenv("BASE", faulty.address)
    Path("sheet.csv").write_text("question,answer\nWhere is it?,the handbook\n")
    faulty.script = [(status, {"result": {"text": "the handbook"}})]
    body = json.dumps({"question": "{stem}", "collection": "${WORD}"})
    assert run(f"--set=body={body}", "--set=url=${BASE}")["accuracy"] == 1


@pytest.mark.parametrize(
    ("field", "secret"),
    [("password", "handbook"), ("password", "tiger"), ("who", "a1b2-c3d4-e5f6")],
)
def test_a_secret_is_never_kept_and_never_changes_an_answer(
    run, faulty, monkeypatch, field, secret
):
    monkeypatch.setenv("WORD", secret)
    body = "--set=body=" + json.dumps({"question": "{stem}", field: "${WORD}"})
    for said in ({"result": {"text": f"See\n{secret}"}}, {"sources": [f"The {secret} says so."]}):
        faulty.script = [(200, {"result": {"text": "Abmere"}} | said)]
        shown = run(body, status=2)
        assert "holds the secret in WORD" in shown and secret not in shown
    faulty.script = [lambda request: (200, rag(request)[1] | {"echo": request})]
    assert run(body)["accuracy"] == 1
    assert not kept(secret)


def test_a_short_secret_inside_a_longer_word_is_not_the_secret(run, faulty, monkeypatch):
    monkeypatch.setenv("PASSWORD", "bmere")
    assert run('--set=headers={"X-Who": "${PASSWORD}"}')["accuracy"] == 1


def test_two_labels_on_the_same_answers_stay_two_runs(cli, run, faulty):
    first, second, again = (run("--label", label)["name"] for label in ("v1", "v2", "v2"))
    assert first != second == again
    assert sorted(qb.leaderboard().label) == ["v1", "v2"]
    cli("check", "v2", "--against", "v1", "--strict")
    faulty.script = [broken(1)]
    run("--label", "v1"), run("--label", "v2")
    assert sorted(label[:2] for label in qb.leaderboard().label) == ["v1", "v1", "v2", "v2"]


def test_a_verdict_can_be_undone(cli, run):
    run()
    evaluate = ("evaluate", "service", "--json", "--verdicts", "verdicts.csv")
    cli(*evaluate)
    for right in (0, 1):
        pd.read_csv("verdicts.csv").assign(right=right).to_csv("verdicts.csv", index=False)
        assert json.loads(cli(*evaluate).stdout)["accuracy"] == right


def test_your_verdict_holds_when_the_same_answer_is_given_again(cli, run, faulty):
    faulty.script = [broken(1)]
    assert run()["accuracy"] == 11 / 12
    cli("evaluate", "service", "--verdicts", "verdicts.csv")
    sheet = pd.read_csv("verdicts.csv")
    sheet.assign(right=1).to_csv("verdicts.csv", index=False)
    cli("evaluate", "service", "--verdicts", "verdicts.csv")
    faulty.script = [rag]
    assert run()["accuracy"] == 1
    faulty.script = [broken(2)]
    assert run()["accuracy"] == 11 / 12
    Path("sheet.csv").write_text("\n".join(Path("sheet.csv").read_text().splitlines()[:-1]))
    assert run()["accuracy"] == 10 / 11
