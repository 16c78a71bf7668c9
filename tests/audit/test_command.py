import csv
import json
import random
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.audit.findings import Audit, saved_audits
from qa_bench.audit.tables import audit_record, audit_tables
from qa_bench.runs.store import find_runs


def questions(count, seed):
    """Fair questions of nonsense words: a stem, four options and the key."""
    draws = random.Random(seed)

    def text(words):
        return " ".join("".join(draws.choices("bcdfgklmnprt", k=6)) for _ in range(words))

    return [[text(9), *(text(1) for _ in range(4)), "ABCD"[i % 4]] for i in range(count)]


def save(name, rows, columns=7):
    Path(name).parent.mkdir(exist_ok=True)
    header = ["id", "question", "answerA", "answerB", "answerC", "answerD", "correctAnswer"]
    table = [header, *([f"q{i}", *row] for i, row in enumerate(rows))]
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream).writerows(row[:columns] for row in table)


def facts(rows):
    return [f"{row[0].split()[0]} is {row[1 + 'ABCD'.index(row[5])]}" for row in rows]


def audit(cli, *words):
    return json.loads(cli("audit", "--json", *words).stdout)


def test_the_remainder_marks_a_run_that_lacks_questions(cli):
    save("dev.csv", questions(8, 1))
    Path("mine.csv").write_text("id,answer\nq0,A\n")
    cli("import", "mine.csv", "--dataset", "dev.csv", "--name", "mine")
    text = cli("audit", "--dataset", "dev.csv").stdout
    assert "12.5 !" in text and "! mine: lacks 7 questions" in text


def test_bare_answers_get_no_map_on_the_remainder(make_exam, make_run):
    exam = make_exam([("?", "wxyz", "AB"), ("??", "wxyz", "")])
    runs = [
        make_run(exam, [[4, 3, 2, 1]] * 2, system="ranks"),
        make_run(exam, [[1, 0, 0, 0]] * 2, system="bare", ranked=False),
    ]
    empty = Audit(exam_hash=runs[0].manifest.exam_hash, dataset="exam", split="dev", questions=2)
    assert [row["system"] for row in audit_record(empty, runs)["runs"]] == ["ranks"]


def test_a_clean_exam_has_no_finding(cli):
    dev = questions(40, 1)
    save("exam/train.csv", questions(40, 0))
    save("exam/dev.csv", dev)
    Path("facts.txt").write_text("\n".join(facts(dev)))
    cli("index", "facts.txt")
    result = audit(cli, "--dataset", "exam")
    assert [shortcut["found"] for shortcut in result["shortcuts"]] == [False] * 3
    assert list(result["checked"].values()) == [40] * 7
    assert (result["flags"], result["notes"], result["clean"]) == ([], [], 40)


def test_planted_faults_are_found_exported_and_left_out_of_the_remainder(cli, workspace):
    train, dev = questions(40, 0), questions(40, 1)
    dev[4], dev[8] = train[0], dev[0]
    dev[12][2] = dev[12][1]
    dev[20][0] = "=1+1 [red] <b>"
    save("exam/train.csv", train)
    save("exam/dev.csv", dev)
    Path("facts.txt").write_text("\n".join([*facts(dev[:20] + dev[21:]), dev[16][0]]))
    cli("index", "facts.txt", "--set", "text=lines")
    cli("run", "--system", "first", "--dataset", "exam")
    cli("run", "--system", "first", "--dataset", "exam", "--split", "train")
    assert saved_audits(workspace) == []

    result = audit(cli, "--dataset", "exam", "--output", "flagged.csv")
    with Path("flagged.csv").open(encoding="utf-8-sig", newline="") as stream:
        exported = {row["finding"]: row for row in csv.DictReader(stream)}
    assert {finding: row["id"] for finding, row in exported.items()} == {
        "duplicate-across": "q4",
        "duplicate": "q8",
        "repeated-option": "q12",
        "in-corpus": "q16",
        "uncovered": "q20",
    }
    assert exported["uncovered"]["stem"] == "'=1+1 [red] <b>"
    # `first` is right on every fourth question, which takes in all five.
    (row,) = result["runs"]
    assert (row["all"], row["clean"], row["uncovered"]) == pytest.approx((10 / 40, 6 / 36, 1))

    *_, remainder = audit_tables(*saved_audits(workspace), find_runs(workspace)[:1])
    assert remainder.records()[0]["Clean (36)"] == pytest.approx(6 / 36)
    assert "[red]" in cli("audit", "--dataset", "exam").stdout


