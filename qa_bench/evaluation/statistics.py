"""95% intervals and paired tests for a mean over questions. Only clusters load SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import ceil, fsum, log, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Question

Values = NDArray[np.float64]
"""A number for each question, `(questions,)`."""
Clusters = NDArray[np.intp] | None
"""Each question's cluster, numbered from 0, `(questions,)`. None if each stands alone."""
Places = NDArray[np.intp] | NDArray[np.bool_]
"""Some of the questions, by their places or as a mask."""
Counts = NDArray[np.int64]

ALPHA = 0.05
POWER = 0.8
FEWEST_CLUSTERS = 6
"""With fewer, even a win in every one has p over 0.05."""
DRAWS = 10_000
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_Z_POWER = NormalDist().inv_cdf(POWER)
_MOST_SIZES = 256
_AT_ONCE = 200
"""So many pairs are tested in about a second."""
_ROUNDING = 1e-7  # three thirds must equal one, however floats add them


class Interval(NamedTuple):
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


class Score(NamedTuple):
    value: float
    interval: Interval
    questions: int


@dataclass(frozen=True)
class Paired:
    """One system against another on the same questions. `delta` is the first less the second."""

    delta: float
    interval: Interval
    """As wide as Holm's correction asks. It holds 0 just if `p_holm` is over `ALPHA`."""
    p: float
    p_holm: float
    wins: int
    losses: int
    detectable: float | None
    """The smallest true gap that this pair could show on this exam, with 80% power."""
    needed: int | None
    """About how many questions would show a true gap of `delta`, with that power."""
    declined: bool = False
    """Whether the exam is known to flatter the one that is ahead, so that no p can speak for it."""

    @property
    def sign(self) -> int:
        """1 if the first is significantly better, -1 if it is worse, and otherwise 0."""
        return 0 if self.p_holm > ALPHA or self.declined else 1 if self.delta > 0 else -1

    def reversed(self) -> "Paired":
        """The second against the first."""
        low, high = self.interval
        turned = replace(self, wins=self.losses, losses=self.wins)
        return replace(turned, delta=0 - self.delta, interval=Interval(-high, -low))


def clusters(questions: Sequence[Question]) -> Clusters:
    """Equal passages are one cluster, and a question without a passage is its own."""
    numbers: dict[str | int, int] = {}
    found = [numbers.setdefault(q.context or i, len(numbers)) for i, q in enumerate(questions)]
    return np.array(found, np.intp) if len(numbers) < len(found) else None


def among(clusters: Clusters, places: Places) -> Clusters:
    """The clusters of some of the questions."""
    if clusters is None:
        return None
    names, numbers = np.unique(clusters[places], return_inverse=True)
    return numbers if len(names) < len(numbers) else None


def count(clusters: Clusters) -> int | None:
    return None if clusters is None else int(clusters.max()) + 1


def totals(values: Values, clusters: Clusters) -> Values:
    """The sum in each cluster."""
    return values if clusters is None else np.bincount(clusters, values).astype(float)


def estimate(values: Values, share: bool, clusters: Clusters = None) -> Score:
    """The mean, with Wilson's interval: as it is for a share, or else narrowed to the spread.

    No value from 0 to 1 varies more than a coin with the same mean, so Wilson's interval also
    covers an accuracy that ties or seeds have made fractional.
    """
    effect, score = design_effect(values, clusters), float(values.mean())
    questions = len(values) / effect
    if values.min() < 0 or values.max() > 1 + _ROUNDING:  # a count, such as NumRet
        margin = Z * float(values.std()) / sqrt(questions)
        return Score(score, Interval(score - margin, score + margin), len(values))
    if not share:
        # The added 0 and 1 keep a few similar values from passing for certainty.
        mean, variance = _padded(values, effect, 0, 1)
        questions *= mean * (1 - mean) / variance
    return Score(score, _wilson(min(score, 1), questions), len(values))


def mean_of(scores: Sequence[Score]) -> Score:
    """Of independent scores, unweighted. On each side, their margins add as variances do."""
    mean = fsum(score.value for score in scores) / len(scores)
    margins = np.array([np.subtract(score.interval, score.value) for score in scores])
    below, above = (np.linalg.norm(margins, axis=0) / len(scores)).tolist()
    return Score(mean, Interval(mean - below, mean + above), sum(s.questions for s in scores))


def difference_interval(gaps: Values, clusters: Clusters = None, alpha: float = ALPHA) -> Interval:
    """Bonett and Price's interval for a paired difference: one more win and loss, then Wald.

    The two added differences are as large as the largest seen, which for 0/1 scores is 1.
    """
    largest = float(np.abs(gaps).max()) or 1.0
    effect, most = design_effect(gaps, clusters), max(largest, 1.0)
    centre, variance = _padded(gaps, effect, -largest, largest)
    margin = _z(alpha) * sqrt(variance / (len(gaps) / effect + 2))
    return Interval(max(centre - margin, -most), min(centre + margin, most))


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


