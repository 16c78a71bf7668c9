"""What --dataset, --split and --train mean, and the commands that show it."""

import json
import re

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import (
    load_exam,
    load_train_argument,
    load_training,
    split_of,
    splits_of,
)
from qa_bench.exams.merging import merge_exams
from qa_bench.files.options import ReadOptions


def quiz(*stems):
    return "id,question,A,B,answer\n" + "".join(f"{n},{s},x,y,A\n" for n, s in enumerate(stems, 1))


def stems(exam):
    return [question.stem for question in exam.questions]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("ARC-Easy-Dev.jsonl", "dev"),
        ("valid.json", "dev"),
        ("validation-00000-of-00001.parquet", "dev"),
        ("physics_TEST.csv.gz", "test"),
        ("training_set.tsv", "train"),
        ("biologyTrain.csv", "train"),
        ("QL-train-part2.xml", "train"),
        ("development_economics_test.csv", "test"),
        ("contest.csv", ""),
        ("medieval.csv", ""),
    ],
)
def test_the_split_in_a_name(name, split, tmp_path):
    assert split_of(tmp_path / name) == split


def test_a_folder_brings_its_splits_and_ignores_the_rest(write):
    dev = write(quiz("dev?"), "quiz/Quiz-Valid.csv")
    write(quiz("dev?").replace(",", "\t"), "quiz/Quiz-Valid.tsv")
    write(quiz("train?"), "quiz/Quiz-Train.csv")
    for name in ("README.md", "facts.txt", "dev-key.csv", "~$Quiz-Test.xlsx", "._Quiz-Test.csv"):
        write("id,answer\n1,A\n", f"quiz/{name}")
    exam = load_exam(dev.parent)
    assert (exam.title, stems(exam), exam.questions[0].id) == ("quiz dev", ["dev?"], "1")
    assert exam == load_exam(dev) == load_exam(dev.parent, "Validation")
    assert splits_of(dev.parent) == ["train", "dev"]
    assert stems(load_training(dev.parent)) == stems(load_train_argument(dev.parent)) == ["train?"]
    assert load_training(dev) is None
    assert stems(load_train_argument(dev)) == ["dev?"]
    with pytest.raises(QABenchError, match=r"no test split\. Give --split train or dev"):
        load_exam(dev.parent, "test")
    with pytest.raises(QABenchError, match="no train split"):
        load_exam(dev, "train")
    with pytest.raises(QABenchError, match='Did you mean "test"'):
        load_exam(dev.parent, "tset")


def test_a_lone_file_takes_the_split_that_it_is_given(write):
    path = write(quiz("Why?"), "Week 3.csv")
    assert (load_exam(path).title, load_exam(path, "test").title) == ("week 3", "week 3 test")


@pytest.mark.parametrize("form", ["{}-dev.csv", "dev_{}.csv", "{}/dev.csv", "dev/{}.csv"])
def test_subjects_are_merged(form, write, tmp_path):
    for subject in ("physics", "earth science"):
        write(quiz(f"{subject}?"), form.format(subject))
    exam = load_exam(tmp_path)
    assert exam.key == {"earth science/1": {"A"}, "physics/1": {"A"}}
    assert exam.metadata["physics/1"] == {"subject": "physics"}
    assert (exam.split, stems(exam)) == ("dev", ["earth science?", "physics?"])


def test_a_damaged_subject_is_never_dropped_quietly(write, tmp_path, caplog):
    write(quiz("Why?"), "named/physics-dev.csv")
    write("oops", "named/biology-dev.csv")
    with pytest.raises(QABenchError, match=r"biology-dev\.csv, line 1"):
        load_exam(tmp_path / "named")
    write(quiz("Why?"), "plain/physics.csv")
    write("oops", "plain/biology.csv")
    assert len(load_exam(tmp_path / "plain")) == 1
    assert "biology.csv" in caplog.text


@pytest.mark.parametrize(("examples", "split"), [(5, "test"), (6, "dev")])
def test_five_examples_are_not_the_default_split(examples, split, write, tmp_path):
    write(quiz(*"abcdef"[:examples]), "exam/anatomy_dev.csv")
    write(quiz("test?"), "exam/anatomy_test.csv")
    write(quiz("val?"), "exam/anatomy_val.csv")
    assert load_exam(tmp_path / "exam").split == split
    assert stems(load_exam(tmp_path / "exam", "validation")) == ["val?"]


