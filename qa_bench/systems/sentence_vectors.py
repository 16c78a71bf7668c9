"""What the MappSent systems share: texts as vectors, their mathematics, and the settings.

A row of zeros is a text without a vector, and stays zero throughout.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest_all
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.retrieval.index import Index
from qa_bench.run import NeighbourEvidence, Scored
from qa_bench.systems.lemmas import Pipeline, Text, Word, open_pipeline, pipeline_libraries
from qa_bench.systems.runner import Runner
from qa_bench.systems.word_vectors import Word2VecSettings, WordVectors, read_vectors, train_vectors

Vectors = NDArray[np.float64]
"""`(texts, dims)`."""
MappingKind = Literal["source", "both", "none"]

_SIMILARITIES_AT_ONCE = 4_000_000
_SIF = 1e-3  # the smoothing of Arora et al. (2017)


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


class Sentence(NamedTuple):
    """A text's words, sorted by what becomes of them."""

    rows: list[int]
    dropped: list[str]
    unknown: list[str]


class Wording(NamedTuple):
    """A question's words."""

    stem: Sentence
    options: list[Sentence]

    def scored(self, scores: Vectors, **evidence: Any) -> Scored:
        """An answer that also tells which of the words did not count."""
        sentences = [self.stem, *self.options]
        words = {
            "dropped": list(dict.fromkeys(word for each in sentences for word in each.dropped)),
            "unknown": list(dict.fromkeys(word for each in sentences for word in each.unknown)),
        }
        counts = {
            "stems with no vector": int(not self.stem.rows),
            "options with no vector": sum(not option.rows for option in self.options),
        }
        return Scored(scores, evidence | words, counts)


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

    def read_questions(self, questions: Sequence[Question]) -> list[Wording]:
        texts = [text for q in questions for text in (q.stem, *(o.text for o in q.options))]
        read = iter(self.read(texts))
        return [Wording(next(read), list(islice(read, len(q.options)))) for q in questions]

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


class MappSentSettings(Word2VecSettings):
    mapping: MappingKind = "source"
    """`source` maps one side onto the other. `both` is the paper's wording, and equals `none`."""
    centre: bool = True
    """Subtract each side's training mean, as the authors' code does."""
    vectors: str = "train"
    """`train` (the paper), `corpus` (the index's passages too), or a word2vec or GloVe file."""
    pos_filter: bool = True
    """Keep only nouns, verbs and adjectives."""
    weighting: Literal["none", "sif"] = "none"
    """`sif` weighs rare words more, after Arora et al."""

    @field_validator("vectors")
    @classmethod
    def _exists(cls, vectors: str) -> str:
        if vectors not in ("train", "corpus") and not Path(vectors).is_file():
            raise ValueError("it must be train, corpus or a file, and there is no such file")
        return vectors

    def _idle(self) -> dict[str, str]:
        training = Word2VecSettings.model_fields.keys() - {"pipeline"} if self.vectors_file else ()
        return super()._idle() | dict.fromkeys(sorted(training), "with vectors from a file")

    @property
    def vectors_file(self) -> Path | None:
        return None if self.vectors in ("train", "corpus") else Path(self.vectors)


class MappSentBase(Runner):
    settings: MappSentSettings
    batch_size = 2000

    @classmethod
    def needs(cls, settings: MappSentSettings) -> Needs:
        index, seed = settings.vectors == "corpus", settings.vectors_file is None
        return Needs(train=True, index=index, seed=seed, language=True)

    @classmethod
    def provenance(cls, settings: MappSentSettings) -> Provenance:
        file = settings.vectors_file
        return vectors_provenance(settings, {"vectors": file} if file else {})

    def fit_words(self, train: Exam) -> None:
        """The paper's step 1. Each stem with its options is one line of training text."""
        settings, context = self.settings, self.context
        if settings.vectors_file:
            vectors = read_vectors(settings.vectors_file, context.cache)
        else:
            lines = [" ".join([q.stem, *(o.text for o in q.options)]) for q in train.questions]
            lines += train.text
            texts = [Text(digest_all(lines), lambda: lines)]
            if settings.vectors == "corpus":
                texts.append(corpus_text(context.index))
            vectors = train_vectors(texts, settings, context)
        pipeline = open_pipeline(settings.pipeline, context.language)
        self.encoder = SentenceEncoder(pipeline, vectors, settings.pos_filter, settings.weighting)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self.encoder.encode(self.encoder.read(texts))


def corpus_text(index: Index, *, stop_words: bool = True) -> Text:
    return Text(index.identity, lambda: (p.text for p in index.passages()), stop_words, len(index))


def vectors_provenance(settings: Word2VecSettings, files: dict[str, Path]) -> Provenance:
    return Provenance(
        libraries=("numpy", "gensim"),
        language_libraries=partial(pipeline_libraries, settings.pipeline),
        files=files,
        repeatable=settings.workers == 1,
    )


def neighbour_evidence(example: tuple[Question, str], similarity: float) -> NeighbourEvidence:
    question, answer = example
    rounded = round(float(similarity), 4)
    return {"id": question.id, "stem": question.stem, "answer": answer, "similarity": rounded}
