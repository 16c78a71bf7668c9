"""95% intervals for a mean over questions. Closed forms: only clusters load SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, fsum, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.metrics import SHARES, Metric, Values
from qa_bench.exam import Question

Clusters = NDArray[np.intp] | None
"""Each question's cluster, numbered from 0, `(questions,)`. None if each stands alone."""

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


class Interval(NamedTuple):
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


def score_interval(values: Values, metric: Metric, clusters: Clusters = None) -> Interval:
    """Wilson's interval: as it stands for a share, and otherwise narrowed to the observed spread.

    No value from 0 to 1 varies more than a coin with the same mean, so Wilson's interval also
    covers an accuracy that ties or seeds have made fractional.
    """
    effect = design_effect(values, clusters)
    questions = len(values) / effect
    if metric not in SHARES:
        # The added 0 and 1 keep a few similar values from passing for certainty.
        mean, variance = _padded(values, effect, 0, 1)
        questions *= mean * (1 - mean) / variance
    return _wilson(float(values.mean()), questions)


def difference_interval(differences: Values, clusters: Clusters = None) -> Interval:
    """Bonett and Price's interval for a paired difference: one more win and loss, then Wald.

    The two added differences are as large as the largest seen, which for 0/1 scores is 1.
    """
    largest = float(np.abs(differences).max()) or 1.0
    effect = design_effect(differences, clusters)
    centre, variance = _padded(differences, effect, -largest, largest)
    margin = Z * sqrt(variance / (len(differences) / effect + 2))
    return Interval(max(centre - margin, -1.0), min(centre + margin, 1.0))


def design_effect(values: Values, clusters: Clusters) -> float:
    """How many of these questions tell as much about their mean as one independent question.

    It is the jackknife variance of the mean, leaving out a cluster at a time, over the variance
    that independent questions would have. Student's t raises it for being estimated from few
    clusters. It is at least 1, and at most what it would be if each cluster's values were equal.
    """
    if clusters is None:
        return 1.0
    from scipy.special import stdtrit

    sizes, questions = np.bincount(clusters), len(values)
    most = float(sizes @ sizes / questions)
    if len(sizes) == 1 or values.var() < 1e-20:
        return most
    shifts = totals(values - values.mean(), clusters) / (questions - sizes)
    # A few large clusters decide the variance, so they count for the degrees of freedom.
    freedom = max(questions / most - 1, 1)
    variance = shifts @ shifts * (stdtrit(freedom, 1 - ALPHA / 2) / Z) ** 2
    return float(np.clip(variance * questions / values.var(), 1, most))


def _padded(values: Values, effect: float, *added: float) -> tuple[float, float]:
    """The mean and variance with some values added, each worth one independent question."""
    padded = np.append(values, added)
    weights = np.append(np.ones(len(values)), [effect] * len(added))
    mean = float(np.average(padded, weights=weights))
    return mean, float(np.average((padded - mean) ** 2, weights=weights))


def _wilson(share: float, questions: float) -> Interval:
    pull = Z * Z / questions
    centre = (share + pull / 2) / (1 + pull)
    margin = sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    # At a share of 0 or 1, rounding could leave the share itself just outside.
    return Interval(max(min(centre - margin, share), 0.0), min(max(centre + margin, share), 1.0))


POWER = 0.8
FEWEST_CLUSTERS = 6
"""With fewer, even a win in every one has p over 0.05."""
DRAWS = 10_000
_Z_POWER = NormalDist().inv_cdf(POWER)
_SEED = 0
_NEWTON_STEPS = 10
_MOST_SIZES = 256
_ROUNDING = 1e-7  # three thirds must equal one, however floats add them

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Paired:
    """One system against another on the same questions. `delta` is the first less the second."""

    delta: float
    interval: Interval
    p: float
    wins: int
    losses: int
    detectable: float | None
    """The smallest true gap that this pair could show on this exam, with 80% power."""
    needed: int | None
    """About how many questions would show a true gap of `delta`, with that power."""

    def reversed(self) -> "Paired":
        """The second against the first."""
        low, high = self.interval
        turned = replace(self, wins=self.losses, losses=self.wins)
        return replace(turned, delta=0 - self.delta, interval=Interval(-high, -low))


