"""The `reader` system: a language model scores each option, closed-book or over passages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

from qa_bench.errors import require_extra
from qa_bench.exam import Question
from qa_bench.models.language.prompts import Prompt, write_prompt
from qa_bench.models.language.settings import EndpointSettings, LocalSettings
from qa_bench.models.pretrained import find_model, model_provenance
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.evidence import best_passages
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.search import Search
from qa_bench.run import PassageEvidence, Scored
from qa_bench.systems.runner import Runner

if TYPE_CHECKING:
    from qa_bench.models.language.endpoint import Endpoint
    from qa_bench.models.language.local import LocalModel

_TRAINED_ON_EXAMS = re.compile(r"flan|unifiedqa", re.IGNORECASE)


class ReaderSettings(EndpointSettings, LocalSettings):
    model: str = Field("google/flan-t5-large", min_length=1)
    """A Hub name, `name@revision` or a folder; with `endpoint`, the name that the server uses."""
    retriever: RetrieverPart = default("none")
    """A name from `qa-bench systems`, or your own as `path/to/file.py:Class`."""
    passages: int = Field(3, ge=1, le=100)
    """How many passages the model reads: the best of those found for any option."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        """A setting that would change nothing is a mistake, and must not label a run."""
        if self.endpoint and "model" not in self.model_fields_set:
            raise ValueError("Name the endpoint's model too, with --set model=NAME")
        if self.normalise != "none" and self.prompt != "text":
            raise ValueError("Letters are all alike, so `normalise` needs prompt=text")
        if self.closed_book and (given := self.retriever.changed()):
            raise ValueError(f"The setting {min(given)} needs a retriever")
        for name in self.changed():
            if need := self._unmet_need(name):
                raise ValueError(f"The setting {name} needs {need}")
        return self

    def _unmet_need(self, name: str) -> str | None:
        if name in LocalSettings.model_fields and self.endpoint:
            return "a local model, not an endpoint"
        if name in EndpointSettings.model_fields and not self.endpoint:
            return "an endpoint"
        if name == "passages" and self.closed_book:
            return "a retriever"
        return None

    @property
    def closed_book(self) -> bool:
        return self.retriever.name == "none"


class Reader(Runner):
    """A language model, local or behind an endpoint, closed-book or over retrieved passages."""

    settings: ReaderSettings
    batch_size = 100

    @classmethod
    def needs(cls, settings: ReaderSettings) -> Needs:
        return Needs()

    @classmethod
    def provenance(cls, settings: ReaderSettings) -> Provenance:
        if settings.endpoint:
            require_extra("neural", "reader", "openai")
            known = Provenance(opaque=True, repeatable=False)
        else:
            known = model_provenance(settings.model)
        caveat = _caveat(settings)
        return replace(known, saw_exams=caveat is not None, caveats=(caveat,) if caveat else ())

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        read = self._retrieve(questions)
        prompts = [
            write_prompt(question, [passage["text"] for passage in passages], self.settings.prompt)
            for question, passages in zip(questions, read, strict=True)
        ]
        answers = self._endpoint.score(prompts) if self.settings.endpoint else self._score(prompts)
        if self.settings.closed_book:
            return answers
        return [
            Scored(
                answer.scores,
                {"passages": passages, **answer.evidence},
                {"questions with no passage": int(not passages), **answer.counts},
            )
            for answer, passages in zip(answers, read, strict=True)
        ]

    def _score(self, prompts: Sequence[Prompt]) -> list[Scored]:
        answers = []
        for prompt, found in zip(prompts, self._model.likelihoods(prompts), strict=True):
            lengths = {
                "none": [1] * len(prompt.answers),
                "tokens": found.tokens,
                "characters": [max(1, len(answer)) for answer in prompt.answers],
            }
            scores = np.divide(found.log_probabilities, lengths[self.settings.normalise])
            parts = {"log-probability": np.round(found.log_probabilities, 4).tolist()}
            answers.append(Scored(scores, {"parts": parts}, {"prompts cut": int(found.cut)}))
        return answers

    def _retrieve(self, questions: Sequence[Question]) -> list[list[PassageEvidence]]:
        if self.settings.closed_book:
            return [[] for _ in questions]
        count = self.settings.passages
        found = self._retriever.search_options(questions, count)
        return [best_passages(q, hits, count) for q, hits in zip(questions, found, strict=True)]

    @cached_property
    def _retriever(self) -> Search:
        return Search(self.settings.retriever, self.context)

    @cached_property
    def _model(self) -> "LocalModel":
        from qa_bench.models.language.loading import load_model

        return load_model(find_model(self.settings.model), self.settings.precision)

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from qa_bench.models.language.endpoint import Endpoint

        return Endpoint(self.settings.model, self.settings)


def _caveat(settings: ReaderSettings) -> str | None:
    if _TRAINED_ON_EXAMS.search(settings.model):
        return f"{settings.model} was trained on the training splits of ARC and other public exams."
    if settings.endpoint:
        return f"What {settings.model} was trained on is unknown, and may include this exam."
    return None
