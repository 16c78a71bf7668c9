"""95% intervals for a mean over questions. Closed forms: only clusters load SciPy."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from qa_bench.evaluation.clusters import Clusters, totals
from qa_bench.evaluation.metrics import SHARES, Metric, Values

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