def _padded(values: Values, effect: float, low: float, high: float) -> tuple[float, float]:
    """The mean and variance with two values added, each worth one independent question."""
    weight = len(values) + 2 * effect
    mean = float(values.sum() + effect * (low + high)) / weight
    squares = ((values - mean) ** 2).sum() + effect * ((low - mean) ** 2 + (high - mean) ** 2)
    return mean, float(squares) / weight


def _wilson(share: float, questions: float) -> Interval:
    pull = Z * Z / questions
    centre = (share + pull / 2) / (1 + pull)
    margin = sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    # At a share of 0 or 1, rounding could leave the share itself just outside.
    return Interval(max(min(centre - margin, share), 0.0), min(max(centre + margin, share), 1.0))


def _z(p: float) -> float:
    """How many standard errors from 0 a two-sided p stands for."""
    return -NormalDist().inv_cdf(max(p, 1e-300) / 2)


def family(pairs: Sequence[tuple[Values, Values, Clusters]]) -> list[Paired]:
    """Tests that are read together, and so are corrected together."""
    p = [p_value(*pair) for pair in pairs]
    corrected = zip(pairs, p, holm_factors(p).tolist(), strict=True)
    return [paired(*pair, own, factor) for pair, own, factor in corrected]


def paired(
    first: Values,
    second: Values,
    clusters: Clusters = None,
    p: float | None = None,
    factor: float = 1,
) -> Paired:
    """`p` saves the test, if it has been made already, and `factor` is Holm's for it."""
    gaps, p = differences(first, second), p_value(first, second, clusters) if p is None else p
    delta, p_holm = float(first.mean() - second.mean()) if gaps.any() else 0.0, min(p * factor, 1.0)
    low, high = interval = difference_interval(gaps, clusters, ALPHA / factor)
    if interval.holds(0) != (p_holm > ALPHA):
        # The interval is approximate and the test is not, so the end near 0 is taken from p, as in
        # Miettinen's test-based limits.
        near = max(1 - _z(ALPHA / factor) / max(_z(p), _ROUNDING), -1)
        near = delta * (min(near, -_ROUNDING) if p_holm > ALPHA else max(near, _ROUNDING))
        interval = Interval(near, high) if delta > 0 else Interval(low, near)
    return Paired(
        delta,
        interval,
        p,
        p_holm,
        wins=int((gaps > 0).sum()),
        losses=int((gaps < 0).sum()),
        detectable=detectable_gap(first, second, clusters),
        needed=questions_needed(first, second, clusters),
    )


def p_value(first: Values, second: Values, clusters: Clusters = None) -> float:
    """A cluster's questions change sign together."""
    return sign_flip(differences(totals(first, clusters), totals(second, clusters)))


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
    sizes, observed = np.abs(gaps).astype(np.float32), np.abs(gaps.sum(axis=1))
    squares, lean = sizes * sizes, np.zeros((len(gaps), 1), np.float32)
    for _ in range(10):
        mean = np.tanh(lean * sizes)
        variance = np.einsum("ij,ij->i", squares, 1 - mean * mean) + 1e-6
        lean[:, 0] += np.maximum(observed - np.einsum("ij,ij->i", sizes, mean), 0) / variance
    tilted = lean * sizes
    log_cosh = (tilted + np.log1p(np.exp(-2 * tilted))).sum(axis=1, dtype=float)
    chernoff = 2 * np.exp(log_cosh - gaps.shape[1] * np.log(2) - lean[:, 0] * observed)
    spread = lean[:, 0] * np.sqrt(variance)
    estimate = chernoff * sqrt(2 / np.pi) / (spread + np.sqrt(spread**2 + 4))  # Mills's ratio
    # The margin above is for rounding, and for the noise of a sampled p.
    return np.minimum([estimate / 3, 1.2 * chernoff], 1)


def holm_factors(p_values: Sequence[float] | Values) -> Values:
    """What Holm's step-down correction multiplies each p by, in the order given."""
    p = np.maximum(p_values, 1e-300)
    order, factors = np.argsort(p, kind="stable"), np.empty(len(p))
    factors[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)) / p[order]
    return factors


def holm(p_values: Sequence[float] | Values) -> Values:
    corrected: Values = np.minimum(holm_factors(p_values) * p_values, 1)
    return corrected


