"""`index --set exam=evidence`."""

import json

import pytest

from qa_bench.corpus.reading import read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.files.options import NO_OPTIONS, ReadOptions


def write_exam(path, *evidence):
    rows = (
        {"id": f"q{n}", "question": f"Why {n}?", "choices": ["yes", "no"], "answer": "A", **fields}
        for n, fields in enumerate(evidence)
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def read(*paths, exam="evidence", options=NO_OPTIONS):
    return list(read_corpus(paths, CorpusSettings(exam=exam), options))


@pytest.fixture
def folder(tmp_path):
    exam = tmp_path / "exam"
    write_exam(exam / "dev.jsonl", {"fact1": "Ice floats.", "fact2": "x > 1"}, {"fact1": ""})
    write_exam(exam / "test.jsonl", {"fact1": "x < 1"})
    write_exam(exam / "train.jsonl", {"fact1": "ice  floats", "fact2": "Steam rises"})
    (exam / "dev.qrels").write_text("q0 0 p7 1\n")
    (exam / "README.md").write_text("About this exam.")
    return exam


def test_every_split_gives_each_distinct_text_once(folder):
    assert read(folder) == [
        ("#1", "Ice floats.", "dev.jsonl"),
        ("#2", "x > 1", "dev.jsonl"),
        ("#3", "x < 1", "test.jsonl"),
        ("#4", "Steam rises", "train.jsonl"),
    ]


def test_the_default_is_the_training_answers(folder):
    assert [p.text for p in read_corpus([folder], CorpusSettings(), NO_OPTIONS)] == ["Why 0? yes"]


def test_other_paths_add_their_text_and_no_answer_leaks(folder, caplog):
    passages = read(folder / "test.jsonl", folder / "README.md")
    assert [passage.text for passage in passages] == ["x < 1", "About this exam."]
    assert "right answers" not in caplog.text


def test_a_column_can_be_named(tmp_path):
    exam = write_exam(tmp_path / "quiz.jsonl", {"why": "Ice floats."})
    options = ReadOptions(columns="evidence=why")
    assert [passage.text for passage in read(exam, options=options)] == ["Ice floats."]


@pytest.mark.parametrize("names", [["exam"], ["exam/dev.jsonl"], ["a.txt"], ["exam", "a.txt"]])
def test_finding_no_evidence_is_an_error(tmp_path, names):
    write_exam(tmp_path / "exam" / "dev.jsonl", {})
    (tmp_path / "a.txt").write_text("Ice floats.")
    with pytest.raises(QABenchError, match="gold evidence"):
        read(*(tmp_path / name for name in names))
