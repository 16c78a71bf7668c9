import re

import pytest

from qa_bench.audit.flags import copied, uncovered
from qa_bench.passage import Passage

LONG = "Which gas do green plants release into the air during a sunny day?"


def terms(text):
    return frozenset(re.findall(r"\w{3,}", text.lower())) - {"the", "which", "and"}


@pytest.fixture
def judge(make_exam):
    def judge(check, stem, answer, *texts):
        exam = make_exam([(stem, [answer, "a wrong option"], "A")])
        passages = [Passage(f"p{i}", text) for i, text in enumerate(texts, 1)]
        return check(exam, exam.questions[0], passages, terms)

    return judge


@pytest.mark.parametrize(
    ("stem", "passage", "expected"),
    [
        (LONG, f"Exercise 4. {LONG.upper()}", True),
        (LONG, LONG.replace("release", "give"), True),
        (LONG, "During a sunny day, oxygen is the gas which green plants release.", False),
        (LONG, " ".join(sorted(LONG.split())), False),
        ("Which of the following is true?", "Which of the following is true? Iron rusts.", False),
        ("Fire cannot burn without", "Fire cannot burn without oxygen.", True),
        ("A balanced chemical equation shows", "A balanced chemical equation has oxygen.", False),
        (
            "Leaves give out a gas called",
            "Leaves give out water. All animals need a gas called oxygen.",
            False,
        ),
        ("Plants make", "Plants make oxygen.", False),
    ],
)
def test_a_copied_stem_is_told_from_one_that_is_only_taught(judge, stem, passage, expected):
    flag = judge(copied, stem, "oxygen", "An unrelated passage.", passage)
    assert (flag and flag.where) == ("p2" if expected else None)


def test_one_passage_must_hold_the_answers_words(judge):
    assert not judge(uncovered, LONG, "Carbon dioxide", "Soil.", "The dioxide of carbon.")
    flag = judge(uncovered, LONG, "Carbon dioxide", "Carbon is black.", "Sulphur dioxide stinks.")
    assert (flag.id, flag.answer, flag.where) == ("q1", "Carbon dioxide", "p1")
    assert judge(uncovered, LONG, "oxygen").where == ""


def test_a_long_answer_may_lack_a_word(judge):
    assert not judge(uncovered, LONG, "warm moist air rises", "Warm air rises.")
    assert judge(uncovered, LONG, "warm moist air rises", "Warm air.")


@pytest.mark.parametrize("answer", ["All of the above", "both A and B", "False", "the"])
def test_an_answer_that_no_book_could_hold_is_not_judged(judge, answer):
    assert judge(uncovered, LONG, answer, "Soil.") is None
