from dataclasses import replace

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.models.prompts import PromptWriter

QUESTION = Question("q", "What melts?", (Option("1", "ice"), Option("2", "rock")))


def test_the_letter_prompt_lists_the_options_after_the_best_passage():
    prompt = PromptWriter("letter").write(QUESTION, ["Best.", "Worst."])
    assert prompt.text == "Worst.\n\nBest.\n\nQuestion: What melts?\nA. ice\nB. rock\nAnswer:"
    assert prompt.answers == ("A", "B")


def test_a_questions_own_passage_stands_after_those_retrieved():
    prompt = PromptWriter("text").write(replace(QUESTION, context="It is May."), ["Best."])
    assert prompt.text == "Best.\n\nPassage: It is May.\n\nQuestion: What melts?\nAnswer:"


def test_the_text_prompt_is_that_of_the_harness():
    prompt = PromptWriter("text").write(QUESTION, [])
    assert (prompt.plain(), prompt.answers) == ("Question: What melts?\nAnswer:", ("ice", "rock"))


def test_capital_labels_are_kept_since_options_may_refer_to_them():
    options = (Option("F", "ice"), Option("G", "wax"), Option("H", "both F and G"))
    assert PromptWriter("letter").write(Question("q", "What melts?", options)).answers == (
        "F",
        "G",
        "H",
    )


def test_more_options_than_letters_are_refused():
    question = Question("q7", "Which?", tuple(Option(str(n), "x") for n in range(27)))
    with pytest.raises(QABenchError, match=r"q7.*prompt=text"):
        PromptWriter("letter").write(question, [])
