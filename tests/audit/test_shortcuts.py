import random
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from qa_bench.audit.shortcuts import length_skew, options_only, position_skew

TEXTS = ["ice", "stone", "granite", "limestone"]


def fair_rows(count, seed):
    draws = random.Random(seed)
    return [("?", draws.sample(TEXTS, 4), draws.choice("ABCD")) for _ in range(count)]


def test_a_favourite_position_is_found_with_the_binomial_tests_p(make_exam):
    keys = "C" * 45 + "A" * 20 + "B" * 20 + "D" * 15
    skew = position_skew(make_exam([("?", TEXTS, key) for key in keys]))
    assert (skew.found, skew.rule, skew.accuracy, skew.chance) == (True, "option 3", 0.45, 0.25)
    assert skew.p == pytest.approx(4 * binomtest(45, 100, 0.25, alternative="greater").pvalue)


def test_the_last_option_is_found_among_questions_of_different_sizes(make_exam):
    rows = [("?", TEXTS[:size], "ABCD"[size - 1]) for size in (2, 3, 4) * 10]
    skew = position_skew(make_exam(rows))
    assert (skew.found, skew.rule, skew.accuracy) == (True, "the last option", 1.0)


def test_more_options_in_some_questions_is_no_skew(make_exam):
    rows = [("?", TEXTS[:size], key) for size in (2, 4) for key in "ABCD"[:size] * 200]
    assert not position_skew(make_exam(rows)).found


@pytest.mark.parametrize(("text", "rule"), [("limestone", "longest"), ("ice", "shortest")])
def test_a_telling_length_is_found(make_exam, text, rule):
    rows = [(stem, texts, "ABCD"[texts.index(text)]) for stem, texts, _ in fair_rows(30, 0)]
    exam = make_exam(rows + fair_rows(70, 1))
    skew = length_skew(exam)
    assert (skew.found, skew.rule) == (True, f"the {rule} option")
    assert not position_skew(exam).found


def test_options_of_one_length_score_chance(make_exam):
    skew = length_skew(make_exam([("?", ["aa", "bb", "cc", "dd"], "A")] * 50))
    assert (skew.found, skew.accuracy, skew.p) == (False, 0.25, 1.0)


def test_a_significant_but_tiny_skew_is_no_finding(make_exam):
    keys = "A" * 10_300 + "B" * 9_700
    skew = position_skew(make_exam([("?", TEXTS[:2], key) for key in keys]))
    assert skew.p < 0.001
    assert not skew.found


def test_fair_exams_are_flagged_no_more_often_than_stated(make_exam):
    exams = [make_exam(fair_rows(60, seed)) for seed in range(300)]
    for check in (position_skew, length_skew):
        found = sum(check(exam).found for exam in exams)
        assert binomtest(found, len(exams), 0.01, alternative="greater").pvalue > 0.05


QUESTION = st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=2, max_size=4)


@given(st.lists(QUESTION, min_size=1, max_size=4))
def test_p_is_the_share_of_all_keys_that_do_as_well(make_exam, questions):
    scores = [np.array([score for score, _ in options]) for options in questions]
    tops = [set(np.flatnonzero(row == row.max())) for row in scores]
    key = [[i for i, (_, right) in enumerate(options) if right] for options in questions]

    def hits(key):
        return sum(bool(top.intersection(right)) for top, right in zip(tops, key, strict=True))

    every = product(
        *(combinations(range(len(s)), len(k)) for s, k in zip(scores, key, strict=True))
    )
    expected = np.mean([hits(other) >= hits(key) for other in every])
    exam = make_exam(
        [("?", TEXTS[: len(s)], ["ABCD"[i] for i in k]) for s, k in zip(scores, key, strict=True)]
    )
    by_id = {f"q{number}": row for number, row in enumerate(scores, 1)}
    assert options_only(exam, by_id, "mine").p == pytest.approx(expected)
