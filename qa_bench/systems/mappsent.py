"""MappSent (the paper's section 3.2) and its two adaptations to exams (section 3.3)."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.run import Scored
from qa_bench.systems.sentence_vectors import (
    Centring,
    MappingKind,
    MappSentBase,
    MappSentSettings,
    Projection,
    cosines,
    nearest,
    neighbour_evidence,
    present,
)


class MappSentQA(MappSentBase):
    """The paper's QA: the cosine of the mapped question and the option."""

    def fit(self, train: Exam) -> None:
        self.fit_words(train)
        pairs = [(q.stem, right.text) for q in train.questions for right in train.right(q)]
        stems = self.embed([stem for stem, _ in pairs])
        answers = self.embed([answer for _, answer in pairs])
        _require_pairs(train, int((present(stems) & present(answers)).sum()))
        self.centre_stems = Centring.fit(stems, centre=self.settings.centre)
        self.centre_answers = Centring.fit(answers, centre=self.settings.centre)
        self.projection = Projection.fit(
            self.centre_stems(stems), self.centre_answers(answers), self.settings.mapping
        )

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        wordings = self.encoder.read_questions(questions)
        stems = self.centre_stems(self.encoder.encode([each.stem for each in wordings]))
        answers = []
        for wording, stem in zip(wordings, self.projection.source(stems), strict=True):
            options = self.centre_answers(self.encoder.encode(wording.options))
            answers.append(wording.scored(cosines(stem[None], self.projection.target(options))[0]))
        return answers


class SimilaritySettings(MappSentSettings):
    mapping: MappingKind = "both"
    """`source` maps one side onto the other. `both` is the paper's wording, and equals `none`."""


class MappSent(MappSentQA):
    """The paper's question-to-question similarity, for SemEval."""

    settings: SimilaritySettings


class QQAASettings(MappSentSettings):
    neighbours: int = Field(1, ge=1, le=100)
    """How many similar training questions' answers are averaged over."""


class MappSentQQAA(MappSentBase):
    """The paper's QQAA: the cosine of the option and the most similar question's mapped answer."""

    settings: QQAASettings

    def fit(self, train: Exam) -> None:
        self.fit_words(train)
        texts = ["; ".join(right.text for right in train.right(q)) for q in train.questions]
        stems, answers = self.embed([q.stem for q in train.questions]), self.embed(texts)
        usable = np.flatnonzero(present(stems) & present(answers))
        _require_pairs(train, len(usable))
        self.examples = [(train.questions[row], texts[row]) for row in usable]
        self.centre_stems = Centring.fit(stems, centre=self.settings.centre)
        self.centre_answers = Centring.fit(answers, centre=self.settings.centre)
        stems, answers = self.centre_stems(stems[usable]), self.centre_answers(answers[usable])
        # The paper names no source of similar pairs: each question's is its nearest other one.
        partner = nearest(stems, stems, 1, skip_self=True)[0][:, 0]
        self.map_stems = Projection.fit(stems, stems[partner], self.settings.mapping)
        self.map_answers = Projection.fit(answers, answers[partner], self.settings.mapping)
        self.stems, self.answers = self.map_stems.target(stems), self.map_answers.source(answers)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        wordings = self.encoder.read_questions(questions)
        stems = self.encoder.encode([each.stem for each in wordings])
        mapped = self.map_stems.source(self.centre_stems(stems))
        found = nearest(mapped, self.stems, min(self.settings.neighbours, len(self.stems)))
        answers = []
        for wording, known, rows, closeness in zip(wordings, present(stems), *found, strict=True):
            options = self.centre_answers(self.encoder.encode(wording.options))
            scores = cosines(self.answers[rows], self.map_answers.target(options)).mean(axis=0)
            examples = [self.examples[row] for row in rows] if known else []
            neighbours = list(map(neighbour_evidence, examples, closeness))
            answers.append(wording.scored(scores * known, neighbours=neighbours))
        return answers


def _require_pairs(train: Exam, pairs: int) -> None:
    if pairs < 2:
        raise QABenchError(
            f"In {train.title}, too few stems and right answers have a word with a vector to "
            "learn a mapping from. Give more training questions, --set min_count=1 or "
            "vectors=corpus; for another language, give --language."
        )
