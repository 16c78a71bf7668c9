"""The `extractive` system: a small model that marks the answer in the passages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np
from pydantic import Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.models.pretrained import (
    best_device,
    find_model,
    has_head,
    loading,
    model_provenance,
    speed_up,
)
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

SPAN_MODEL = "distilbert/distilbert-base-cased-distilled-squad"
_LONGEST, _WINDOW, _STRIDE = 30, 384, 128
"""In tokens: an answer, what the model reads at once, and the overlap of those windows."""


class Span(NamedTuple):
    logit: float
    text: str
    abstains: bool
    """Whether the model thinks it likelier that the text has no answer."""


class SpanModel:
    def __init__(self, name: str) -> None:
        from transformers import AutoModelForQuestionAnswering as Marker
        from transformers import AutoTokenizer

        if not has_head(model := find_model(name), "QuestionAnswering"):
            raise QABenchError(f"{model.name} marks no answers in a text. Try --system reader.")
        with loading(model):
            self._tokenizer = AutoTokenizer.from_pretrained(model.name, revision=model.commit)
            self._network = Marker.from_pretrained(model.name, revision=model.commit)
        speed_up(self._network.to(best_device()))

    def best(self, stem: str, text: str) -> Span:
        import torch

        tokens = self._tokenizer(
            stem[-250:],
            text,
            truncation="only_second",
            max_length=_WINDOW,
            stride=_STRIDE,
            padding=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        names, device = self._tokenizer.model_input_names, self._network.device
        with torch.inference_mode():
            read = self._network(**{key: tokens[key].to(device) for key in names})
        # (windows, starts, ends)
        scores = read.start_logits.cpu()[:, :, None] + read.end_logits.cpu()[:, None, :]
        inside = torch.tensor([[n == 1 for n in own.sequence_ids] for own in tokens.encodings])
        possible = (inside[:, :, None] & inside[:, None, :]).triu().tril(_LONGEST)
        place = np.unravel_index(int(scores.masked_fill(~possible, -inf).argmax()), scores.shape)
        offsets, logit = tokens["offset_mapping"][place[0]], float(scores[place])
        said = text[offsets[place[1], 0] : offsets[place[2], 1]]
        return Span(logit, said, bool(scores[:, 0, 0].min() > logit))


class ExtractiveSettings(Settings):
    model: str = SPAN_MODEL
    """A model for extractive question answering: a Hub name, `name@revision` or a folder."""
    retriever: RetrieverPart = default("lucene")
    """As for `reader`. With `none`, it reads just the question's own reading passage."""
    passages: int = Field(3, ge=1, le=100)
    """How many passages it reads."""
    abstain: bool = False
    """Give no answer where the model finds none, as one trained on SQuAD 2.0 can."""


class Extractive(Runner):
    """Answers with the likeliest span of the retrieved passages. It is quick, and needs no key."""

    settings: ExtractiveSettings
    batch_size = 50
    open_ended = True

    @classmethod
    def needs(cls, settings: ExtractiveSettings) -> Needs:
        return Needs(passages=settings.passages, context=True)

    @classmethod
    def provenance(cls, settings: ExtractiveSettings) -> Provenance:
        caveats = [f"{settings.model} was trained on SQuAD."] * ("squad" in settings.model.lower())
        return replace(model_provenance(settings.model), caveats=tuple(caveats))

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        answers = []
        found = self._search.best(questions, self.settings.passages)
        for question, passages in zip(questions, found, strict=True):
            texts = [question.context, *(passage["text"] for passage in passages)]
            spans = (self._model.best(question.stem, text) for text in texts if text.strip())
            given = (span for span in spans if not (span.abstains and self.settings.abstain))
            text = max(given, default=(0, ""))[1]
            counts = {NO_PASSAGE: not any(texts)}
            answers.append(Scored(None, {"passages": passages}, counts, text))
        return answers

    @cached_property
    def _model(self) -> SpanModel:
        return SpanModel(self.settings.model)

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)
