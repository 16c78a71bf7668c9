import random
from dataclasses import replace

import numpy as np
import pytest

from qa_bench.errors import QABenchError
from qa_bench.systems.controls import OptionsOnly

NOUNS = [f"noun{number:02}" for number in range(40)]


def rows(count, seed, right="often", wrong="never"):
    draws = random.Random(seed)
    for _ in range(count):
        key = draws.randrange(4)
        texts = [f"{right if i == key else wrong} {draws.choice(NOUNS)}" for i in range(4)]
        yield "A stem?", texts, "ABCD"[key]


def fitted(train):
    runner = OptionsOnly()
    runner.fit(train)
    return runner


def accuracy(runner, exam):
    answers = zip(exam.questions, runner.score(exam.questions), strict=True)
    return np.mean([q.labels[np.argmax(a.scores)] in exam.key[q.id] for q, a in answers])


@pytest.mark.parametrize(("right", "wrong"), [("often", "never"), ("经常", "从不")])
def test_it_learns_a_word_that_gives_the_answer_away(make_exam, right, wrong):
    runner = fitted(make_exam(rows(100, 0, right, wrong)))
    assert accuracy(runner, make_exam(rows(100, 1, right, wrong))) == 1


def test_it_is_at_chance_when_options_say_nothing(make_exam):
    runner = fitted(make_exam(rows(300, 0, "same", "same")))
    assert accuracy(runner, make_exam(rows(1000, 1, "same", "same"))) == pytest.approx(
        0.25, abs=0.04
    )


def test_neither_the_stem_nor_the_order_changes_a_score(make_exam):
    runner = fitted(make_exam(rows(50, 0)))
    (question,) = make_exam([("?", ["often noun01", "never", "", "never"], "A")]).questions
    turned = replace(question, stem="often never", options=question.options[::-1])
    first, second = runner.score([question, turned])
    assert first.scores == second.scores[::-1]
    assert first.scores[1] == first.scores[3] < first.scores[0]
    assert np.sum(list(first.evidence["parts"].values()), 0) == pytest.approx(
        first.scores, abs=1e-3
    )


def test_an_exam_with_no_right_option_is_refused(make_exam):
    with pytest.raises(QABenchError, match="right and wrong options"):
        fitted(make_exam([("?", ["a", "b"], "")]))
