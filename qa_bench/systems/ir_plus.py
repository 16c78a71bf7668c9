"""`ir-plus`: a linear ranker over lexical evidence from the corpus and the training exam."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.progress import log
from qa_bench.retrieval.retriever import passage_evidence
from qa_bench.run import Evidence, Scored
from qa_bench.settings import Settings
from qa_bench.systems.ranker import Matrix, fit_ranker, rank_scores, right_mask
from qa_bench.systems.runner import Runner

if TYPE_CHECKING:
    from qa_bench.systems.ir_plus_features import Linker, Links, Precedents

WEIGHTS = Path(__file__).with_name("ir_plus_weights.json")
"""Written by `benchmarks/learn_ir_plus.py`."""
_BUILT_IN = json.loads(WEIGHTS.read_bytes())
_MOST_EXAMPLES = 10_000
"""Training questions that the weights learn from. All of them serve as precedents."""


class IRPlusSettings(Settings):
    penalty: float = Field(300, gt=0)
    """How strongly training is pulled toward the built-in weights."""


class IRPlus(Runner):
    """Ranks options by passages, sentences, word association and like training questions."""

    settings: IRPlusSettings
    precedents: "Precedents | None" = None

    @classmethod
    def needs(cls, settings: IRPlusSettings) -> Needs:
        return Needs(train="penalty" in settings.changed() or "optional", index=True)

    @classmethod
    def provenance(cls, settings: IRPlusSettings) -> Provenance:
        return Provenance(
            libraries=("pyserini", "numba", "numpy", "scipy"),
            models={"ir-plus weights": digest(_BUILT_IN)[:12]},
            caveats=("ir-plus starts from weights learnt on ARC's training splits.",),
        )

    @cached_property
    def linker(self) -> "Linker":
        from qa_bench.systems.ir_plus_features import Linker

        return Linker(self.context.index, self.context.cache)

    @cached_property
    def weights(self) -> dict[str, float]:
        """By feature, in the features' order. `fit` replaces them."""
        log.info("With no training exam, ir-plus uses its built-in weights alone.")
        return dict(_BUILT_IN["without_training"])

    def fit(self, train: Exam) -> None:
        links, precedents, right = self.examples(train)
        features = list(map(self._features, links, precedents))
        weights = fit_ranker(
            features, right, self.settings.penalty, _vector(_BUILT_IN["with_training"])
        )
        self.weights = dict(zip(_BUILT_IN["with_training"], weights.tolist(), strict=True))

    def examples(
        self, train: Exam
    ) -> tuple[list["Links"], Sequence[NDArray[np.floating]], list[NDArray[np.bool_]]]:
        """Remember the exam, and give its questions' links, other precedents and right options."""
        from qa_bench.systems.ir_plus_features import Precedents

        right = [right_mask(train, question) for question in train.questions]
        analysed = self.linker.read(train.questions)
        self.precedents = Precedents(analysed, right, self.linker.weights)
        chosen = {question.id for question in train.sample(_MOST_EXAMPLES).questions}
        places = [place for place, question in enumerate(train.questions) if question.id in chosen]
        return (
            self.linker.link([train.questions[place] for place in places]),
            self.precedents.features([analysed[place] for place in places], places),
            [right[place] for place in places],
        )

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        links = self.linker.link(questions)
        if self.precedents:
            precedents = self.precedents.features([each.asked for each in links])
        else:
            precedents = [np.zeros((len(question.options), 0)) for question in questions]
        weights = _vector(self.weights)
        families = np.array([name.split()[0] for name in self.weights])
        by_family = {
            name: weights * (families == name) for name in dict.fromkeys(families.tolist())
        }
        answers = []
        for each, features in zip(links, map(self._features, links, precedents), strict=True):
            hits = self.linker.hits(each)
            evidence: Evidence = {
                "passages": passage_evidence(each.asked.question, hits),
                "parts": {
                    family: rank_scores(features, part).round(3).tolist()
                    for family, part in by_family.items()
                },
            }
            if each.asked.negated:
                evidence["note"] = "The stem is negated, so the corpus's support counts against."
            counts = {"options with no passage": sum(not found for found in hits)}
            answers.append(Scored(rank_scores(features, weights), evidence, counts))
        return answers

    @cached_property
    def _spreads(self) -> Matrix:
        return _vector(_BUILT_IN["spreads"])

    def _features(self, links: "Links", precedents: NDArray[np.floating]) -> Matrix:
        return np.hstack([links.features(self._spreads), precedents], dtype=np.float64)


def _vector(by_name: Mapping[str, float]) -> Matrix:
    return np.array(list(by_name.values()))