def test_merging_prefixes_ids_only_if_they_collide(write):
    a, b = (load_exam(write(quiz("Why?"), name)) for name in ("a.csv", "b.csv"))
    other = load_exam(write(quiz("How?").replace("\n1,", "\n2,")))
    assert list(merge_exams([a, other]).key) == ["1", "2"]
    assert list(merge_exams([a, b]).key) == ["a/1", "b/1"]
    assert len(merge_exams([a, a]).key) == 2
    with pytest.raises(QABenchError, match="keyless has no key"):
        merge_exams([a, load_exam(write("question,A,B\nWhy?,x,y\n", "keyless.csv"))])


def test_columns_for_one_exam_do_not_spoil_a_published_training_file(write):
    assert len(load_train_argument(write(quiz("Why?")), ReadOptions(("stem=Frage",)))) == 1


def test_the_starter():
    exam = load_exam("starter")
    assert (exam.title, splits_of("starter")) == ("starter dev", ["train", "dev", "test"])
    assert len({fields["subject"] for fields in exam.metadata.values()}) == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["arc-esay"], 'Did you mean "arc-easy"'),
        (["exma.csv"], 'Did you mean "exam.csv"'),
        (["mmlu/anatomie"], 'Did you mean "anatomy"'),
        (["mmlu/anatomy", "--split", "train"], "no train split"),
        (["empty"], "holds no exam"),
    ],
)
def test_a_wrong_name_gets_the_nearest(words, message, cli, write):
    write(quiz("Why?"))
    write("", "empty/README.md")
    assert message in cli("convert", *words, status=2).stderr


def test_convert_prints_the_canonical_form(cli, write):
    result = cli("convert", write("Frage;A;B;answer;topic\nWhy\x9b?;x;y;1;sky\n"),
                 "--columns", "stem=Frage", "--answer-base", "0")  # fmt: skip
    assert "\x9b" not in result.stdout
    assert json.loads(result.stdout) == {
        "id": "1",
        "stem": "Why\x9b?",
        "options": [{"label": "A", "text": "x"}, {"label": "B", "text": "y"}],
        "answers": ["B"],
        "metadata": {"topic": "sky"},
    }


def test_datasets_lists_names_splits_licences_and_citations(cli):
    records = json.loads(cli("datasets", "--json").stdout)
    names = ["starter", "arc-easy", "arc-challenge", "openbookqa", "sciq", "qasc"]
    names += ["race", "medqa", "medmcqa", "mmlu-pro", "mmlu", "mmlu/<subject>"]
    assert [record["name"] for record in records] == names
    assert len(records[-1]["subjects"]) == 57
    listing = cli("datasets").stdout
    assert re.search(r"sciq\n.*train, dev \(default\), test\n.*\n.*CC BY-NC 3.0\n.*Welbl", listing)


def test_being_offline_is_one_clear_message(command, tmp_path):
    env = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    result = command("convert", "arc-easy", cwd=tmp_path, status=2, env=env)
    assert re.search("Error: Could not get arc-easy.*HF_HUB_OFFLINE.*--dataset", result.stderr)
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("arc-easy", {"train": 2251, "dev": 570, "test": 2376}),
        ("arc-challenge", {"train": 1119, "dev": 299, "test": 1172}),
        ("openbookqa", {"train": 4957, "dev": 500}),
        ("sciq", {"dev": 1000}),
        ("mmlu", {"dev": 10, "test": 412}),
        ("semeval-2016", {"train": 67, "dev": 50, "test": 70}),
    ],
)
def test_real_exams_load_with_their_published_counts(name, counts, real_data):
    exams = [load_exam(real_data / name, split) for split in splits_of(real_data / name)]
    assert {exam.split: len(exam.key) for exam in exams} == counts
    assert {exam.name for exam in exams} == {name}


def test_openbookqa_is_the_same_as_tsv_and_as_json(real_data):
    folder = real_data / "openbookqa"
    assert load_exam(folder / "dev.tsv") == load_exam(folder / "dev.jsonl")


@pytest.mark.parametrize(("digits", "right"), [("0", "B"), ("3", "A"), ("2", None), ("03", None)])
def test_any_file_of_a_folder_may_show_where_its_digits_start(digits, right, write):
    header = "id,question,answerA,answerB,answerC,correctAnswer\n"
    folder = write(f"{header}1,Why?,x,y,z,1\n", "ijcnlp/dev.csv").parent
    for digit in digits:
        write(f"{header}1,How?,x,y,z,{digit}\n", f"ijcnlp/train-part{digit}.csv")
    if right:
        assert load_exam(folder).key == {"1": {right}}
    else:
        with pytest.raises(QABenchError, match=r"dev\.csv, line 2: .* --answer-base"):
            load_exam(folder)
