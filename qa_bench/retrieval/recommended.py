"""The `recommended` retriever. `python -m benchmarks recommended` chooses its settings."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.models.encoder import fitted
from qa_bench.parts.declaration import Provenance
from qa_bench.retrieval.bm25 import BM25
from qa_bench.retrieval.dense import Dense, DenseSettings
from qa_bench.retrieval.engine import Engine
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.postings import UNKNOWN
from qa_bench.retrieval.retriever import Hit, Hits, option_queries, searches

_Found = dict[int, float]
"""Scores by a passage's number in the postings."""


class RecommendedSettings(DenseSettings):
    k1: float = Field(1.2, ge=0, le=1000)
    """BM25's saturation of term frequency."""
    b: float = Field(0.75, ge=0, le=1)
    """BM25's normalisation by passage length."""
    depth: int = Field(100, ge=2, le=1000)
    """How many passages BM25 and the encoder each find, before they are fused."""
    dense_weight: float = Field(0.4, ge=0, le=1)
    """The encoder's share of the fused score."""
    fb_docs: int = Field(3, ge=1, le=50)
    """How many of the best fused passages the others are compared with."""
    fb_weight: float = Field(1, ge=0)
    """The weight of a passage's likeness to those, beside its fused score."""


class Recommended(Dense):
    """BM25 and an encoder fused by score, then passages like the best ones moved up."""

    settings: RecommendedSettings

    @classmethod
    def provenance(cls, settings: DenseSettings) -> Provenance:
        return Dense.provenance(settings) | BM25.provenance(settings)

    @classmethod
    def pool(cls, settings: RecommendedSettings, k: int) -> int:
        return max(k, settings.depth)

    @classmethod
    def check_exam(cls, settings: Any, questions: Sequence[Question]) -> list[str]:
        idle = sorted(settings.changed().keys() & {"fb_docs", "fb_weight"})
        if idle and settings.query == "options" and all(q.options for q in questions):
            raise QABenchError(f"`{idle[0]}` changes nothing in a search by option. Leave it out.")
        return []

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        self._postings = index.postings(self.context.cache)
        self._live = np.flatnonzero(self._postings.live)  # deleted passages have no vector
        self._engine = Engine(self._postings, self.settings.k1, self.settings.b)
        self._idf, self._terms = self._postings.idf(), lru_cache(20_000)(self._tf_idf)

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        depth = self.pool(self.settings, k)
        counts = self._postings.look_up(option_queries(questions))
        best = self._engine.best(zip(map(Counter, counts), repeat(())), depth)
        matches = zip(best.passages.tolist(), best.scores.tolist(), strict=True)
        lexical = (dict(islice(matches, size)) for size in best.sizes)
        choices = any(question.options for question in questions)
        short = fitted(questions, self.encoder.network) if choices else questions
        places, cosines = self.nearest(self.encoder.queries(option_queries(short)), depth)
        rows = map(zip, np.where(places < 0, -1, self._live[places]).tolist(), cosines.tolist())
        dense = ({place: cosine for place, cosine in row if place >= 0} for row in rows)
        sizes = (len(searches(question)) for question in questions)
        return [self._ranked([*islice(lexical, n)], [*islice(dense, n)], depth, k) for n in sizes]

    def _ranked(self, lexical: list[_Found], dense: list[_Found], depth: int, k: int) -> list[Hits]:
        """A question's options share one scale, so that their scores can be compared."""
        weight, places = self.settings.dense_weight, sorted(set().union(*lexical, *dense))
        fused = (1 - weight) * _scaled(lexical, places, depth) + weight * _scaled(dense, places, 0)
        best = fused.max(axis=0)
        kept = np.argsort(-best, kind="stable")[: depth * len(lexical)]
        places = [places[n] for n in kept]
        scores = fused[:, kept]
        if len(scores) == 1:  # likeness would say the same for every option, and drown them
            scores += self.settings.fb_weight * self._likeness(
                places, best[kept[: self.settings.fb_docs]]
            )
        passages = list(self._postings.read(places))
        return [
            [
                Hit(passages[n].id, passages[n].text, float(row[n]), passages[n].source)
                for n in np.argsort(-row, kind="stable")[:k]
            ]
            for row in scores
        ]

    def _likeness(self, places: list[int], weights: NDArray[Any]) -> NDArray[Any]:
        """From 0 to 1: each passage's cosine with the first few, by vectors and by terms alike."""
        vectors = self.vectors(np.searchsorted(self._live, places).tolist())
        terms = list(map(self._terms, places))
        centre = np.zeros(len(self._idf))
        for weight, (numbers, values) in zip(weights, terms, strict=False):
            centre[numbers] += weight * values
        alike = vectors @ (weights @ vectors[: len(weights)]) + [centre[n] @ v for n, v in terms]
        return np.asarray((alike - alike.min()) / (np.ptp(alike) or 1))

    def _tf_idf(self, place: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        (terms,) = self._postings.look_up([self._postings.passage(place).text])
        known = np.array([term for term in terms if term != UNKNOWN], np.intp)
        numbers, counts = np.unique(known, return_counts=True)
        values = (1 + np.log(counts)) * self._idf[numbers]
        return numbers, values / (np.linalg.norm(values) or 1)


def _scaled(found: Sequence[_Found], places: Sequence[int], full: int) -> NDArray[np.float64]:
    """`(options, places)`, from 0 to 1. In a list that is not `full`, even the last is above 0."""
    low = min(min(each.values(), default=0) * (len(each) >= full) for each in found)
    scores = np.array([[each.get(place, low) for place in places] for each in found]) - low
    return np.asarray(scores / (scores.max() or 1))
