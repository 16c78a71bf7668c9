"""MappSent with the fixes that the paper's section 5 asks for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.run import NeighbourEvidence, Scored
from qa_bench.systems.lemmas import open_pipeline
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.runner import Runner
from qa_bench.systems.sentence_vectors import (
    Sentence,
    SentenceEncoder,
    Vectors,
    Wording,
    corpus_text,
    cosines,
    nearest,
    neighbour_evidence,
    unit,
    vectors_provenance,
)
from qa_bench.systems.word_vectors import Word2VecSettings, WordVectors, train_vectors

FEATURES = (
    "cosine",
    "cosine of own words",
    "cosine with the stem's context",
    "co-occurrence",
    "co-occurrence, best for each stem word",
    "co-occurrence, best for each option word",
    "rarity",
    "no known word",
    "length",
    "repeats the stem",
)
_NAMES = (*FEATURES, "neighbours' right answers", "neighbours' wrong answers")
# Where learning starts, and what applies without a training exam: the three measures of
# relatedness that work best alone, weighted to spread about equally over a question's options.
_PRIOR = np.array([3.0, 0, 3.0, 1.0, 0, 0, 0, 0, 0, 0, 0, 0])
_PENALTY = 10.0
_SHARPNESS = 10.0
_SVD_DIMENSIONS = 300


class Association:
    """How strongly an option's words go with a stem's, by word vectors.

    An option's own words are those that are neither in the stem nor in every option.
    """

    def __init__(self, vectors: WordVectors) -> None:
        self._words = vectors.matrix.astype(np.float64)
        self._contexts = vectors.contexts.astype(np.float64)
        self._unit_words = unit(self._words - self._words.mean(axis=0))
        self._unit_contexts = unit(self._contexts - self._contexts.mean(axis=0))
        self._rarity = 1 + np.log(vectors.frequencies.max() / vectors.frequencies)

    def vector(self, sentence: Sentence) -> Vectors:
        """The unit sum of its distinct words, rare ones weighing more, `(dims,)`."""
        return self._sum(sorted(set(sentence.rows)), self._unit_words)

    def features(self, stem: Sentence, options: list[Sentence]) -> Vectors:
        """`(options, len(FEATURES))`."""
        rows = sorted(set(stem.rows))
        vector, context = self._sum(rows, self._unit_words), self._sum(rows, self._unit_contexts)
        asked, words = _words(stem), [_words(option) for option in options]
        shared = asked | set.intersection(*words)
        table = []
        for option, its_words in zip(options, words, strict=True):
            own = its_words - shared or its_words
            own_rows = sorted(word for word in own if isinstance(word, int))
            own_vector = self._sum(own_rows, self._unit_words)
            table.append(
                [
                    vector @ self.vector(option),
                    vector @ own_vector,
                    context @ own_vector,
                    *self._cooccurrence(rows, own_rows),
                    self._rarity[own_rows].mean() if own_rows else 0,
                    not own_rows,
                    np.log1p(len(own)),
                    len(its_words & asked) / max(len(its_words), 1),
                ]
            )
        features = np.array(table, np.float64)
        # An option with no known word is neither better nor worse than the average one.
        known = ~np.isnan(features)
        means = np.nansum(features, axis=0) / np.maximum(known.sum(axis=0), 1)
        return np.where(known, features, means)

    def _sum(self, rows: list[int], matrix: Vectors) -> Vectors:
        return np.asarray(unit((self._rarity[rows] @ matrix[rows])[None])[0])

    def _cooccurrence(self, stem: list[int], option: list[int]) -> tuple[float, float, float]:
        """Skip-Gram's word · context estimates pointwise mutual information, up to a constant."""
        if not stem or not option:
            return (np.nan, np.nan, np.nan)
        words, contexts = self._words, self._contexts
        pairs = (words[stem] @ contexts[option].T + contexts[stem] @ words[option].T) / 2
        a, b = (self._rarity[rows] / self._rarity[rows].sum() for rows in (stem, option))
        return a @ pairs @ b, a @ pairs.max(axis=1), pairs.max(axis=0) @ b


def _words(sentence: Sentence) -> set[int | str]:
    return {*sentence.rows, *sentence.unknown}