def paired(
    first: Values, second: Values, clusters: Clusters = None, p: float | None = None
) -> Paired:
    """A cluster's questions change sign together. Wins and losses count questions.

    `p` saves the test, if it has been made already.
    """
    gaps = differences(first, second)
    if p is None:
        p = sign_flip(differences(totals(first, clusters), totals(second, clusters)))
    return Paired(
        delta=float(first.mean() - second.mean()) if gaps.any() else 0.0,
        interval=difference_interval(gaps, clusters),
        p=p,
        wins=int((gaps > 0).sum()),
        losses=int((gaps < 0).sum()),
        detectable=detectable_gap(first, second, clusters),
        needed=questions_needed(first, second, clusters),
    )


def differences(first: Values, second: Values) -> Values:
    """Per question, without the floating-point dust that would make a draw a win."""
    return np.round(first - second, 12)


def sign_flip(gaps: Values) -> float:
    """The two-sided p-value: how often random signs give the gaps a sum as far from 0 as theirs.

    Gaps of one size add up to a binomial, so the work grows with the number of distinct sizes and
    not of questions. With one size this is McNemar's exact test.
    """
    if len(np.unique(np.abs(gaps))) > _MOST_SIZES:
        step = np.abs(gaps).max() / _MOST_SIZES
        gaps = np.round(gaps / step) * step
    observed = abs(fsum(gaps.tolist())) - _ROUNDING
    if observed <= 0:
        return 1.0
    sizes, counts = np.unique(np.abs(gaps[gaps != 0]), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    sizes, counts = sizes[order], counts[order]
    tail = _exact_tail if prod((counts[1:] + 1).tolist()) <= DRAWS else _sampled_tail
    return min(1.0, 2 * tail(sizes, counts, observed))


def p_bounds(gaps: Values) -> Values:
    """Below and above `sign_flip` of each row of `gaps`: `(2, rows)` from `(rows, questions)`.

    Above is Chernoff's bound. Below is a third of the saddlepoint estimate, which it exceeds only
    by lumps of probability at the observed sum, and those raise the true p as well.
    """
    from scipy.special import erfcx

    sizes, observed = np.abs(gaps).astype(np.float32), np.abs(gaps.sum(axis=1))
    squares, lean = sizes * sizes, np.zeros((len(gaps), 1), np.float32)
    for _ in range(_NEWTON_STEPS):
        mean = np.tanh(lean * sizes)
        variance = np.einsum("ij,ij->i", squares, 1 - mean * mean) + 1e-6
        lean[:, 0] += np.maximum(observed - np.einsum("ij,ij->i", sizes, mean), 0) / variance
    tilted = lean * sizes
    log_cosh = (tilted + np.log1p(np.exp(-2 * tilted))).sum(axis=1, dtype=float)
    chernoff = 2 * np.exp(log_cosh - gaps.shape[1] * np.log(2) - lean[:, 0] * observed)
    estimate = chernoff * erfcx(lean[:, 0] * np.sqrt(variance / 2)) / 2
    # The margin above is for rounding, and for the noise of a sampled p.
    return np.minimum([estimate / 3, 1.2 * chernoff], 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    p = np.array(p_values, float)
    order = np.argsort(p, kind="stable")
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return [float(value) for value in p]


def detectable_gap(first: Values, second: Values, clusters: Clusters = None) -> float | None:
    """The smallest true gap that the test finds 80% of the time, if the two disagree this much.

    It solves Connor's sample-size formula for the gap, with a continuity correction. None means
    that they disagree on too few questions, or clusters, to show any gap.
    """
    gaps = differences(first, second)
    sizes = np.abs(gaps)
    if np.count_nonzero(totals(sizes, clusters)) < FEWEST_CLUSTERS:
        return None
    questions, spread = len(gaps) / design_effect(gaps, clusters), float(np.mean(sizes**2))
    null = Z * sqrt(spread / questions) + float(sizes[sizes > 0].min()) / len(gaps)
    if null > sizes.mean():
        return None
    # gap = null + sqrt(pull * (spread - gap²)), a quadratic in the gap.
    pull = _Z_POWER**2 / questions
    gap = (null + sqrt(pull * (spread * (1 + pull) - null**2))) / (1 + pull)
    return gap if gap <= sizes.mean() else None


def questions_needed(first: Values, second: Values, clusters: Clusters = None) -> int | None:
    """The same formula, solved for the questions at the gap seen. None if there is no gap."""
    gaps = differences(first, second)
    gap, spread = abs(float(gaps.mean())), float(np.mean(gaps**2))
    if gap < 1e-12:
        return None
    # gap × n = reach × √n + least, a quadratic in √n.
    reach = sqrt(design_effect(gaps, clusters)) * (Z * sqrt(spread) + _Z_POWER * float(gaps.std()))
    least = float(np.abs(gaps[gaps != 0]).min())
    root = (reach + sqrt(reach**2 + 4 * gap * least)) / (2 * gap)
    differing = np.count_nonzero(totals(np.abs(gaps), clusters))
    return ceil(max(root**2, len(gaps) * FEWEST_CLUSTERS / differing))


def _exact_tail(sizes: Values, counts: Counts, observed: float) -> float:
    """P(sum ≥ observed): list the sums of the rarer sizes, and give the commonest to SciPy."""
    from scipy.special import bdtr, gammaln

    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes[1:], counts[1:], strict=True):
        plus = np.arange(count + 1)
        ways = gammaln(count + 1) - gammaln(plus + 1) - gammaln(count - plus + 1)
        sums = np.add.outer(sums, size * (2 * plus - count)).ravel()
        chances = np.outer(chances, np.exp(ways - count * np.log(2))).ravel()
    most_minus = np.floor((counts[0] - (observed - sums) / sizes[0]) / 2)
    reach = most_minus >= 0
    return float(chances[reach] @ bdtr(np.minimum(most_minus[reach], counts[0]), counts[0], 0.5))


def _sampled_tail(sizes: Values, counts: Counts, observed: float) -> float:
    """P(sum ≥ observed), by seeded importance sampling.

    Fair signs could never give a p below 1 / DRAWS, which Holm's correction over hundreds of pairs
    needs. So the signs lean until the observed sum is typical, and each draw is weighted back.
    """
    lean = 0.0
    target = min(observed, float(sizes @ counts - sizes.min() / 2))
    for _ in range(40):  # Newton's method on a concave function, from below: it cannot overshoot
        mean = np.tanh(lean * sizes)
        lean += (target - (counts * sizes) @ mean) / ((counts * sizes**2) @ (1 - mean**2))
    random = np.random.default_rng(_SEED)
    sums = np.zeros(DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        plus = random.binomial(count, (1 + np.tanh(lean * size)) / 2, DRAWS)
        sums += size * (2 * plus - count)
    log_cosh = np.logaddexp(lean * sizes, -lean * sizes) - np.log(2)
    return float(np.exp(counts @ log_cosh - lean * sums[sums >= observed]).sum() / DRAWS)


def clusters(questions: Sequence[Question]) -> Clusters:
    """Equal passages are one cluster, and a question without a passage is its own."""
    numbers: dict[str | int, int] = {}
    found = [numbers.setdefault(q.context or i, len(numbers)) for i, q in enumerate(questions)]
    return np.array(found, np.intp) if len(numbers) < len(found) else None


def count(clusters: Clusters) -> int | None:
    return None if clusters is None else int(clusters.max()) + 1


def totals(values: Values, clusters: Clusters) -> Values:
    """The sum in each cluster."""
    return values if clusters is None else np.bincount(clusters, values).astype(float)
