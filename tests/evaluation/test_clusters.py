"""Questions that share a reading passage: worked cases, then the stated rates in simulations."""

import numpy as np
import pytest
from scipy import stats

from qa_bench.evaluation.statistics import (
    clusters,
    design_effect,
    detectable_gap,
    difference_interval,
    estimate,
    paired,
    questions_needed,
    sign_flip,
    totals,
)
from qa_bench.exam import Question

TRIALS = 1000
THREE_ERRORS = 3 * (0.05 * 0.95 / TRIALS) ** 0.5
EXAMS = {
    "many": [5] * 60,
    "few": [12] * 8,
    "three": [20] * 3,
    "uneven": [40, 20, 10, 5, 5, 3, 2, 2, 1, 1],
    "one-long": [50] + [1] * 50,
}


def score_interval(values, metric, units=None):
    return estimate(values, metric != "map", units).interval


def of_sizes(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def simulate(sizes, shared, *means):
    """`(trials, questions)` for each system. `shared` of its luck is the passage's."""
    random, units = np.random.default_rng(0), of_sizes(sizes)

    def luck():
        passage = random.normal(size=(TRIALS, len(sizes)))[:, units]
        return shared**0.5 * passage + (1 - shared) ** 0.5 * random.normal(size=passage.shape)

    return [1.0 * (luck() < stats.norm.ppf(mean)) for mean in means]


def test_equal_passages_are_one_cluster_and_no_passage_is_none():
    def found(*contexts):
        return clusters([Question(str(n), "?", (), text) for n, text in enumerate(contexts)])

    assert found("a", "", "b", "a", "").tolist() == [0, 1, 2, 0, 3]
    assert found("", "") is None
    assert found("a", "b", "") is None


def test_copies_of_a_question_tell_no_more_than_the_question():
    first, second = np.array([[1.0] * 12 + [0] * 8, [0] * 9 + [1] * 3 + [0] * 6 + [1] * 2])
    copies = np.repeat(first, 5), np.repeat(second, 5), of_sizes([5] * 20)
    wilson = stats.binomtest(12, 20).proportion_ci(method="wilson")
    assert score_interval(copies[0], "accuracy", copies[2]) == pytest.approx(tuple(wilson))
    assert score_interval(copies[0] / 2, "map", copies[2]) == pytest.approx(
        score_interval(first / 2, "map")
    )
    test = paired(*copies)
    assert test.p == pytest.approx(stats.binomtest(9, 11).pvalue)
    assert test.interval == pytest.approx(paired(first, second).interval)
    assert (test.wins, test.losses) == (45, 10)


def test_the_design_effect_is_the_jackknifes():
    units, values = of_sizes([6] * 30), simulate([6] * 30, 0.5, 0.6)[0][0]
    without = np.array([values[units != unit].mean() for unit in range(30)])
    widening = (stats.t.ppf(0.975, 29) / stats.norm.ppf(0.975)) ** 2
    expected = ((without - values.mean()) ** 2).sum() * widening / (values.var() / 180)
    assert 1 < expected < 6
    assert design_effect(values, units) == pytest.approx(expected)


def test_the_test_flips_whole_passages():
    sizes = EXAMS["uneven"]
    first, second = (trials[0] for trials in simulate(sizes, 0.3, 0.7, 0.5))
    sums = [part.sum() for part in np.split(first - second, np.cumsum(sizes)[:-1])]
    expected = stats.permutation_test([sums], np.sum, permutation_type="samples").pvalue
    assert paired(first, second, of_sizes(sizes)).p == pytest.approx(expected)


def rates(sizes, shared, units):
    """How often a score's interval misses, a difference's does, and equal systems differ."""
    first, equal, worse = simulate(sizes, shared, 0.6, 0.6, 0.5)
    return [
        np.mean([not score_interval(values, "accuracy", units).holds(0.6) for values in first]),
        np.mean([not difference_interval(gaps, units).holds(0.1) for gaps in first - worse]),
        np.mean([sign_flip(totals(gaps, units)) <= 0.05 for gaps in first - equal]),
    ]


@pytest.mark.parametrize("exam", EXAMS)
def test_the_rates_hold_by_passage_and_not_by_question(exam, monkeypatch):
    monkeypatch.setattr("qa_bench.evaluation.statistics.DRAWS", 400)
    sizes = EXAMS[exam]
    for shared in (0.2, 0.6):
        errors = rates(sizes, shared, of_sizes(sizes))
        assert max(errors) < 0.05 + THREE_ERRORS
        assert exam != "many" or min(errors) > 0.05 - THREE_ERRORS
    assert min(rates(sizes, 0.6, None)) > 0.15


def power(sizes, gap):
    first, second = simulate(sizes, 0.4, 0.5 + gap / 2, 0.5 - gap / 2)
    return np.mean([sign_flip(totals(gaps, of_sizes(sizes))) <= 0.05 for gaps in first - second])


@pytest.mark.parametrize("sizes", [[10] * 20, [2, 4, 6, 20] * 15])
def test_the_detectable_gap_is_found_four_times_in_five(sizes, monkeypatch):
    monkeypatch.setattr("qa_bench.evaluation.statistics.DRAWS", 400)
    pairs = list(zip(*simulate(sizes, 0.4, 0.5, 0.5), strict=True))[:100]
    gap = np.median([detectable_gap(*pair, of_sizes(sizes)) for pair in pairs])
    assert power(sizes, gap) == pytest.approx(0.8, abs=0.05)


def test_the_questions_needed_show_the_gap_four_times_in_five(monkeypatch):
    monkeypatch.setattr("qa_bench.evaluation.statistics.DRAWS", 400)
    first, second = (trials.ravel() for trials in simulate([5] * 10, 0.4, 0.56, 0.44))
    needed = questions_needed(first, second, of_sizes([5] * 10 * TRIALS))
    assert power([5] * round(needed / 5), (first - second).mean()) == pytest.approx(0.8, abs=0.05)


def test_five_passages_can_show_no_gap():
    test = paired(np.ones(500), np.zeros(500), of_sizes([100] * 5))
    assert (test.p, test.detectable) == (2 / 2**5, None)
    assert test.needed > 500
