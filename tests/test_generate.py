"""Writing an exam from documents."""

import json
import re
from pathlib import Path

import pytest

import qa_bench as qb
from tests.mock_server import says

NAMES = [f"{a}{b}{c}ton" for a in "BCDFG" for b in "aeio" for c in "lmn"]
FILLER = "It has a market on Mondays, a small school and a bridge of grey stone."


def writer(request):
    """Asks which river a town is on, but spoils the questions about some towns."""
    text = request["messages"][-1]["content"]
    town, river = re.search(r"(\w+) lies on the river (\w+)", text).groups()
    if text.endswith("Answer:"):
        return says("unanswerable" if town.startswith("Ba") else river)
    spoilt = {"Be": "What does the passage say of it?", "Bi": f"Is {town} on river {river} then?"}
    return says(spoilt.get(town[:2], f"Beside which river does {town} town lie?"))


@pytest.fixture
def generate(cli, faulty):
    Path("docs").mkdir()
    for name in NAMES:
        words = " ".join(f"{name.lower()}{n}" for n in "abcdefgh")
        text = f"{FILLER} {name} lies on the river {name[:3]}ouse. Its lanes are {words}."
        Path(f"docs/{name}.md").write_text(text)
    Path("docs/legal.md").write_text(f"All rights reserved by those who wrote it. {FILLER}")
    cli("index", "docs")
    faulty.script = [writer]
    sets = f"--set=endpoint={faulty.address}", "--set=model=m"
    return lambda *words, status=0: cli("generate", *sets, *words, status=status)


def test_it_ends_with_what_passed_and_says_what_did_not(cli, generate, faulty):
    assert "Requests" in generate("--count=70", "-oa.jsonl", "--dry-run").stdout
    assert not faulty.requests
    said = generate("--count=70", "-oa.jsonl").stderr
    for part in ("only 51 of the 70", "1 passages of boilerplate", "9 that do not stand alone"):
        assert part in said
    assert "9 that give their answer away" in said and "9 that their evidence does not" in said
    exam = qb.load_exam("a.jsonl")
    for id_, (gold,) in exam.gold.items():
        quoted = Path("docs", gold.doc).read_text()[slice(*gold.span)]
        assert quoted == gold.text and quoted.endswith(f"river {exam.references[id_][0]}.")
    cli("index", "docs", "--name", "small", "--set", "words=8")
    for index in ("docs", "small"):
        found = json.loads(cli("retrieve", "--dataset=a.jsonl", "--index", index, "--json").stdout)
        assert found["retrieval"]["R@10"] > 0.9
    assert "model-written" in cli("leaderboard").stdout


def test_a_seed_gives_one_exam_in_any_format_and_is_paid_for_once(generate, faulty):
    generate("--count=10", "-oa.jsonl")
    paid = len(faulty.requests)
    for name in ("a.csv", "a.xlsx"):
        generate("--count=10", "-o", name)
        assert qb.convert(name) == qb.convert("a.jsonl")
    assert len(faulty.requests) == paid
    generate("--count=10", "-ob.jsonl", "--seed=1")
    assert qb.convert("b.jsonl") != qb.convert("a.jsonl")


def test_options_give_nothing_away(generate):
    generate("--count=50", "-oa.jsonl", "--kind=choice")
    scores = {
        s: qb.evaluate(qb.run(s, "a.jsonl"))["accuracy"] for s in ("first", "longest", "lucene")
    }
    assert scores["first"] < 0.4 and scores["longest"] < 0.4 and scores["lucene"] > 0.6


def test_a_small_model_is_refused_other_languages(cli):
    text = "Der Hafen wurde über viele Jahre vom Rat der Stadt gebaut und im Frühling eröffnet."
    qb.index([{"id": "a", "text": text}])
    assert "only English" in cli("generate", "--count=5", "-oa.jsonl", status=2).stderr


def test_a_local_model_writes_questions_that_their_evidence_answers(workspace):
    pytest.importorskip("sentence_transformers")
    exam = qb.generate(3, settings={"model": "google/flan-t5-small"})
    assert len(exam) == 3
    assert all(exam.references[id_][0] in own[0].text for id_, own in exam.gold.items())


def test_a_table_declines_the_wins_that_such_questions_flatter(cli, generate):
    generate("--count=50", "-oa.jsonl")
    runs = [qb.retrieve(name, "a.jsonl") for name in ("lucene", lambda _: ["Not this."], "random")]
    assert [qb.compare(runs[0], other).attrs["declined"] for other in runs[1:]] == [True, False]
    assert qb.leaderboard().with_best.sum() == 2 and "flatter" in cli("leaderboard").stdout


def test_the_gold_is_the_sentence_that_answers_and_not_one_with_the_same_letters(workspace, faulty):
    answering = "The setting for retries is 5 in all releases."
    text = f"This handbook was first published in 2015. It has 5 long chapters. {answering}"
    asked = "Which setting do retries have in releases?"
    faulty.script = [lambda r: says("5" if "Answer:" in r["messages"][-1]["content"] else asked)]
    settings = {"endpoint": faulty.address, "model": "m"}
    exam = qb.generate(1, index=[{"id": "a", "text": text}], settings=settings)
    assert [gold.text for gold in exam.gold["g1"]] == [answering]
