"""The features that come from the training exam: what was right, and wrong, in like questions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qa_bench.retrieval.postings.terms import UNKNOWN
from qa_bench.systems.ir_plus.matching import Floats
from qa_bench.systems.ir_plus.question_terms import QuestionTerms

PRECEDENTS = tuple(
    f"training {name}"
    for name in (
        *("right", "wrong", "vote broad", "vote narrow"),
        *("option broad", "option narrow", "option frequency", "fact top 1", "fact top 3"),
    )
)

_PAIRS_A_STEP = 4_000_000


class Precedents:
    def __init__(
        self, analysed: Sequence[QuestionTerms], right: Sequence[NDArray[np.bool_]], weights: Floats
    ) -> None:
        self._weights = weights
        self._owners = _owners(analysed)
        self._right = np.concatenate(right)
        self._surprise = np.concatenate([mask - mask.mean() for mask in right])
        self._stems = self._vectors(asked.stem for asked in analysed).T.tocsr()
        self._options = self._vectors(_option_terms(analysed)).T.tocsr()
        facts = (
            [*asked.stem, *(t for place in np.flatnonzero(mask) for t in asked.options[place])]
            for asked, mask in zip(analysed, right, strict=True)
        )
        self._facts = self._vectors(facts).T.tocsr()

    def features(
        self, analysed: Sequence[QuestionTerms], places: Sequence[int] = ()
    ) -> list[Floats]:
        """`(options, PRECEDENTS)` each. Training questions give `places`, to miss their own key."""
        step = max(1, _PAIRS_A_STEP // len(self._owners))
        found: list[Floats] = []
        for start in range(0, len(analysed), step):
            some = analysed[start : start + step]
            rows = self._compare(some, places[start : start + step])
            found += np.split(rows, np.cumsum([len(asked.options) for asked in some])[:-1])
        return found

    def _compare(self, analysed: Sequence[QuestionTerms], places: Sequence[int]) -> Floats:
        stems = self._vectors(asked.stem for asked in analysed)
        options, owners = self._vectors(_option_terms(analysed)), _owners(analysed)
        like_stems, like_facts = (stems @ self._stems).toarray(), (stems @ self._facts).toarray()
        pairs = (options @ self._options).tocoo()  # (options, training options)
        row, other, like = pairs.row, pairs.col, pairs.data
        if places:
            like_facts[np.arange(len(places)), places] = 0
            like = like * (np.array(places)[owners[row]] != self._owners[other])
        stem = like_stems[owners[row], self._owners[other]]

        def highest(values: Floats) -> Floats:
            best = np.zeros(len(owners))
            np.maximum.at(best, row, values)
            return best

        def vote(votes: Floats, doubt: float) -> Floats:
            balance = np.bincount(row, votes * self._surprise[other], len(owners))
            return balance / (np.bincount(row, votes, len(owners)) + doubt)

        facts = (options @ self._facts).toarray() * like_facts[owners]
        facts = np.sqrt(np.sort(facts, axis=1)[:, -3:])
        return np.column_stack(
            [
                highest(stem * like * self._right[other]),
                highest(stem * like * ~self._right[other]),
                vote(stem * like, 0.3),
                vote(stem * stem * like, 0.1),
                vote(like, 5),
                vote(like * like * like, 3),
                np.log1p(np.bincount(row, like, len(owners))),
                facts[:, -1],
                facts.sum(axis=1) / 3,
            ]
        )

    def _vectors(self, texts: Iterable[Iterable[int]]) -> Any:
        """Unit vectors of term weights, `(texts, terms)`."""
        rows = [sorted(set(text) - {UNKNOWN}) for text in texts]
        sizes = np.array([len(row) for row in rows])
        terms = np.array([term for row in rows for term in row], np.int64)
        owners, weights = np.repeat(np.arange(len(rows)), sizes), self._weights[terms]
        weights = weights / np.sqrt(np.bincount(owners, weights**2))[owners]
        return sparse.csr_array((weights, (owners, terms)), (len(rows), len(self._weights)))


def _owners(analysed: Sequence[QuestionTerms]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(analysed)), [len(asked.options) for asked in analysed])


def _option_terms(analysed: Sequence[QuestionTerms]) -> Iterator[list[int]]:
    for asked in analysed:
        yield from (own or all_ for own, all_ in zip(asked.own, asked.options, strict=True))
