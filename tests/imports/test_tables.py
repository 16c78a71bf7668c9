"""Answers that lie on several sheets, and answers to more questions than the exam has kept."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from openpyxl import Workbook

import qa_bench as qb

HEADER = "id,answer"
WRITTEN = [{"id": f"q{n}", "question": f"Where {n}?", "answer": f"Town{n}"} for n in range(1, 5)]


@pytest.fixture
def exam(make_exam, workspace):
    return make_exam([(f"Why {n}?", ["x", "y"], "A") for n in range(4)])


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows.split():
            sheet.append(row.split(","))
    book.save("answers.xlsx")
    return "answers.xlsx"


def accuracies(run):
    return {f["system"]: f["accuracy"] for f in map(qb.evaluate, [run, *run.companions])}


def test_sheets_about_other_questions_are_parts_of_one_table(exam, caplog):
    file = workbook(notes="Made,in,May", one=f"{HEADER} q1,A q2,B", two=f"{HEADER} q3,A q4,A")
    assert accuracies(qb.import_run(file, exam)) == {"answers": 0.75}
    assert 'Left out sheet "notes"' in caplog.text and "lacks" not in caplog.text
    file = workbook(one="q1,Town1 q2,Rome", two="q3,Town3 q4,Town4")
    assert accuracies(qb.import_run(file, WRITTEN)) == {"answers": 0.75}


def test_sheets_about_the_same_questions_are_a_system_each_but_for_the_key(exam, caplog):
    file = workbook(
        key=f"{HEADER} q1,A q2,A q3,A q4,A",
        big=f"{HEADER} q1,A q2,A q3,A q4,B",
        small="id,prediction q1,A q2,B q3,B",
    )
    assert accuracies(qb.import_run(file, exam)) == {"big": 0.75, "small": 0.25}
    assert 'for "small", lacks 1 of the 4' in caplog.text
    assert accuracies(qb.import_run(file, exam, take="small")) == {"small": 0.25}
    file = workbook(key="q1,Town1 q2,Town2", big="q1,Town1 q2,Rome", small="q1,Oslo q2,Rome")
    assert accuracies(qb.import_run(file, WRITTEN[:2])) == {"big": 0.5, "small": 0}
    assert 'Left out sheet "key"' in caplog.text


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (f"{HEADER} q2,A q3,A q4,A", 'sheet "two", row 2: "q2" is also on sheet "one", row 3'),
        ("id,guess q3,A q4,A", '"one" and "two" differ both in their questions and'),
        ("q3,A,sure q4,A,sure", 'sheet "two" is in no form'),
    ],
)
def test_sheets_that_are_neither_are_refused(second, message, exam):
    with pytest.raises(qb.QABenchError, match=message):
        qb.import_run(workbook(one=f"{HEADER} q1,A q2,B", two=second), exam)


def test_a_key_may_lie_on_several_sheets_but_not_twice(exam):
    run = qb.import_run(workbook(mine="q1,A q2,A q3,A q4,B"), replace(exam, key=None))
    assert qb.evaluate(run, key=workbook(one="q1,A q2,A", two="q3,B q4,B"))["accuracy"] == 0.75
    with pytest.raises(qb.QABenchError, match="different keys"):
        qb.evaluate(run, key=workbook(old="q1,A q2,A q3,A q4,A", new="q1,A q2,A q3,A q4,B"))


def test_each_name_in_a_column_of_systems_is_checked_and_can_be_taken(workspace, caplog):
    Path("a.csv").write_text("system,id,answer\nbig,q1,Town1\nbig,q2,Rome\nsmall,q1,Rome\n")
    assert accuracies(qb.import_run("a.csv", WRITTEN[:2])) == {"big": 0.5, "small": 0}
    assert 'for "small", lacks 1 of the 2' in caplog.text
    assert accuracies(qb.import_run("a.csv", WRITTEN[:2], take="big")) == {"big": 0.5}


def test_answers_to_the_whole_exam_are_scored_on_the_clean_one(cli):
    key = {id_: min(labels) for id_, labels in qb.load_exam().key.items()}
    first, second, *_ = key
    picks = key | {id_: "B" if key[id_] == "A" else "A" for id_ in (first, second)}
    rows = (f"{id_},A,B,{pick}\n" for id_, pick in picks.items())
    Path("all.csv").write_text("id,one,two,good\n" + "".join(rows))
    cli("import", "all.csv")
    Path("items.csv").write_text(f"id,drop\n{first},1\n{second},1\n")
    cli("items", "--key", "items.csv", "--clean", "clean.csv")
    result = cli("import", "all.csv", "--dataset", "clean.csv", "--take", "good", "--json")
    figures = json.loads(result.stdout)
    assert (figures["questions"], figures["accuracy"]) == (len(key) - 2, 1)
    assert "also answers 2 question(s)" in result.stderr


@pytest.mark.parametrize("line", ["{},A\n", "{} Q0 A 1 1 mine\n"])
@pytest.mark.parametrize(
    ("prefix", "kept", "answered", "taken"),
    [
        ("", [1, 2, 4, 5], range(1, 7), True),
        ("q", [1, 2, 3, 4], range(1, 6), True),
        ("", [1, 2, 3, 4], range(1, 6), False),
        ("", [1, 2, 3, 4], range(5), False),
        ("", [1, 2, 4, 5], range(5), False),
        ("q", [1, 2, 4, 5], range(1, 13), False),
    ],
    ids=["gaps", "the last", "numbered anew", "also from 0", "from 0", "a larger split"],
)
def test_other_ids_are_passed_over_only_if_they_were_dropped(
    prefix, kept, answered, taken, line, workspace
):
    rows = [{"id": f"{prefix}{n}", "question": f"Why {n}?", "A": "x", "B": "y"} for n in kept]
    exam = [row | {"answer": "A"} for row in rows]
    Path("mine.txt").write_text("".join(line.format(f"{prefix}{n}") for n in answered))
    if taken:
        assert accuracies(qb.import_run("mine.txt", exam)) == {"mine": 1}
    else:
        with pytest.raises(qb.QABenchError, match="has no question"):
            qb.import_run("mine.txt", exam)


@pytest.mark.parametrize("by", ["id", "question"])
def test_written_answers_to_a_dropped_question_are_passed_over(by, workspace):
    rows = (f"{row[by]},{row['answer'] if row['id'] < 'q4' else 'Rome'}\n" for row in WRITTEN)
    Path("a.csv").write_text(f"{by},answer\n" + "".join(rows))
    assert accuracies(qb.import_run("a.csv", WRITTEN[2:])) == {"a": 0.5}


def test_only_sheets_of_answers_are_systems(exam):
    file = workbook(
        Key=f"{HEADER} q1,A q2,A q3,A q4,B",
        whole=f"{HEADER} q1,A q2,A q3,B q4,B",
        half=f"{HEADER} q1,A q2,B",
        bands="id,band q1,A q2,B q3,A q4,B",
        todo=f"{HEADER} q1, q2,",
    )
    assert accuracies(qb.import_run(file, exam)) == {"whole": 0.5, "half": 0.25}


def test_a_key_in_a_workbook_cannot_drop_a_question(exam):
    file = workbook(items="id,answer,drop q1,A, q2,A,1 q3,A, q4,A,")
    with pytest.raises(qb.QABenchError, match="cannot drop"):
        qb.evaluate(qb.run("first", exam), key=file)
