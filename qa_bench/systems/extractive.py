"""The `extractive` system: a small model that marks the answer in the passages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
from pydantic import Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.models.pretrained import find_model, has_head, loading, model_provenance, speed_up
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart
from qa_bench.retrieval.search import Search
from qa_bench.run import NO_PASSAGE, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_LONGEST, _WINDOW, _STRIDE = 30, 384, 128
"""In tokens: an answer, what the model reads at once, and the overlap of those windows."""


class ExtractiveSettings(Settings):
    model: str = "distilbert/distilbert-base-cased-distilled-squad"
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
            spans = (self._span(question.stem[-500:], text) for text in filter(None, texts))
            text = max(spans, default=(0, ""))[1]
            counts = {NO_PASSAGE: not any(texts)}
            answers.append(Scored(None, {"passages": passages}, counts, text))
        return answers

    def _span(self, stem: str, text: str) -> tuple[float, str]:
        """The best answer in one text, and its logit."""
        import torch

        tokenizer, network = self._loaded
        tokens = tokenizer(
            stem,
            text,
            truncation="only_second",
            max_length=_WINDOW,
            stride=_STRIDE,
            padding=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            read = network(**{name: tokens[name] for name in tokenizer.model_input_names})
        # (windows, starts, ends)
        scores = read.start_logits[:, :, None] + read.end_logits[:, None, :]
        inside = torch.tensor([[n == 1 for n in own.sequence_ids] for own in tokens.encodings])
        possible = (inside[:, :, None] & inside[:, None, :]).triu().tril(_LONGEST)
        place = np.unravel_index(int(scores.masked_fill(~possible, -inf).argmax()), scores.shape)
        if self.settings.abstain and scores[:, 0, 0].min() > scores[place]:
            return -inf, ""
        offsets = tokens["offset_mapping"][place[0]]
        return float(scores[place]), text[offsets[place[1], 0] : offsets[place[2], 1]]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        if not has_head(model := find_model(self.settings.model), "QuestionAnswering"):
            raise QABenchError(f"{model.name} marks no answers in a text. Try --system reader.")
        with loading(model):
            kinds = AutoTokenizer, AutoModelForQuestionAnswering
            tokenizer, network = (
                k.from_pretrained(model.name, revision=model.commit) for k in kinds
            )
        speed_up(network)
        return tokenizer, network

    @cached_property
    def _search(self) -> Search:
        return Search(self.settings.retriever, self.context)
