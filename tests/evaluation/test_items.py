"""Faulty questions, a corrected key, and a shortened exam."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qa_bench as qb
from qa_bench.exams.sheets import write_exam

SIZE, WRONG_KEYS = 300, ["q3", "q7"]


def answer(name, skills, seed=0):
    """A sheet of systems' answers. The right one is always B, whatever the key says."""
    draws, ease = np.random.default_rng(seed), np.linspace(0.25, -0.25, SIZE)
    right = draws.random((SIZE, len(skills))) < np.add.outer(ease, skills)
    letters = np.where(right, "B", draws.choice(list("ACD"), right.shape))
    rows = [["id", *(f"{name}{n}" for n in range(len(skills)))]]
    rows += [[f"q{n}", *row] for n, row in enumerate(letters)]
    Path(f"{name}.csv").write_text("\n".join(map(",".join, rows)))
    return f"{name}.csv"


@pytest.fixture
def items(cli):
    rows = [f"q{n},Why {n}?,w,x,y,{'y' if n == 9 else 'z'},B" for n in range(SIZE)]
    rows = [row[:-1] + "C" if row.split(",")[0] in WRONG_KEYS else row for row in rows]
    Path("exam.csv").write_text("\n".join(["id,question,A,B,C,D,answer", *rows]))

    def call(skills, *words):
        if len(skills):
            cli("import", answer("m", skills), "--dataset", "exam.csv")
        return json.loads(cli("items", "--dataset", "exam.csv", "--json", *words).stdout)

    return call


def test_strong_systems_find_the_faults_and_a_sheet_corrects_them(cli, items):
    found = items(np.linspace(0.7, 0.9, 8), "--output", "items.csv")
    reasons = {suspect["id"]: suspect["reason"] for suspect in found["suspects"]}
    assert sorted(list(reasons)[:2]) == WRONG_KEYS and "agree on B" in reasons["q3"]
    assert reasons["q9"] == "options repeat"
    assert (found["items"][3]["difficulty"], found["items"][3]["picked B"]) == (1, 1)
    Path("key.csv").write_text("id,answer,drop\nq3,B,\nq7,B,\nq9,,yes\n")
    ranks = items([], "--key", "key.csv", "--clean", "clean.csv")["ranks"]
    clean = qb.load_exam("clean.csv")
    assert len(clean) == SIZE - 1 and set(clean.key.values()) == {frozenset("B")}
    assert all(row["After"] > row["Before"] for row in ranks) and len(ranks) == 8
    cli("report")
    assert "Suspect questions" in Path("report.html").read_text("utf-8")


def test_weak_systems_accuse_nothing_and_too_few_are_told_how_many(cli, items):
    cli("import", answer("m", [0.4, 0.5]), "--dataset", "exam.csv")
    for words in (["items"], ["shorten", "--count=20", "-os.csv"]):
        assert "at least 3" in cli(*words, "--dataset", "exam.csv", status=2).stderr
    cli("import", answer("n", [0.45] * 4, 1), "--dataset", "exam.csv")
    assert items([])["suspects"] == []
    assert "cannot judge the key" in cli("items", "--dataset", "exam.csv").stdout


def test_a_shortened_exam_gives_an_estimate_that_is_marked_as_one(cli, items):
    items(np.linspace(0.5, 0.8, 6))
    cli("shorten", "--dataset", "exam.csv", "--count", 100, "--output", "short.csv")
    new = answer("new", [0.7], 5)
    whole, short = (
        json.loads(cli("import", new, "--dataset", name, "--name", name, "--json").stdout)
        for name in ("exam.csv", "short.csv")
    )
    estimate = short["estimate"]
    assert whole["estimate"] is None and short["questions"] == 100
    assert estimate["low"] < whole["accuracy"] < estimate["high"] < estimate["low"] + 0.2
    assert "shortened exam" in cli("leaderboard").stdout


def test_items_of_queries_and_of_written_answers(workspace):
    for retriever in ("lucene", "rm3", "random"):
        qb.retrieve(retriever)
    assert 0.3 < np.mean([record["difficulty"] for record in qb.items().records()]) < 0.7
    exam = [{"question": "Capital of Peru?", "answer": "Cusco"}]
    exam += [{"question": f"Lima {n}?", "answer": "Lima"} for n in range(5)]
    for n in range(5):
        qb.run(lambda _, n=n: "Lima" + "." * n, exam, label=str(n))
    assert [suspect.id for suspect in qb.items(exam).suspects] == ["1"]


