"""One reading of the key for the whole file, or a message that names the flag."""

import json

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.files.options import ReadOptions

OWN = "question,A,B,C,D,answer"
IJCNLP = "question,answerA,answerB,answerC,answerD,correctAnswer"
NUMBERED = "question,option1,option2,option3,option4,answer"
BLOOD = "O,A,B,AB"


@pytest.fixture
def key(write):
    def read(answers, texts="ice,salt water,steam,fog", header=OWN, **flags):
        rows = "".join(f'Why {n}?,{texts},"{answer}"\n' for n, answer in enumerate(answers))
        exam = load_exam(write(f"{header}\n{rows}"), options=ReadOptions(**flags))
        return exam.key and ["".join(sorted(labels)) for labels in exam.key.values()]

    return read


def test_letters_as_people_write_them(key):
    answers = ["B", "b", "(b)", "B.", "b)", "Ｂ", "answerB", "Option B", "B) salt water"]
    assert key(answers) == ["B"] * len(answers)


def test_several_letters(key):
    answers = ["AC", "ac", "A,C", "C; A", "a and c", "(A)(C)", "A|C", "['A', 'C']"]
    assert key(answers) == ["AC"] * len(answers)


def test_text(key):
    assert key(["steam", "Salt  Water.", "ice; fog"]) == ["C", "B", "AD"]
    assert key(["Tt", "tt"], "TT,Tt,tt,none") == ["B", "C"]
    assert key(["cab"], "bus,cab,van,cab") == ["BD"]


@pytest.mark.parametrize(
    ("answers", "flags", "expected"),
    [
        ("023", {}, ["A", "C", "D"]),
        ("124", {}, ["A", "B", "D"]),
        (["1.0", "4.0"], {}, ["A", "D"]),
        ("123", {"answer_base": 0}, ["B", "C", "D"]),
        ("123", {"answer_base": 1}, ["A", "B", "C"]),
        ("123", {"header": NUMBERED}, ["1", "2", "3"]),
        ("012", {"header": NUMBERED, "answer_base": 0}, ["1", "2", "3"]),
        ("BD", {"header": NUMBERED}, ["2", "4"]),
        ("AB", {"texts": BLOOD, "header": IJCNLP}, ["A", "B"]),
        ("AB", {"texts": BLOOD, "answer_as": "label"}, ["A", "B"]),
        ("AB", {"texts": BLOOD, "answer_as": "text"}, ["B", "C"]),
        ("AO", {"texts": BLOOD}, ["B", "A"]),
        ("24", {"texts": "2,4,6,8", "header": IJCNLP}, ["B", "D"]),
        ("24", {"texts": "2,4,6,8", "answer_as": "text"}, ["A", "B"]),
        ("28", {"texts": "2,4,6,8"}, ["A", "D"]),
        ("24", {"texts": "1,2,3,4"}, ["B", "D"]),
        (["", ""], {}, None),
        ("??", {}, None),
    ],
)
def test_the_reading_of_a_whole_file(answers, flags, expected, key):
    assert key(answers, **flags) == expected


@pytest.mark.parametrize(
    ("answers", "flags", "message"),
    [
        ("123", {}, "line 2: .* --answer-base 1 or --answer-base 0"),
        ("123", {"header": IJCNLP}, "--answer-base"),
        ("014", {}, "is not an option's number.*--answer-base"),
        ("012", {"header": NUMBERED}, "line 2: .*--answer-base"),
        ("AB", {"texts": BLOOD}, "--answer-as label or --answer-as text"),
        ("AB", {"texts": BLOOD, "answer_base": 1}, "--answer-as"),
        ("24", {"texts": "2,4,6,8"}, "--answer-as"),
        ("ABE", {}, 'line 4: the answer "E" is not one of A, B, C, D'),
        (["A", "B", "steam"], {}, "line 4: .* in one way"),
        (["ice", "stem"], {}, 'line 3: the answer "stem" is not the text'),
        (["A", "B) steam"], {}, "line 3"),
        (["A", "cab"], {}, "line 3"),
        (["A", ""], {}, "line 3: the question has no answer"),
    ],
)
def test_a_doubtful_key_is_refused(answers, flags, message, key):
    with pytest.raises(QABenchError, match=message):
        key(answers, **flags)


def test_digits_follow_each_question_s_own_labels(write):
    def line(labels, answer):
        choices = {"label": list(labels), "text": ["3", "1", "2"]}
        return json.dumps({"question": "Why?", "choices": choices, "answerKey": answer}) + "\n"

    path = write(line("123", "2") + line("ABC", "B"))
    for options in (ReadOptions(), ReadOptions(answer_base=0)):
        assert load_exam(path, options=options).key == {"1": {"2"}, "2": {"B"}}


def test_the_hub_s_mmlu_counts_from_zero(write):
    record = {"question": "Why?", "subject": "x", "choices": ["1", "2", "3", "4"], "answer": 2}
    assert load_exam(write(json.dumps(record))).key == {"1": {"C"}}


@pytest.mark.parametrize(
    "flags",
    [
        {"columns": ("stem",)},
        {"columns": ("stme=Frage",)},
        {"columns": ("id=a|b",)},
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"answer_base": 2},
        {"answer_as": "letter"},
    ],
)
def test_a_mistyped_flag_is_refused(flags):
    with pytest.raises(QABenchError, match="--" + next(iter(flags)).replace("_", "-")):
        ReadOptions(**flags)


def test_options_give_the_flags_that_repeat_them():
    options = ReadOptions(("stem=Frage",), answer_base=0)
    assert options.flags() == ["--columns", "stem=Frage", "--answer-base", "0"]
