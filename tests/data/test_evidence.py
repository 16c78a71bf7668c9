"""Gold evidence, from qrels and from an exam's own fields."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import qa_bench
from qa_bench.exam import Gold
from qa_bench.exams.datasets import load_exam, load_training
from qa_bench.exams.formats.json_records import canonical_lines
from qa_bench.exams.merging import merge_exams
from qa_bench.files.hashing import exam_contents, exam_hash
from qa_bench.files.options import ReadOptions

QUIZ = "id,question,A,B,answer\nq1,Why?,x,y,A\nq2,How?,x,y,B\nq3,When?,x,y,B\n"
TREC = "q1 0 d1 1\nq1 0 d2 2\nq2 0 d4 1\nother 0 d9 1\n"
GOLD = {"q1": (Gold("d1"), Gold("d2", grade=2)), "q2": (Gold("d4"),)}


@pytest.fixture
def exam(write):
    return load_exam(write(QUIZ))


def test_a_folder_s_qrels_are_picked_up_and_change_no_hash(write, caplog):
    dev = write(QUIZ, "quiz/Quiz-Valid.csv")
    write(QUIZ, "quiz/Quiz-Train.csv")
    before = load_exam(dev.parent)
    write(TREC, "quiz/dev.qrels")
    exam = load_exam(dev.parent)
    assert exam.gold == load_exam(dev).gold == GOLD
    assert (exam_hash(exam), exam_contents(exam)) == (exam_hash(before), exam_contents(before))
    assert not load_training(dev.parent).gold
    assert "Left out" not in caplog.text


def test_subjects_merging_and_samples_keep_evidence(write, tmp_path):
    for subject in ("heat", "light"):
        write(QUIZ, f"{subject}-dev.csv")
    write(TREC, "light-dev.qrels")
    exam = load_exam(tmp_path)
    assert exam.gold == {f"light/{id_}": gold for id_, gold in GOLD.items()}
    assert exam.subset(["heat/q1", "light/q2"]).gold == {"light/q2": GOLD["q2"]}
    assert len(merge_exams([exam, exam]).gold) == 4


def test_a_key_in_qrels_form_is_not_evidence(write, tmp_path):
    write(QUIZ, "test.csv")
    write("q1 0 A 1\nq1 0 B 0\nq2 0 B 1\n", "test.qrels")
    assert not load_exam(tmp_path).gold


def test_text_fields_are_evidence_and_stay_metadata(write):
    path = write("question,A,B,answer,Fact 1,fact2,why\nWhy?,x,y,A,So.,Thus.,As.\nHow?,x,y,B,,,\n")
    exam = load_exam(path)
    assert exam.gold == {"1": (Gold(text="So."), Gold(text="Thus."))}
    named = load_exam(path, options=ReadOptions("evidence=why|fact2"))
    assert named.gold == {"1": (Gold(text="As."), Gold(text="Thus."))}
    assert not load_exam(path, options=ReadOptions("evidence=")).gold
    assert (
        exam.metadata == named.metadata == {"1": {"fact 1": "So.", "fact2": "Thus.", "why": "As."}}
    )


def test_an_evidence_column_is_gold_alone(write):
    rows = "question,A,B,answer,Evidence\nWhy?,x,y,A,{}\n,,,,spare\n"
    exam, other = (load_exam(write(rows.format(text))) for text in ("So.", "Thus."))
    assert (exam.gold, exam.metadata) == ({"1": (Gold(text="So."),)}, {})
    assert exam_contents(exam) == exam_contents(other)
    cleared = load_exam(write(rows.format("So.")), options=ReadOptions("evidence="))
    assert (cleared.gold, cleared.metadata) == ({}, {"1": {"evidence": "So."}})
    assert exam_hash(cleared) == exam_hash(exam)


def test_a_run_that_had_evidence_as_metadata_shares_its_exam_s_table(cli, write):
    path = write("question,A,B,answer,evidence\nWhy?,x,y,A,So.\nHow?,x,y,B,Thus.\n")
    earlier = replace(load_exam(path), metadata={"1": {"evidence": "So."}})
    qa_bench.run("random", earlier, name="earlier")
    cli("run", "--system", "random", "--dataset", path, "--seed", "1")
    assert "mean of 2 seeds" in cli("leaderboard").stdout


def test_entities_are_decoded_in_evidence_and_metadata_too(write):
    exam = load_exam(write("question,A,B,answer,topic,evidence\nR&amp;D?,x,y,A,Q&amp;A,R&amp;D.\n"))
    assert (exam.gold, exam.metadata) == ({"1": (Gold(text="R&D."),)}, {"1": {"topic": "Q&A"}})


def test_the_canonical_form_reads_back_with_evidence(exam, write):
    exam = replace(exam, gold={"q1": (Gold("d 1"), Gold(text=" So. "))})
    assert load_exam(write("".join(canonical_lines(exam)), "exam.jsonl")) == exam


@pytest.mark.parametrize(("split", "size"), [("train", 240), ("dev", 80), ("test", 80)])
def test_the_starter_s_evidence_is_in_its_corpus(split, size):
    corpus = Path(qa_bench.__file__).parent / "starter" / "corpus"
    lines = (line for file in corpus.iterdir() for line in file.read_bytes().splitlines())
    ids = {json.loads(line)["id"] for line in lines}
    evidence = load_exam("starter", split).gold
    assert 0.9 * size < len(evidence) <= size
    assert {gold.doc for found in evidence.values() for gold in found} <= ids


def test_real_evidence(real_data):
    exam = load_exam(real_data / "worldtree")
    assert len(exam.gold) == len(exam) == 496
    sciq = load_exam(real_data / "sciq")
    assert sciq.gold == {i: (Gold(text=m["support"]),) for i, m in sciq.metadata.items()}