@pytest.mark.parametrize(
    "edit", [("A. w", "A. v"), ("Why 1?", "How?"), (",choices", ",choices,own")]
)
def test_an_edited_sheet_is_not_written_over_and_other_texts_are_no_key(cli, items, edit):
    for _ in range(2):
        items([0.7, 0.8, 0.9], "--output", "items.csv")
    (sheet := Path("items.csv")).write_text(edited := sheet.read_text().replace(*edit))
    assert "--force" in cli("items", "--dataset=exam.csv", "-o", sheet, status=2).stderr
    assert sheet.read_text() == edited
    if edit[0] != ",choices":
        refused = cli("items", "--dataset=exam.csv", "--key", sheet, status=2)
        assert "not as in the exam" in refused.stderr


def test_a_key_that_drops_questions_is_for_items(cli, items):
    items([0.7, 0.8, 0.9])
    Path("key.csv").write_text("id,answer,drop\n" + "".join(f"q{n},B,x\n" for n in range(SIZE)))
    assert "items --key" in cli("evaluate", "m0", "--key", "key.csv", status=2).stderr


@pytest.mark.parametrize("file", ["clean.csv", "clean.xlsx"])
@pytest.mark.parametrize("labels", [["AB", "ABC"], ["AB", "123"], ["12", "12"], ["BA", "xy"]])
def test_a_clean_sheet_reads_back_whatever_its_labels(workspace, labels, file):
    rows = [
        {"id": f"q{n}", "stem": f"Why {n}?", "answers": [own[1]], "metadata": {"subject": "x"}}
        | {"options": [{"label": label, "text": f"so {label}"} for label in own]}
        for n, own in enumerate(labels)
    ]
    write_exam(exam := qb.load_exam(rows), Path(file))
    assert list(qb.load_exam(file).records()) == list(exam.records())


def test_a_written_sheet_reads_back_where_options_look_like_labels(workspace):
    options = [{"label": label, "text": text} for label, text in zip("123", "312", strict=True)]
    exam = qb.load_exam([{"id": "q", "stem": "How many?", "options": options, "answers": ["2"]}])
    write_exam(exam, Path("clean.csv"))
    assert qb.load_exam("clean.csv").key == {"q": {"2"}}


def test_an_estimate_does_not_hang_on_the_order_of_rows(cli, items):
    cli("import", answer("m", np.linspace(0.5, 0.9, 8)), "--dataset", "exam.csv")
    short = qb.shorten("exam.csv", count=40)
    found = [
        qb.evaluate(qb.run("random", replace(short, questions=short.questions[::step])))["estimate"]
        for step in (1, -1)
    ]
    assert found[0] == pytest.approx(found[1])


@pytest.mark.parametrize("command", ["shorten", "audit", "compare"])
def test_an_output_with_a_column_of_ones_own_is_kept(cli, items, command):
    cli("import", answer("m", np.linspace(0.5, 0.9, 8)), "--dataset", "exam.csv")
    given = {"shorten": ["--count", 20], "audit": [], "compare": ["m0", "m1"]}
    words = (command, *given[command], "--dataset", "exam.csv", "-o", "out.csv")
    cli(*words)
    cli(*words)
    lines = Path("out.csv").read_text().splitlines()
    Path("out.csv").write_text(edited := "\n".join([lines[0] + ",notes", lines[1] + ",mine"]))
    cli(*words, status=2)
    assert Path("out.csv").read_text() == edited


def test_one_double_key_leaves_single_answers_ranked_by_accuracy(workspace):
    rows = [f"q{n},Why {n}?,x,y,{'A;B' if n == 0 else 'A'}" for n in range(20)]
    Path("exam.csv").write_text("\n".join(["id,question,A,B,answer", *rows]))
    Path("mine.csv").write_text(
        "\n".join(["id,answer", *(f"q{n},{'AB'[n > 9]}" for n in range(20))])
    )
    found = qb.evaluate(qb.import_run("mine.csv", "exam.csv"))
    assert (found["metric"], found["accuracy"]) == ("accuracy", 0.5)


@pytest.mark.parametrize("file", ["short.csv", "short.xlsx", "short.jsonl"])
def test_shorten_replaces_its_own_sheet_with_evidence_and_no_other_exam(cli, file):
    for system in ("first", "longest", "random"):
        qb.run(system)
    for count in (10, 12):
        cli("shorten", "--count", count, "-o", file)
    assert len(qb.load_exam(file)) == 12
    Path("mine.csv").write_text("id,question,A,B,answer\n1,Why?,x,y,A\n")
    assert "another exam" in cli("shorten", "--count", 10, "-o", "mine.csv", status=2).stderr
