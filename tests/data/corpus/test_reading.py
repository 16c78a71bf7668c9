"""Folders, ids and exams."""

import gzip
import json
import tracemalloc

import pytest

from qa_bench.corpus.reading import STARTER_CORPUS, read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.files.options import ReadOptions


def records(*pairs):
    return "".join(json.dumps({"id": id_, "contents": text}) + "\n" for id_, text in pairs)


def test_the_starter_corpus_gives_each_of_its_lines(read):
    lines = [line for f in sorted(STARTER_CORPUS.iterdir()) for line in f.read_bytes().splitlines()]
    assert [p.text for p in read(STARTER_CORPUS)] == [json.loads(x)["contents"] for x in lines]


def test_a_folder_is_read_in_order_and_says_what_it_skipped(write, read, tmp_path, caplog):
    write("c/b/deep.txt", "second")
    write("c/c.txt", "third")
    write("c/a.txt.gz", gzip.compress(b"first"))
    (tmp_path / "c/b/loop").symlink_to(tmp_path / "c")
    write("c/runs/one/run.trec", "")
    skipped = {
        write("c/c.txt.gz", gzip.compress(b"third")): "it is there unpacked as well",
        write("c/cat.png", b"\x89PNG\0"): "",
        write("c/.notes.txt", "no"): "hidden",
        write("c/empty.txt", "\n"): "it holds no text",
        write("c/runs/one/manifest.json", "{}").parent: "a saved run or index",
        tmp_path / "c/b/loop": "it is in the corpus already",
    }
    assert read(tmp_path / "c") == [
        ("a.txt.gz#0-5", "first", "a.txt.gz, line 1"),
        ("b/deep.txt#0-6", "second", "b/deep.txt, line 1"),
        ("c.txt#0-5", "third", "c.txt, line 1"),
    ]
    for path, reason in skipped.items():
        assert f"Skipped {path}: {reason}" in caplog.text


def test_a_file_named_twice_counts_once(write, texts):
    path = write("c/a.txt", "once")
    assert texts(path, path.parent) == ["once"]


def test_a_beir_folder_gives_its_corpus_alone(write, texts):
    write("beir/queries.jsonl", '{"_id": "q", "text": "a query"}')
    write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\td\t1\n")
    assert texts(write("beir/corpus.jsonl", '{"_id": "d", "text": "a fact"}').parent) == ["a fact"]


def test_made_up_ids_ignore_file_names_and_never_meet_a_records_own(write, read):
    own = write("own.jsonl", records(("#1", "c"), ("##1", "d")))
    first, second = (read(write(name, "a\nb\n"), own) for name in ("one.txt", "x/two.txt"))
    assert [p[:2] for p in first] == [p[:2] for p in second]
    assert len({p.id for p in first}) == 4


def test_files_that_each_count_from_one_are_kept_apart(write, read, caplog):
    paths = [write(f"{c}.jsonl", records((1, f"{c} one"), (2, f"{c} two"))) for c in "ab"]
    assert [p.id for p in read(*paths)] == ["1", "2", "#3", "#4"]
    assert "count their ids from the start again" in caplog.text


def test_a_copy_of_a_file_is_refused_for_its_ids(write, read):
    paths = [write(f"{name}.jsonl", records((1, "one"), (2, "two"))) for name in "ab"]
    with pytest.raises(QABenchError, match=r'b.jsonl, line 1: the id "1" is also at .*a.jsonl'):
        read(*paths)


def test_a_repeated_id_names_both_lines_and_a_fix_that_works(write, read):
    path = write("c.jsonl", records(("p", "one"), ("q", "two"), ("p", "three")))
    with pytest.raises(QABenchError, match=r'line 3: the id "p" .* line 1\..* ids=numbered'):
        read(path)
    assert [p.id for p in read(path, ids="numbered")] == ["#1", "#2", "#3"]


def test_a_long_corpus_streams_and_an_early_repeat_stops_it_early(write):
    path = write(
        "c.tsv", "p5\tfirst\n" + "".join(f"p{i}\t{'word ' * 20}\n" for i in range(120_000))
    )
    passages, count = read_corpus([path], CorpusSettings(), ReadOptions()), 0
    next(passages)
    tracemalloc.start()
    try:
        with pytest.raises(QABenchError, match="line 7"):
            for _ in passages:
                count += 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count < 120_000
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "no file or folder"),
        ("c", "no passage in"),
        ("c/empty.jsonl", "no passage in"),
        ("c/book.docx", "not in a corpus format"),
    ],
)
def test_nothing_to_read_is_refused(write, read, tmp_path, name, message):
    write("c/empty.jsonl", "")
    write("c/book.docx", b"PK\3\4")
    with pytest.raises(QABenchError, match=message):
        read(tmp_path / name)


def exam(stem, key="B"):
    return f"id,question,answerA,answerB,correctAnswer\nq1,{stem},Fire,Ice,{key}\n"


def test_a_folder_of_splits_gives_only_its_training_exam(write, texts, caplog):
    held_out = [write(f"e/{split}.csv", exam("Held out?")) for split in ("dev", "test")]
    write("e/README.md", "About this exam.")
    assert texts(write("e/train.csv", exam("What is cold?")).parent) == ["What is cold? Ice"]
    assert "only its training split" in caplog.text
    assert all(str(path) in caplog.text for path in held_out)


def test_splits_may_be_folders(write, texts, tmp_path):
    write("e/test/physics.csv", exam("Held out?"))
    write("e/train/physics.csv", exam("What is cold?"))
    assert texts(tmp_path / "e") == ["What is cold? Ice"]


def test_an_exam_among_notes_is_left_out(write, texts):
    write("n/quiz.csv", exam("Held out?"))
    assert texts(write("n/notes.txt", "Ice is cold.").parent) == ["Ice is cold."]


def test_a_test_exam_named_outright_is_indexed_with_a_warning(write, texts, caplog):
    assert texts(write("test.csv", exam("What is cold?"))) == ["What is cold? Ice"]
    assert "is a test exam" in caplog.text


def test_an_exam_without_a_key_is_refused(write, read):
    with pytest.raises(QABenchError, match="no key"):
        read(write("train.csv", "id,question,answerA,answerB\nq1,What is cold?,Fire,Ice\n"))


def test_the_real_exam_folder_gives_its_training_questions(real_data, read):
    assert len(read(real_data / "arc-easy")) == 2_251


def test_a_typed_bank_is_an_exam_but_a_chapter_with_an_exercise_is_text(write, texts):
    bank = "What is cold?\nA) Fire\nB) Ice\nANSWER: B\n"
    assert texts(write("train.txt", bank)) == ["What is cold? Ice"]
    chapter = "Ice is water that has frozen, and it floats.\n" * 3 + bank
    assert texts(write("chapter.txt", chapter), text="lines") == chapter.splitlines()
