"""Every row of a board against every other. A pair is tested only when its result is needed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from qa_bench.evaluation.metrics import Values
from qa_bench.evaluation.statistics import (
    ALPHA,
    Clusters,
    Paired,
    differences,
    holm,
    p_bounds,
    paired,
    sign_flip,
    totals,
)

_AT_ONCE = 200
"""So many pairs are tested in about a second."""


class Pairs:
    def __init__(self, values: Sequence[Values], clusters: Clusters) -> None:
        self._values, self._clusters = values, clusters
        self._totals = np.array([totals(own, clusters) for own in values])
        self._pairs = list(combinations(range(len(values)), 2))
        self._tests: dict[tuple[int, int], Paired] = {}
        self._p: dict[tuple[int, int], float] = {}

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, pair: tuple[int, int]) -> Paired:
        """Row i against row j."""
        i, j = pair
        if i > j:
            return self[j, i].reversed()
        if pair not in self._tests:
            test = paired(self._values[i], self._values[j], self._clusters, self._p_value(pair))
            self._tests[pair] = test
        return self._tests[pair]

    @property
    def few(self) -> bool:
        """Whether `holm` is quick."""
        return len(self) <= _AT_ONCE

    @cached_property
    def holm(self) -> dict[tuple[int, int], float]:
        """Each p-value, corrected over all pairs."""
        corrected = dict(zip(self._pairs, holm(list(map(self._p_value, self._pairs))), strict=True))
        return corrected | {(j, i): p for (i, j), p in corrected.items()}

    def level_with_first(self) -> list[bool]:
        """For each row, whether `holm` cannot tell it from the first.

        A corrected p only rises with the other pairs' p, so bounds on those mostly settle it. The
        pairs nearest to a case in doubt are tested until they do.
        """
        others = len(self._values) - 1
        if self.few:
            return [True, *(self.holm[0, j] > ALPHA for j in range(1, others + 1))]
        low, high = np.hstack(
            [p_bounds(self._totals[i + 1 :] - self._totals[i]) for i in range(others)]
        )
        wanted = np.arange(others)  # the first row's pairs come first
        while True:
            low[wanted] = high[wanted] = [self._p_value(self._pairs[n]) for n in wanted]
            surely, maybe = (np.array(holm(p.tolist())[:others]) > ALPHA for p in (low, high))
            if (surely == maybe).all():
                return [True, *surely.tolist()]
            doubt, untested = low[:others][surely != maybe].min(), np.flatnonzero(low < high)
            distance = np.abs(np.log(np.sqrt(low[untested] * high[untested]) / doubt + 1e-300))
            wanted = untested[np.argsort(distance)[:_AT_ONCE]]

    def _p_value(self, pair: tuple[int, int]) -> float:
        if pair not in self._p:
            self._p[pair] = sign_flip(differences(*self._totals[list(pair)]))
        return self._p[pair]
