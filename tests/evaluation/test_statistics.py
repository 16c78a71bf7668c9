"""The formulas against SciPy and worked cases, then their stated rates in seeded simulations."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from qa_bench.evaluation.statistics import (
    Pairs,
    detectable_gap,
    difference_interval,
    estimate,
    holm,
    p_bounds,
    paired,
    sign_flip,
)

TRIALS = 2000
THREE_ERRORS = 3 * (0.05 * 0.95 / TRIALS) ** 0.5


def score_interval(values, metric, units=None):
    return estimate(values, metric != "map", units).interval


def record(wins, losses, draws=0):
    first = np.array([1.0] * wins + [0.0] * losses + [1.0] * draws)
    return first, np.array([0.0] * wins + [1.0] * losses + [1.0] * draws)


@given(st.integers(0, 300), st.integers(1, 300))
def test_accuracy_has_wilsons_interval(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    values = np.array([1.0] * right + [0.0] * wrong)
    assert score_interval(values, "accuracy") == pytest.approx(tuple(expected), abs=1e-12)
    assert score_interval(values, "map") == pytest.approx(tuple(expected), abs=1e-12)


def test_ten_wins_to_none_and_identical_runs():
    assert paired(*record(10, 0, 90)).p == pytest.approx(0.00195, abs=5e-6)
    same = paired(*record(0, 0, 50))
    assert (same.p, same.delta, same.wins, same.losses) == (1, 0, 0, 0)


@given(st.integers(1, 400), st.integers(0, 400))
def test_whole_wins_and_losses_give_mcnemars_exact_test(wins, losses):
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert paired(*record(wins, losses, 5)).p == pytest.approx(expected, rel=1e-9)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=11))
def test_fractional_gaps_against_every_choice_of_signs(sixths):
    sums = np.array(list(product([-1, 1], repeat=len(sixths)))) @ sixths
    assert sign_flip(np.array(sixths) / 6) == pytest.approx(np.mean(abs(sums) >= abs(sum(sixths))))


@pytest.mark.parametrize("lean", [0.52, 0.56, 0.65, 0.9, 1.0])
def test_sampled_p_values_are_close_however_small(lean):
    random = np.random.default_rng(1)
    twelfths = random.integers(1, 13, 300) * np.where(random.random(300) < lean, 1, -1)
    exact = np.ones(1)
    for size in abs(twelfths):
        exact = np.convolve(exact, np.r_[0.5, np.zeros(2 * size - 1), 0.5])
    expected = 2 * exact[len(exact) // 2 + abs(twelfths.sum()) :].sum()
    assert sign_flip(twelfths / 12) == pytest.approx(expected, rel=0.08, abs=0)
    assert sign_flip(twelfths / 12) == sign_flip(-twelfths[::-1] / 12)


def test_many_sizes_of_gap_agree_with_the_normal_limit():
    gaps = np.random.default_rng(2).normal(0.006, 0.2, 5000)
    expected = 2 * stats.norm.sf(abs(gaps.sum()) / np.linalg.norm(gaps))
    assert sign_flip(gaps) == pytest.approx(expected, rel=0.08)


def test_floating_point_dust_is_no_win():
    result = paired(np.full(40, 0.1 + 0.2), np.full(40, 0.3))
    assert (result.wins, result.delta, result.p) == (0, 0, 1)


def test_holm_on_a_worked_case():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.9]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert not len(holm([]))


def test_the_difference_interval_on_a_worked_case():
    # 12 wins and 4 losses in 48: the shares become 13/50 and 5/50.
    margin = stats.norm.ppf(0.975) * ((0.26 + 0.10 - 0.16**2) / 50) ** 0.5
    assert paired(*record(12, 4, 32)).interval == pytest.approx((0.16 - margin, 0.16 + margin))


def whole(random, ease):
    return 1.0 * (random.random(ease.shape) < ease)


def with_ties(random, ease):
    tie = random.choice([1, 2, 4], ease.shape, p=[0.8, 0.15, 0.05])
    return random.binomial(tie, ease) / tie


def over_seeds(random, ease):
    return random.binomial(3, ease) / 3


def precision(random, ease):
    """Like average precision: spread out, with heaps at 0 and 1."""
    spread = random.beta(ease * 2 + 1e-9, (1 - ease) * 2 + 1e-9)
    return np.where(random.random(ease.shape) < 0.5, whole(random, ease), spread)


def simulate(kind, questions, *means):
    """`(trials, questions)` for each system. Questions differ in ease, alike for all systems."""
    random = np.random.default_rng(0)
    shift = random.uniform(-1, 1, (TRIALS, questions)) * min(*means, 1 - max(means))
    return [kind(random, mean + shift) for mean in means]


KINDS = [whole, with_ties, over_seeds, precision]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("questions", "mean"), [(50, 0.75), (570, 0.3), (20, 0.9)])
def test_score_intervals_cover(kind, questions, mean):
    metric = "map" if kind is precision else "accuracy"
    [trials] = simulate(kind, questions, mean)
    covered = np.mean([score_interval(values, metric).holds(mean) for values in trials])
    assert covered > 0.95 - THREE_ERRORS
    if kind in (whole, precision):
        assert covered < 0.98


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("questions", [50, 570])
def test_difference_intervals_cover(kind, questions):
    first, second = simulate(kind, questions, 0.58, 0.5)
    covered = np.mean([difference_interval(gaps).holds(0.08) for gaps in first - second])
    assert 0.95 - THREE_ERRORS < covered < 0.98


@pytest.mark.parametrize("kind", KINDS)
def test_equal_systems_are_told_apart_at_most_one_time_in_twenty(kind, monkeypatch):
    monkeypatch.setattr("qa_bench.evaluation.statistics.DRAWS", 400)
    first, second = simulate(kind, 30 if kind is precision else 200, 0.5, 0.5)
    errors = np.mean([paired(a, b).p <= 0.05 for a, b in zip(first, second, strict=True)])
    assert 0.025 < errors < 0.05 + THREE_ERRORS


def test_a_mean_of_seeds_against_one_run_keeps_the_error_rate():
    """Their gaps have mean 0 but are not symmetric, so the test is only approximate."""
    random, ease = np.random.default_rng(0), np.full((TRIALS, 100), 0.3)
    trials = zip(over_seeds(random, ease), whole(random, ease), strict=True)
    assert np.mean([paired(a, b).p <= 0.05 for a, b in trials]) < 0.05 + THREE_ERRORS


@pytest.mark.parametrize(("questions", "discordant"), [(669, 200), (100, 30), (2376, 100)])
def test_the_detectable_gap_is_found_four_times_in_five(questions, discordant):
    gap = detectable_gap(*record(discordant, 0, questions - discordant))
    share = discordant / questions
    shares = [(share + gap) / 2, (share - gap) / 2, 1 - share]
    counts = np.random.default_rng(0).multinomial(questions, shares, TRIALS)
    power = np.mean([paired(*record(*row)).p <= 0.05 for row in counts])
    assert power == pytest.approx(0.8, abs=0.035)


@pytest.mark.parametrize(
    ("seen", "most"),
    [((12, 8, 80), 0.82), ((30, 10, 60), 0.82), ((110, 90, 469), 0.82), ((9, 1, 90), 0.88)],
)
def test_the_questions_needed_find_the_gap_four_times_in_five(seen, most):
    """The exact power of McNemar's test. With a dozen disagreements, the formula errs high."""
    wins, losses, _ = seen
    questions = paired(*record(*seen)).needed
    differing = np.arange(1, questions + 1)
    most_losses = stats.binom.ppf(0.025, differing, 0.5) - 1
    found = stats.binom.cdf(most_losses, differing, losses / (wins + losses))
    power = stats.binom.pmf(differing, questions, (wins + losses) / sum(seen)) @ found
    assert 0.79 < power < most