class Pairs:
    """Every system against every other, corrected together. A pair is tested only when needed."""

    def __init__(self, values: Sequence[Values], clusters: Clusters) -> None:
        self._values, self._clusters = values, clusters
        self._totals = np.array([totals(own, clusters) for own in values])
        self._first, self._second = np.triu_indices(len(values), 1)
        self._p = np.full(len(self._first), np.nan)

    def test(self, first: int, second: int) -> Paired:
        if first > second:
            return self.test(second, first).reversed()
        pair = int(np.searchsorted(self._first, first)) + second - first - 1
        factor = float(self._factors[pair])
        values = self._values[first], self._values[second]
        return paired(*values, self._clusters, float(self._p[pair]), factor)

    def level_with_first(self) -> list[bool]:
        """For each system, whether its corrected test against the first finds no difference.

        A corrected p only rises with the other pairs' p, so bounds on those mostly settle it. The
        pairs nearest to a case in doubt are tested until they do.
        """
        others = len(self._values) - 1
        if len(self._p) <= _AT_ONCE:
            return [True, *(holm(self._tested(np.arange(len(self._p))))[:others] > ALPHA).tolist()]
        low, high = self._bounds()
        wanted = np.arange(others)  # the first system's pairs come first
        while True:
            low[wanted] = high[wanted] = self._tested(wanted)
            surely, maybe = (holm(p)[:others] > ALPHA for p in (low, high))
            if (surely == maybe).all():
                return [True, *surely.tolist()]
            doubt, untested = low[:others][surely != maybe].min(), np.flatnonzero(low < high)
            distance = np.abs(np.log(np.sqrt(low[untested] * high[untested]) / doubt + 1e-300))
            wanted = untested[np.argsort(distance)[:_AT_ONCE]]

    @cached_property
    def _factors(self) -> Values:
        return holm_factors(self._tested(np.arange(len(self._p))))

    def _tested(self, pairs: NDArray[np.intp]) -> Values:
        for pair in pairs[np.isnan(self._p[pairs])]:
            first, second = self._totals[self._first[pair]], self._totals[self._second[pair]]
            self._p[pair] = sign_flip(differences(first, second))
        return self._p[pairs]

    def _bounds(self) -> Values:
        """Hoeffding's bound, from one matrix product, settles the pairs that are far apart."""
        first, second, sums = self._first, self._second, self._totals.sum(axis=1)
        products = self._totals @ self._totals.T
        squares = products[first, first] + products[second, second] - 2 * products[first, second]
        high = 2.4 * np.exp(-((sums[first] - sums[second]) ** 2) / (2 * squares + _ROUNDING))
        bounds: Values = np.array([np.zeros(len(high)), high])
        close = np.flatnonzero(high > ALPHA / len(high))
        for pairs in np.array_split(close, len(close) // _AT_ONCE + 1):
            bounds[:, pairs] = p_bounds(self._totals[first[pairs]] - self._totals[second[pairs]])
        return bounds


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
    """P(sum ≥ observed): list the sums of the rarer sizes, and add the commonest one's tail."""
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes[1:], counts[1:], strict=True):
        sums = np.add.outer(sums, size * (2 * np.arange(count + 1) - count)).ravel()
        chances = np.outer(chances, np.exp(_log_tosses(count))).ravel()
    most_minus = np.floor((counts[0] - (observed - sums) / sizes[0]) / 2).astype(int)
    reach, at_most = most_minus >= 0, np.cumsum(np.exp(_log_tosses(counts[0])))
    return float(chances[reach] @ at_most[np.minimum(most_minus[reach], counts[0])])


@lru_cache(maxsize=1024)
def _log_tosses(count: int) -> Values:
    """The log of the chance of 0, 1, … heads."""
    heads = np.arange(1, count + 1)
    ways: Values = np.append(0, np.cumsum(np.log((count + 1 - heads) / heads)))
    return ways - count * log(2)


@cache
def _shuffled(seed: int, size: int) -> Counts:
    return np.random.default_rng(seed).permutation(size)


def _sampled_tail(sizes: Values, counts: Counts, observed: float) -> float:
    """P(sum ≥ observed), by seeded importance sampling.

    Fair signs could never give a p below 1 / DRAWS, which Holm's correction over hundreds of pairs
    needs. So the signs lean until the observed sum is typical, and each draw is weighted back.
    """
    lean = 0.0
    target = min(observed, float(sizes @ counts - sizes.min() / 2))
    for _ in range(40):  # Newton's method on a concave function, from below: it cannot overshoot
        mean = np.tanh(lean * sizes)
        step = (target - (counts * sizes) @ mean) / ((counts * sizes**2) @ (1 - mean**2))
        lean += step
        if step < 1e-4 * lean:
            break
    log_cosh = np.logaddexp(lean * sizes, -lean * sizes) - np.log(2)
    sums = np.zeros(DRAWS)
    for n, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        # As a Latin hypercube: each sum in just its share of the draws, in a shuffled order.
        own = size * np.arange(-count, count + 1, 2)
        chances = np.exp(_log_tosses(count) + lean * own - count * log_cosh[n])
        ends = np.rint(np.cumsum(chances) * (DRAWS / chances.sum())).astype(int)
        sums += np.repeat(own, np.diff(ends, prepend=0)).take(_shuffled(n, DRAWS))
    return float(np.exp(counts @ log_cosh - lean * sums[sums >= observed]).sum() / DRAWS)
