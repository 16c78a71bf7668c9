"""Pairs of similar word sets, found by MinHash in time and memory that grow with their number."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

# A pair at a Jaccard similarity of 0.75 shares no band once in 200,000 times.
_BANDS, _ROWS = 32, 4
_NEIGHBOURS = 3


def earlier_matches(
    sets: Sequence[frozenset[str]],
    threshold: float,
    accept: Callable[[int, int], bool],
    boundary: int | None = None,
) -> dict[int, tuple[int, float]]:
    """For each set that has one, an earlier set that is similar and accepted, and how similar.

    With a `boundary`, the sets from there on are matched against those before it only.
    Similarities are Jaccard's, and exact: hashing only proposes the pairs.
    """
    filled = np.flatnonzero([bool(words) for words in sets])
    if len(filled) < 2:
        return {}
    column = {word: i for i, word in enumerate(sorted(set(chain.from_iterable(sets))))}
    columns = np.array([column[word] for words in sets for word in words])
    sizes = np.array([len(words) for words in sets])
    starts = np.concatenate([[0], sizes.cumsum()])
    members = csr_array((np.ones(len(columns), np.int8), columns.copy(), starts))
    members.sort_indices()
    is_source = np.arange(len(sets)) < (len(sets) if boundary is None else boundary)
    unmatched = np.arange(len(sets)) >= (boundary or 0)
    matches: dict[int, tuple[int, float]] = {}
    random = np.random.default_rng(0)
    for _ in range(_BANDS):
        keys = np.zeros(len(filled), np.uint64)
        for hashes in random.integers(2**64, size=(_ROWS, len(column)), dtype=np.uint64):
            keys += np.minimum.reduceat(hashes[columns], starts[filled])
        order = keys.argsort(kind="stable")
        keys, rows = keys[order], filled[order]
        # Comparing with just a few of a bucket's earlier sets keeps a crowded bucket linear.
        sources = np.flatnonzero(is_source[rows])
        before = np.searchsorted(sources, np.arange(len(rows)))
        for back in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero((before >= back) & unmatched[rows])
            other = sources[before[at] - back]
            same = keys[at] == keys[other]
            later, earlier = rows[at[same]], rows[other[same]]
            shared = np.diff(members[later].multiply(members[earlier]).indptr)
            similarity = shared / (sizes[later] + sizes[earlier] - shared)
            for i in np.flatnonzero(similarity >= threshold):
                if accept(int(later[i]), int(earlier[i])):
                    matches[int(later[i])] = int(earlier[i]), float(similarity[i])
                    unmatched[later[i]] = False
    return matches
