"""95% intervals for a mean over questions. Closed forms, so that showing a run loads no SciPy."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from qa_bench.evaluation.metrics import Metric, Values

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


class Interval(NamedTuple):
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


def score_interval(values: Values, metric: Metric) -> Interval:
    """Wilson's interval: as it stands for accuracy, and narrowed to the observed spread for MAP.

    No value from 0 to 1 varies more than a coin with the same mean, so Wilson's interval also
    covers an accuracy that ties or seeds have made fractional.
    """
    questions = float(len(values))
    if metric == "map":
        # The added 0 and 1 keep a few similar values from passing for certainty.
        padded = np.append(values, [0, 1])
        questions *= padded.mean() * (1 - padded.mean()) / padded.var()
    return _wilson(float(values.mean()), float(questions))


def difference_interval(differences: Values) -> Interval:
    """Bonett and Price's interval for a paired difference: one more win and loss, then Wald.

    The two added differences are as large as the largest seen, which for 0/1 scores is 1.
    """
    largest = float(np.abs(differences).max()) or 1.0
    padded = np.append(differences, [-largest, largest])
    centre, margin = float(padded.mean()), Z * sqrt(padded.var() / len(padded))
    return Interval(max(centre - margin, -1.0), min(centre + margin, 1.0))


def _wilson(share: float, questions: float) -> Interval:
    pull = Z * Z / questions
    centre = (share + pull / 2) / (1 + pull)
    margin = sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    # At a share of 0 or 1, rounding could leave the share itself just outside.
    return Interval(max(min(centre - margin, share), 0.0), min(max(centre + margin, share), 1.0))