def test_a_lone_file_is_halved_for_options_only_and_says_what_was_not_checked(cli):
    rows = questions(80, 0)
    for row in rows:
        row[1:5] = [
            f"{'often' if c == row[5] else 'never'} {row[1 + i]}" for i, c in enumerate("ABCD")
        ]
    save("quiz.csv", rows)
    result = audit(cli, "--dataset", "quiz.csv")
    *skews, learnt = result["shortcuts"]
    assert (learnt["found"], learnt["questions"], learnt["accuracy"]) == (True, 40, 1)
    assert not any(skew["found"] for skew in skews)
    assert set(result["checked"]) == {"duplicate", "near-duplicate", "repeated-option"}
    assert ["--index" in note or "--train" in note for note in result["notes"]] == [True, True]


def test_an_exam_without_a_key_is_still_searched_for_duplicates(cli):
    save("quiz.csv", questions(3, 0) * 2, columns=6)
    save("old.csv", questions(1, 0))
    result = audit(cli, "--dataset", "quiz.csv", "--train", "old.csv")
    assert result["shortcuts"] == []
    assert result["clean"] == 2


def test_the_starter_exam_is_fair(cli):
    result = audit(cli)
    assert result["index"] == "starter"
    assert not any(shortcut["found"] for shortcut in result["shortcuts"])


@pytest.mark.parametrize(
    ("content", "message"), [("{", "is damaged"), ('{"format": 99}', "Upgrade qa-bench")]
)
def test_an_unreadable_audit_is_named_and_left_out(cli, workspace, caplog, content, message):
    save("quiz.csv", questions(4, 0))
    cli("run", "--system", "first", "--dataset", "quiz.csv")
    cli("audit", "--dataset", "quiz.csv")
    (run,) = find_runs(workspace)
    saved = Path("audits", f"{run.manifest.exam_hash}.json")
    assert json.loads(saved.read_text())["format"] == 1
    saved.write_text(content)
    assert saved_audits(workspace) == []
    assert message in caplog.text


@pytest.mark.parametrize(
    "words", [["--output", "list.xlsx"], ["--format", "yaml"], ["--index", "missing"]]
)
def test_a_bad_flag_is_refused_before_anything_is_saved(cli, words):
    assert words[1] in cli("audit", *words, status=2).stderr
    assert not Path("audits").exists()


CAPITALS = [{"id": f"q{n}", "question": f"Capital {n}?", "answer": "Lima"} for n in range(4)]


def test_an_audit_is_not_shown_for_other_written_answers(workspace):
    def is_audited(exam, **options):
        run = qb.run(lambda _: "Lima", exam, **options)
        return "has not been audited" not in qb.report(run)[0].read_text()

    assert qb.audit(CAPITALS).command == ""  # none can name an exam that is in memory
    assert is_audited(CAPITALS, limit=2)
    assert not is_audited([row | {"answer": "Cusco"} for row in CAPITALS])


def test_a_sheet_that_only_drops_questions_leaves_written_answers_alone(workspace):
    for n in range(3):
        qb.run(lambda _, n=n: "Lima" + "." * n, CAPITALS, label=str(n))
    Path("key.csv").write_text("id,drop\nq0,yes\nq1,no\n")
    records = qb.items(CAPITALS, key="key.csv").records()
    assert [(row["answer"], row["difficulty"]) for row in records] == [("Lima", 0)] * 3