class MappSentPlusSettings(Word2VecSettings):
    dimensions: int = Field(192, ge=2, le=4096)
    """The size of a trained word vector. With `architecture=svd`, the default is 300."""
    window: int = Field(10, ge=1, le=1000)
    """How many words on each side are a word's context."""
    min_count: int = Field(2, ge=1)
    """Rarer words get no vector."""
    epochs: int = Field(8, ge=1, le=10_000)
    """Passes over the text."""
    subsample: float = Field(1e-4, ge=0, lt=1)
    """Words with a larger share of the text are thinned out."""
    neighbours: int = Field(10, ge=1, le=100)
    """How many similar training questions lend their answers."""

    @model_validator(mode="before")
    @classmethod
    def _size_for_architecture(cls, given: Any) -> Any:
        svd = isinstance(given, dict) and given.get("architecture") == "svd"
        return {"dimensions": _SVD_DIMENSIONS, **given} if svd else given

    def changed(self) -> dict[str, Any]:
        """With `svd` the size is always said, since the declared default is not its own."""
        size = {"dimensions": self.dimensions} if self.architecture == "svd" else {}
        return super().changed() | size


class MappSentPlus(Runner):
    """MappSent fixed: vectors from the corpus, numbers kept, and several neighbours."""

    settings: MappSentPlusSettings
    batch_size = 2000
    _weights = _PRIOR
    _examples: Sequence[tuple[Question, str]] = ()

    @classmethod
    def needs(cls, settings: MappSentPlusSettings) -> Needs:
        learns = "neighbours" in settings.changed()
        return Needs(train=learns or "optional", index=True, seed=True, language=True)

    @classmethod
    def provenance(cls, settings: MappSentPlusSettings) -> Provenance:
        return vectors_provenance(settings, {})

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        """The corpus alone trains the vectors, so one set serves every exam and every fold."""
        settings, context = self.settings, self.context
        vectors = train_vectors([corpus_text(context.index, stop_words=False)], settings, context)
        pipeline = open_pipeline(settings.pipeline, context.language)
        return SentenceEncoder(pipeline, vectors, pos_filter=False, numbers=True)

    @cached_property
    def _association(self) -> Association:
        return Association(self._encoder.vectors)

    def fit(self, train: Exam) -> None:
        questions = [q for q in train.questions if 0 < len(train.right(q)) < len(q.options)]
        if len(questions) < 2:
            return
        wordings = self._encoder.read_questions(questions)
        right = [right_mask(train, question) for question in questions]
        options = [self._vectors(each.options) for each in wordings]
        self._examples = [(q, "; ".join(o.text for o in train.right(q))) for q in questions]
        self._stems = self._vectors([each.stem for each in wordings])
        self._answers = np.array(  # (examples, right and wrong, dims)
            [[o[r].mean(axis=0), o[~r].mean(axis=0)] for o, r in zip(options, right, strict=True)]
        )
        features = [table for table, _ in self._features(wordings, training=True)]
        self._weights = fit_ranker(features, right, _PENALTY, _PRIOR)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        wordings = self._encoder.read_questions(questions)
        answers = []
        for each, (features, neighbours) in zip(wordings, self._features(wordings), strict=True):
            shares = ((features - features.mean(axis=0)) * self._weights).round(3).T
            parts = {
                n: share.tolist() for n, share in zip(_NAMES, shares, strict=True) if share.any()
            }
            scores = rank_scores(features, self._weights)
            answers.append(each.scored(scores, parts=parts, neighbours=neighbours))
        return answers

    def _features(
        self, wordings: list[Wording], *, training: bool = False
    ) -> Iterator[tuple[Matrix, list[NeighbourEvidence]]]:
        """For each question: `(options, features)`, and its three nearest training questions."""
        k = min(self.settings.neighbours, len(self._examples) - training)
        stems = self._vectors([each.stem for each in wordings])
        if k:
            found, closeness = nearest(stems, self._stems, k, skip_self=training)
        for place, (stem, options) in enumerate(wordings):
            lent, shown = np.zeros((len(options), 2)), []
            if k and stem.rows:
                rows, weights = found[place], np.exp(_SHARPNESS * closeness[place].astype(float))
                answers = np.tensordot(weights / weights.sum(), self._answers[rows], 1)
                lent = cosines(self._vectors(options), answers)
                examples = [self._examples[row] for row in rows[:3]]
                shown = list(map(neighbour_evidence, examples, closeness[place]))
            yield np.hstack([self._association.features(stem, options), lent]), shown

    def _vectors(self, sentences: list[Sentence]) -> Vectors:
        return np.array([self._association.vector(sentence) for sentence in sentences])
