"""Word vectors without training passes: a truncated SVD of positive pointwise mutual information.

Skip-Gram factorises nearly the same matrix (Levy and Goldberg 2014).
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, diags_array

_SMOOTHING = 0.75
"""As in word2vec's negative samples: it keeps rare contexts from looking informative."""
_WEIGHTING = 0.25
"""An error on a common word costs more, as in Skip-Gram. Chosen on ARC's train and dev."""
_BLOCK = 2_000_000
"""Words counted at once, which bounds the memory beside that of the counts."""


def vocabulary(lines: Iterable[list[str]], least: int) -> dict[str, int]:
    """Each word's count, commonest first."""
    counts = Counter(chain.from_iterable(lines))
    return {word: count for word, count in counts.most_common() if count >= least}


def cooccurrences(lines: Iterable[list[str]], rows: Mapping[str, int], window: int) -> Any:
    """`(words, words)`, sparse. A nearer word counts for more, as in word2vec."""
    shape = len(rows), len(rows)
    total = csr_array(shape, dtype=np.float32)
    for words, line in _blocks(lines, rows):
        for distance in range(1, window + 1):
            if not (within := line[distance:] == line[:-distance]).any():
                break
            pairs = words[:-distance][within], words[distance:][within]
            weights = np.full(len(pairs[0]), 1 - (distance - 1) / window, np.float32)
            total += coo_array((weights, pairs), shape).tocsr()
    return total + total.T


def positive_pmi(counts: Any) -> Any:
    """Discounted for rare pairs, whose PMI is mostly chance (Pantel and Lin 2002)."""
    totals = np.maximum(counts.sum(axis=1, dtype=np.float64), 1e-9)
    contexts = totals**_SMOOTHING / (totals**_SMOOTHING).sum()
    expected = np.repeat(totals, np.diff(counts.indptr)) * contexts[counts.indices]
    pmi = counts.copy()
    pmi.data *= np.log(np.maximum(counts.data / expected, 1)) / (counts.data + 1)
    pmi.eliminate_zeros()
    return pmi


def factorise(
    matrix: Any, counts: NDArray[Any], dims: int, seed: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Word and context vectors, each `(words, ≤ dims)`, whose products are near to `matrix`.

    The contexts take the singular values, so that no few directions decide two words' cosine.
    """
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    weights = (counts**_WEIGHTING).astype(np.float32)[:, None]
    weighted = (diags_array(weights[:, 0]) @ matrix @ diags_array(weights[:, 0])).tocsr()
    with threadpool_limits(1):  # the number of threads would move the last digits
        left, values, right = randomized_svd(weighted, dims, n_iter=3, random_state=seed)
    return left / weights, right.T * values / weights


def _blocks(
    lines: Iterable[list[str]], rows: Mapping[str, int]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """The known words' rows, and the number of each one's line."""
    words: list[int] = []
    sizes: list[int] = []
    for line in chain(lines, [None]):
        if line is None or len(words) > _BLOCK:
            found = np.array(words, np.int32)
            numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), np.array(sizes, np.intp))
            yield found[found >= 0], numbers[found >= 0]
            words, sizes = [], []
        words += map(rows.get, line or (), repeat(-1))
        sizes.append(len(line or ()))
