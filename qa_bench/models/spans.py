"""A model for extractive question answering, which marks an answer in a text."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.models.pretrained import best_device, find_model, has_head, loading, speed_up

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
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        if not has_head(model := find_model(name), "QuestionAnswering"):
            raise QABenchError(f"{model.name} marks no answers in a text. Try --system reader.")
        with loading(model):
            kinds = AutoTokenizer, AutoModelForQuestionAnswering
            loaded: list[Any] = [
                k.from_pretrained(model.name, revision=model.commit) for k in kinds
            ]
        self._tokenizer, self._network = loaded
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
