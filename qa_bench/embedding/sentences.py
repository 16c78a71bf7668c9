"""A text as the sum of its words' vectors (the paper's steps 2 and 3)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from qa_bench.embedding.mapping import Vectors, unit
from qa_bench.embedding.preprocess import Pipeline, Word
from qa_bench.embedding.vectors import WordVectors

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
