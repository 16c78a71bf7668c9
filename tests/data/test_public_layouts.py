"""Reading passages, nested records and the other layouts of public exams."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.formats import holds_exam
from qa_bench.exams.formats.json_records import canonical_lines
from qa_bench.files.archives import unpacked
from qa_bench.files.options import ReadOptions

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = json.loads((FIXTURES / "cases/exams.json").read_bytes())
STORY = "The ferry leaves the north pier at six and reaches the island by seven."
OTHER = "A baker ran out of rye, so the morning loaves were made of spelt."
ASKED = {"question": "Which?", "options": ["tin", "neon"], "answer": "B"}


@pytest.fixture
def read(write, caplog):
    """The exam in some text, or in JSON values, one to a line."""
    caplog.set_level(logging.INFO, "qa_bench")

    def load(*content, **flags):
        text = "\n".join(x if isinstance(x, str) else json.dumps(x) for x in content)
        return load_exam(write(text, "exam"), options=ReadOptions(**flags))

    return load


def rights(exam):
    found = [[option.text for option in exam.right(question)] for question in exam.questions]
    return [texts[0] if len(texts) == 1 else texts for texts in found]


def texts(exam):
    return [[option.text for option in question.options] for question in exam.questions]


@pytest.mark.parametrize("name", CASES)
def test_a_public_layout_needs_no_flag(name, write):
    exam = load_exam(FIXTURES / "cases/exams" / name)
    assert rights(exam) == CASES[name]["right"]
    assert CASES[name].get("context", "") in exam.questions[0].context
    assert bool(exam.questions[0].context) == ("context" in CASES[name])
    assert holds_exam(unpacked(FIXTURES / "cases/exams" / name))
    again = load_exam(write("".join(canonical_lines(exam)), "again.jsonl"))
    assert replace(again, name=exam.name, split=exam.split) == exam


TWO = ["tin", "neon"]
RECORDS = {
    "hellaswag": {"ind": 4, "ctx_a": "x", "ctx": "Which?", "endings": TWO, "label": "1"},
    "piqa": {"goal": "Which?", "sol1": "tin", "sol2": "neon", "label": 2},
    "winogrande": {"sentence": "Which?", "option1": "tin", "option2": "neon", "answer": "2"},
    "big-bench": {"examples": [{"input": "Which?", "target_scores": {"tin": 0, "neon": 1.0}}]},
    "hub truthfulqa": {"question": "Which?", "mc1_targets": {"choices": TWO, "labels": [0, 1]}},
    "mathqa": {"Problem": "Which?", "options": "a ) tin , b ) neon", "correct": "b"},
    "bbh": {"input": "Which?\nOptions:\n(A) tin\n(B) neon", "target": "(B)"},
    "square marks": {"question": "Which? [A] tin [B] neon", "answer": "B"},
    "bare list": {"question": "Which?", "options": "[tin, neon]", "answer": "B"},
    "flags": {
        "question": "Which?",
        "answers": [{"text": "tin"}, {"text": "neon", "isCorrect": True}],
    },
    "keys and values": {
        **ASKED,
        "options": [{"key": k, "value": v} for k, v in zip("AB", TWO, strict=True)],
    },
    "null option": {**ASKED, "options": {"A": "tin", "B": "neon", "C": None}},
    "answers to choose from": "question,answers,correct\nWhich?,tin|neon,B",
    "spare rows": "no,question,A,B,key,type\n1,Which?,tin,neon,B,single\n2,,,,,single\n3",
    "reclor": {"context": STORY, "question": "Which?", "answers": TWO, "label": 2},
    "bbq": {"context_condition": "x", "context": STORY, "question": "Which?"}
    | {"ans0": "tin", "ans1": "neon", "label": 1},
    "belebele": {"flores_passage": STORY, "question": "Which?", "correct_answer_num": "2"}
    | {"mc_answer1": "tin", "mc_answer2": "neon"},
    "quality": {
        "article": STORY,
        "questions": [{"question": "Which?", "options": TWO, "gold_label": 2}],
    },
    "deep": {"data": [{"passage": {"text": STORY, "qas": [ASKED]}}]},
    "turns": {**ASKED, "dialogue": [STORY, ""], "passage": None},
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_of_other_shapes(name, read):
    exam = read(RECORDS[name], **({"answer_base": 0} if name == "hellaswag" else {}))
    assert (exam.questions[0].stem, texts(exam), rights(exam)) == ("Which?", [TWO], ["neon"])
    assert exam.questions[0].context == (STORY if STORY in str(RECORDS[name]) else "")


def test_the_passage_is_announced_named_or_cleared(read, caplog):
    record = {**ASKED, "article": STORY, "Lesetext": OTHER}
    exam = read(record)
    assert (exam.questions[0].context, exam.metadata) == (STORY, {"1": {"Lesetext": OTHER}})
    assert 'reading passage from "article"' in caplog.text
    assert 'No system sees the long text in "Lesetext"' in caplog.text
    named = read(record, columns="context=lesetext")
    assert (named.questions[0].context, named.metadata) == (OTHER, {"1": {"article": STORY}})
    for columns in ("context=", "context=none", "evidence=article"):
        cleared = read(record, columns=columns)
        assert (cleared.questions[0].context, len(cleared.metadata["1"])) == ("", 2)
    (canonical,) = canonical_lines(exam)
    assert read(canonical, columns="context=").questions[0].context == ""
    assert read(canonical, columns="context=Lesetext").questions[0].context == OTHER


def test_a_passage_of_any_name_above_its_questions(read, caplog):
    group = {"Lesetext": STORY, "questions": [ASKED, ASKED]}
    assert read(group) == read(ASKED, ASKED)
    assert 'long text in "Lesetext"' in caplog.text
    assert [q.context for q in read(group, columns="context=Lesetext").questions] == [STORY] * 2


def test_the_numbers_of_passages_are_metadata(read, caplog):
    exam = read("passage,question,A,B,answer", "Passage 1,Why?,x,y,A")
    assert (exam.questions[0].context, exam.metadata) == ("", {"1": {"passage": "Passage 1"}})
    assert "too short" in caplog.text


def test_a_folder_keeps_its_passages_and_says_so_once(read, write, caplog):
    for subject in ("heat", "light"):
        path = write(json.dumps({**ASKED, "story": STORY}), f"quiz/{subject}-dev.jsonl")
    assert [question.context for question in load_exam(path.parent).questions] == [STORY] * 2
    assert caplog.text.count("Taking the reading passage") == 1


def test_ids_within_groups(read):
    groups = [{"id": id_, "story": STORY, "questions": [ASKED, ASKED]} for id_ in "ab"]
    assert list(read(*groups).key) == ["a-1", "a-2", "b-1", "b-2"]
    numbered = [{**ASKED, "story": story, "question_number": 1} for story in (STORY, OTHER)]
    assert read(*numbered).metadata == {"1": {"id": "1"}, "2": {"id": "1"}}
    with pytest.raises(QABenchError, match='the id "1" is also on line 1'):
        read(numbered[0], numbered[0])


def test_a_written_question_with_a_list_in_its_stem_keeps_its_id(read):
    stems = {"a": "Why?", "b": "How?", "c": "Name (a) a gas and (b) a metal."}
    exam = read({id_: {"question": stem, "answer": "neon"} for id_, stem in stems.items()})
    assert {question.id: question.stem for question in exam.questions} == stems


def test_a_bar_within_brackets_divides_no_references(read):
    exam = read("question,answer", "Which?,P(A|B) | the posterior (of A)|odds")
    assert exam.references == {"1": ("P(A|B)", "the posterior (of A)", "odds")}


@pytest.mark.parametrize("flawed", [7, {"_id": "2", "text": ["Why?"]}])
def test_a_flawed_query_of_beir_is_named(flawed, read):
    with pytest.raises(QABenchError, match="line 2"):
        read({"_id": "1", "text": "Why?"}, flawed)


def test_several_keys_are_subjects_but_never_splits(read):
    exam = read({"heat": {"7": ASKED}, "light": [ASKED]})
    assert exam.metadata == {"heat/7": {"subject": "heat"}, "light/1": {"subject": "light"}}
    with pytest.raises(QABenchError, match="Save each split"):
        read({"train": [ASKED], "test": [ASKED]})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": ASKED, "b": ASKED, "c": {"qeustion": "Why?"}}, 'line 1, "c": no column holds'),
        ({"results": [ASKED, 7]}, "line 1, item 2: this is not a question"),
        ({"questions": ["Why?", "How?"], "options": [TWO] * 2, "answers": ["A"]}, "list as long"),
    ],
)
def test_a_flawed_member_is_never_skipped(value, message, read):
    with pytest.raises(QABenchError, match=message):
        read(value)


def test_options_whose_right_one_always_leads_are_shuffled(read):
    records = [
        {"question": f"Why {n}?", "mc1_targets": {"right": 1, "x": 0, "y": 0}} for n in range(300)
    ]
    exam = read(*records)
    assert rights(exam) == ["right"] * 300
    assert all(70 < list(exam.key.values()).count({label}) < 130 for label in "ABC")
    mixed = read(*records[:9], {"question": "How?", "options": {"tin": 0, "neon": 1}})
    assert texts(mixed) == [["right", "x", "y"]] * 9 + [TWO]


def test_options_that_are_0_and_1_are_no_flags(read):
    exam = read({"question": "Which?", "options": {"A": 0, "B": 1}})
    assert (texts(exam), exam.key) == ([["0", "1"]], None)
    assert rights(read({"question": "Sum?", "options": {"4": 0, "5": 1}})) == ["5"]


def test_lists_of_right_and_wrong_answers(read):
    exam = read("question,correct answers,incorrect answers", "Gas?,neon; argon,tin; zinc; lead;")
    assert (sorted(*rights(exam)), len(*texts(exam))) == (["argon", "neon"], 5)


def test_headers_with_remarks(read):
    header = "Question Text,Answer 1,Answer 2,Answer 3 (Optional),Correct Answer(s) (Only #)"
    assert rights(read(header, "Why?,x,y,z,3")) == ["z"]


def test_only_a_key_stands_in_for_a_blank_answer(read):
    header = "question,A,B,answer,label"
    assert rights(read(header, "Why?,x,y,,B")) == ["y"]
    assert read(header, "Why?,x,y,,physics").key is None


@pytest.mark.parametrize(
    ("labels", "flags", "right"),
    [
        ("11", {}, None),
        ("11", {"answer_base": 0}, "yy"),
        ("10", {}, "yx"),
        ("12", {}, "xy"),
        (["choice1"] * 2, {}, "xx"),
    ],
)
def test_a_class_index_does_not_follow_the_headers_numbers(labels, flags, right, read):
    rows = ["question,choice1,choice2,label", *(f"Why?,x,y,{label}" for label in labels)]
    if right:
        assert rights(read(*rows, **flags)) == list(right)
    else:
        with pytest.raises(QABenchError, match="Add --answer-base 1 or --answer-base 0"):
            read(*rows)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([["(A)tin", "neon"], ["tin", "(B) neon"], TWO], [TWO] * 3),
        ([["(A) is true", "neither"], TWO], None),
        ([["(A) tin", "B．neon"]], [TWO]),
        ([["(A)tin", "(B)neon"], ["A tin", "B .neon"], ["B. neon", "A. tin"]], [TWO] * 3),
        ([["(A) and (B)", "(B)-form"], TWO], None),
    ],
)
def test_marks_on_some_options(written, expected, read):
    exam = read(*({**ASKED, "options": options} for options in written))
    assert texts(exam) == (expected or written)


@pytest.mark.parametrize(
    ("stem", "options", "expected"),
    [
        ("Why?", ["caf&eacute;", "R&amp;D&#039;s"], ["café", "R&D's"]),
        ("Which is & ?", ["&amp;", "&lt;"], None),
        ("Which is < ?", ["&amp;", "&lt;"], None),
        ("Which is a space in HTML?", ["&nbsp;", "&lt;"], None),
    ],
)
def test_entities_are_decoded_where_the_file_is_plainly_escaped(stem, options, expected, read):
    exam = read({"question": stem, "options": options, "answer": options[0]})
    assert (texts(exam), exam.key) == ([expected or options], {"1": {"A"}})


def test_labels_in_a_file_of_their_own(write):
    record = json.dumps({"goal": "Which?", "sol1": "tin", "sol2": "neon"})
    path = write(f"{record}\n{record}\n", "piqa/valid.jsonl")
    write("1\n0\n", "piqa/valid-labels.lst")
    assert rights(load_exam(path)) == rights(load_exam(path.parent)) == ["neon", "tin"]
    write("1\n", "piqa/valid-labels.lst")
    with pytest.raises(QABenchError, match=r"1 answers, and valid\.jsonl has 2 questions"):
        load_exam(path)


NAMES = ["question", "questions", "options", "answers", "label", "passage", "id", "text", "x"]
NAMES += ["mc1_targets", "incorrect_answers", "evidence"]
VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "", "A", STORY, TWO, ASKED]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=8,
)


@settings(max_examples=300)
@given(value=VALUES)
def test_any_nesting_gives_a_sound_exam_or_a_message(value, write):
    path = write(json.dumps(value), "exam.json")
    try:
        exam = load_exam(path)
    except QABenchError as error:
        assert str(path) in str(error)
    else:
        exam.check()


def exam_with(rights, labels="ABCD"):
    questions = tuple(
        Question(f"q{n}", "Why?", tuple(Option(x.format(n), "text") for x in labels))
        for n in range(len(rights))
    )
    key = {q.id: frozenset(q.labels[:size]) for q, size in zip(questions, rights, strict=True)}
    return Exam("exam", "", questions, key)


@pytest.mark.parametrize(
    ("sizes", "labels", "ranking"),
    [
        ([1] * 99 + [0], "ABCD", False),
        ([1] * 99 + [0], "ABCDEFGHIJ", False),
        ([1] * 99 + [0], ["{}a", "{}b"], False),
        ([1, 1, 0], "ABCD", False),
        ([2] * 99 + [0], "ABCD", False),
        ([2, 0, 1, 0], "ABCD", True),
        ([2, 3, 1], ["{}a", "{}b", "{}c"], True),
        ([1], [f"R{n}" for n in range(10)], True),
    ],
)
def test_what_is_a_ranking_task(sizes, labels, ranking):
    assert (exam_with(sizes, labels).answering == "ranking") is ranking


def test_each_question_of_semeval_is_a_ranking_task(real_data):
    exam = load_exam(real_data / "semeval-2016")
    assert all(exam.subset([question.id]).answering == "ranking" for question in exam.questions)
