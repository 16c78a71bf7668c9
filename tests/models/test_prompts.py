from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.models.language.prompts import find_letter, letters, write_prompt

QUESTION = Question("q", "What melts?", (Option("1", "ice"), Option("2", "rock")))


def test_the_letter_prompt_lists_the_options_after_the_best_passage():
    prompt = write_prompt(QUESTION, ["Best.", "Worst."], "letter")
    assert prompt.text == "Worst.\n\nBest.\n\nQuestion: What melts?\nA. ice\nB. rock\nAnswer:"
    assert prompt.answers == ("A", "B")


def test_a_questions_own_passage_stands_after_those_retrieved():
    prompt = write_prompt(replace(QUESTION, context="It is May."), ["Best."], "text")
    assert prompt.text == "Best.\n\nPassage: It is May.\n\nQuestion: What melts?\nAnswer:"


def test_the_text_prompt_is_that_of_the_harness():
    assert write_prompt(QUESTION, [], "text") == ("Question: What melts?\nAnswer:", ("ice", "rock"))


def test_capital_labels_are_kept_since_options_may_refer_to_them():
    options = (Option("F", "ice"), Option("G", "wax"), Option("H", "both F and G"))
    assert letters(Question("q", "What melts?", options)) == ("F", "G", "H")


def test_more_options_than_letters_are_refused():
    question = Question("q7", "Which?", tuple(Option(str(n), "x") for n in range(27)))
    with pytest.raises(QABenchError, match=r"q7.*prompt=text"):
        write_prompt(question, [], "letter")


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (" b.\n", "b"),
        ("(C)", "C"),
        ("**D**", "D"),
        ("B. ice", "B"),
        ("B) A cell", "B"),
        ("**B**: ice", "B"),
        ("B\n\nA rock would not melt.", "B"),
        ("Option C", "C"),
        ("Answer: A", "A"),
        ("**Answer:** D", "D"),
        ('{"answer": "C"}', "C"),
        ("The correct answer is (B) ice.", "B"),
        ("The answer is A because ice melts.", "A"),
        ("A rock is hard, so the answer is B.", "B"),
        ("The answer is A. No, wait: the answer is C.", "C"),
        ("C is correct.", "C"),
        ("<think>The answer is A.</think>\n\nD", "D"),
        ("<think>The answer is A.", None),
        ("A cell is the unit of life.", None),
        ("The answer is a gas.", None),
        ("The answer is Carbon.", None),
        ("The answer is A or B.", None),
        ("A, B", None),
        ("D.N.A. is the answer", None),
        ("I cannot help with that.", None),
        ("E", None),
        ("", None),
    ],
)
def test_the_letter_of_a_reply(reply, letter):
    place = find_letter(reply, "ABCD")
    assert (None if place is None else reply[place]) == letter


@given(st.lists(st.sampled_from(["answer is ", "</think>", *"ABEab (*).:\n"])).map("".join))
def test_what_is_found_is_an_allowed_letter(reply):
    place = find_letter(reply, "AB")
    assert place is None or reply[place] in "ABab"
