"""MappSent with the fixes that the paper's section 5 asks for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from qa_bench.exam import Exam, Question
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.run import NeighbourEvidence, Scored
from qa_bench.systems.mappsent.association import FEATURES, Association
from qa_bench.systems.mappsent.base import (
    corpus_text,
    neighbour_evidence,
    read_questions,
    vectors_provenance,
    with_words,
)
from qa_bench.systems.mappsent.lemmas import open_pipeline
from qa_bench.systems.mappsent.mapping import Sentence, SentenceEncoder, Vectors, cosines, nearest
from qa_bench.systems.mappsent.vectors import Word2VecSettings, train_vectors
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.runner import Runner

_NAMES = (*FEATURES, "neighbours' right answers", "neighbours' wrong answers")
# Where learning starts, and what applies without a training exam: the three measures of
# relatedness that work best alone, weighted to spread about equally over a question's options.
_PRIOR = np.array([3.0, 0, 3.0, 1.0, 0, 0, 0, 0, 0, 0, 0, 0])
_PENALTY = 10.0
_SHARPNESS = 10.0
_SVD_DIMENSIONS = 300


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
        return Needs(train="optional", index=True, seed=True, language=True)

    @classmethod
    def provenance(cls, settings: MappSentPlusSettings) -> Provenance:
        return vectors_provenance(settings, {})

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        """The corpus alone trains the vectors, so one set serves every exam and every fold."""
        settings, context = self.settings, self.context
        text = corpus_text(context.index, stop_words=False)
        vectors = train_vectors([text], settings, context.language, context.seed, context.cache)
        pipeline = open_pipeline(settings.pipeline, context.language)
        return SentenceEncoder(pipeline, vectors, pos_filter=False, numbers=True)

    @cached_property
    def _association(self) -> Association:
        return Association(self._encoder.vectors)

    def fit(self, train: Exam) -> None:
        questions = [q for q in train.questions if 0 < len(train.right(q)) < len(q.options)]
        if len(questions) < 2:
            return
        sentences = list(read_questions(self._encoder, questions))
        right = [right_mask(train, question) for question in questions]
        options = [self._vectors(each[1:]) for each in sentences]
        self._examples = [(q, "; ".join(o.text for o in train.right(q))) for q in questions]
        self._stems = self._vectors([each[0] for each in sentences])
        self._answers = np.array(  # (examples, right and wrong, dims)
            [[o[r].mean(axis=0), o[~r].mean(axis=0)] for o, r in zip(options, right, strict=True)]
        )
        features = [table for table, _ in self._features(sentences, training=True)]
        self._weights = fit_ranker(features, right, _PENALTY, _PRIOR)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        sentences = list(read_questions(self._encoder, questions))
        answers = []
        for each, (features, neighbours) in zip(sentences, self._features(sentences), strict=True):
            shares = ((features - features.mean(axis=0)) * self._weights).round(3).T
            parts = {
                n: share.tolist() for n, share in zip(_NAMES, shares, strict=True) if share.any()
            }
            scores = rank_scores(features, self._weights)
            answers.append(with_words(scores, {"parts": parts, "neighbours": neighbours}, each))
        return answers

    def _features(
        self, sentences: list[list[Sentence]], *, training: bool = False
    ) -> Iterator[tuple[Matrix, list[NeighbourEvidence]]]:
        """For each question: `(options, features)`, and its three nearest training questions."""
        k = min(self.settings.neighbours, len(self._examples) - training)
        stems = self._vectors([each[0] for each in sentences])
        if k:
            found, closeness = nearest(stems, self._stems, k, skip_self=training)
        for place, (stem, *options) in enumerate(sentences):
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
