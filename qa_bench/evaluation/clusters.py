"""Questions about one reading passage are a cluster: they tend to be right or wrong together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.metrics import Values
from qa_bench.exam import Question

Clusters = NDArray[np.intp] | None
"""Each question's cluster, numbered from 0, `(questions,)`. None if each stands alone."""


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