def test_no_number_of_questions_shows_no_gap():
    assert paired(*record(7, 7, 50)).needed is None


@pytest.mark.parametrize("wins", [0, 1, 5])
def test_a_few_disagreements_can_show_no_gap(wins):
    assert detectable_gap(*record(wins, 0, 100)) is None


GAPS = st.lists(
    st.sampled_from([0, 0, 1, 1, -1, 0.5, -0.25, 1 / 3, 0.05, 7]), min_size=1, max_size=120
)


@settings(max_examples=300)
@given(GAPS)
def test_the_bounds_hold_the_p_value(gaps):
    (low,), (high,) = p_bounds(np.array([gaps], float))
    assert low <= sign_flip(np.array(gaps, float)) <= high


@pytest.mark.parametrize("seed", range(4))
def test_rows_level_with_the_best_are_those_of_testing_every_pair(seed):
    random = np.random.default_rng(seed)
    skills, hardness = np.linspace(0.75, 0.25, 40)[:, None], random.random(150)
    values = np.round(
        (skills + 0.25 * random.normal(size=(40, 150)) - hardness + 0.5).clip(0, 1) * 2
    )
    pairs = Pairs(list(values / 2), None)
    level = pairs.level_with_first()
    assert np.isnan(pairs._p).mean() > 0.5
    assert level[1:] == [pairs.test(0, j).p_holm > 0.05 for j in range(1, 40)]
    assert 1 < sum(level) < 40
