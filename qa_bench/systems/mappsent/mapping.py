"""MappSent's mathematics. A row of zeros is a text without a vector, and stays zero throughout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.systems.mappsent.lemmas import Pipeline, Word
from qa_bench.systems.mappsent.vectors import WordVectors

Vectors = NDArray[np.float64]
"""`(texts, dims)`."""
MappingKind = Literal["source", "both", "none"]

_SIMILARITIES_AT_ONCE = 4_000_000


def present(vectors: Vectors) -> NDArray[np.bool_]:
    """Which texts have a vector, `(texts,)`."""
    return np.asarray(vectors.any(axis=1))


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 1e-12, lengths, np.inf))


def cosines(vectors: Vectors, others: Vectors) -> Vectors:
    """Of unit vectors, `(texts, others)`, summed pair by pair so that equal rows tie exactly."""
    return np.asarray((vectors[:, None, :] * others[None, :, :]).sum(axis=2))


def procrustes(source: Vectors, target: Vectors) -> Vectors:
    """The orthogonal `(dims, dims)` matrix W that minimises |source @ W - target|."""
    u, _, vt = np.linalg.svd(source.T @ target)
    return np.asarray(u @ vt)


@dataclass(frozen=True)
class Centring:
    """Subtracts one side's training mean, and scales back to unit length."""

    mean: Vectors

    @classmethod
    def fit(cls, vectors: Vectors, *, centre: bool) -> "Centring":
        known = vectors[present(vectors)]
        return cls(known.mean(axis=0) if centre and len(known) else np.zeros(vectors.shape[1]))

    def __call__(self, vectors: Vectors) -> Vectors:
        return unit((vectors - self.mean) * present(vectors)[:, None])


@dataclass(frozen=True)
class Projection:
    """A mapping learnt from pairs, and which of the two sides it is applied to."""

    matrix: Vectors
    kind: MappingKind

    @classmethod
    def fit(cls, source: Vectors, target: Vectors, kind: MappingKind) -> "Projection":
        return cls(procrustes(source, target), kind)

    def source(self, vectors: Vectors) -> Vectors:
        return vectors if self.kind == "none" else vectors @ self.matrix

    def target(self, vectors: Vectors) -> Vectors:
        return vectors @ self.matrix if self.kind == "both" else vectors


def nearest(
    queries: Vectors, candidates: Vectors, k: int, *, skip_self: bool = False
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The rows and cosines of each query's `k` nearest candidates, each `(queries, k)`.

    Memory is bounded by working in blocks. Cosines are compared as 32-bit floats, so that the
    earlier of two equal candidates wins whatever the block's shape does to the last bits.
    """
    rows = np.empty((len(queries), k), np.intp)
    values = np.empty((len(queries), k), np.float32)
    step = max(1, _SIMILARITIES_AT_ONCE // len(candidates))
    for start in range(0, len(queries), step):
        block = (queries[start : start + step] @ candidates.T).astype(np.float32)
        each = np.arange(len(block))
        if skip_self:
            block[each, start + each] = -np.inf
        for rank in range(k):
            best = rows[start + each, rank] = block.argmax(axis=1)
            values[start + each, rank] = block[each, best]
            block[each, best] = -np.inf
    return rows, values


_SIF = 1e-3  # the smoothing of Arora et al. (2017)


class Sentence(NamedTuple):
    """A text's words, sorted by what becomes of them."""

    rows: list[int]
    dropped: list[str]
    unknown: list[str]


@dataclass(frozen=True)
class SentenceEncoder:
    pipeline: Pipeline
    vectors: WordVectors
    pos_filter: bool = True
    weighting: Literal["none", "sif"] = "none"
    numbers: bool = False
    """Keep numbers, even those that are stop words."""

    def read(self, texts: Iterable[str]) -> list[Sentence]:
        return [self._sentence(words) for words in self.pipeline(texts)]

    def encode(self, sentences: Sequence[Sentence]) -> Vectors:
        """Unit vectors, `(sentences, dims)`; zeros for a sentence with no known word."""
        sums = np.zeros((len(sentences), self.vectors.matrix.shape[1]))
        for total, sentence in zip(sums, sentences, strict=True):
            rows = sorted(sentence.rows)  # the same words in another order must tie
            words = self.vectors.matrix[rows].astype(np.float64)
            if self.weighting == "sif":
                words = words * (_SIF / (_SIF + self.vectors.frequencies[rows]))[:, None]
            words.sum(axis=0, dtype=np.float64, out=total)
        return unit(sums)

    def _sentence(self, words: list[Word]) -> Sentence:
        sentence = Sentence([], [], [])
        for lemma, stop, content, number in words:
            if (stop or (self.pos_filter and not content)) and not (number and self.numbers):
                sentence.dropped.append(lemma)
            elif (row := self.vectors.rows.get(lemma)) is None:
                sentence.unknown.append(lemma)
            else:
                sentence.rows.append(row)
        return sentence
