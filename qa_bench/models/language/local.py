"""A Hugging Face model on this machine: the log-probability of each answer after its prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import transformers

from qa_bench.errors import QABenchError
from qa_bench.models.language.prompts import Prompt
from qa_bench.models.pretrained import Model

Tokens = tuple[int, ...]

_LONGEST = 2048
"""The limit for a model that states none, such as T5: FLAN-T5 was tuned on this many tokens."""


@dataclass(frozen=True)
class Encoded:
    """A prompt and its distinct answers, as tokens."""

    prompt: Tokens
    answers: tuple[Tokens, ...]


@dataclass(frozen=True)
class Likelihoods:
    """For each answer of one prompt, its log-probability and its length in tokens."""

    log_probabilities: list[float]
    tokens: list[int]
    cut: bool
    """Whether the prompt or an answer was too long for the model."""


class LocalModel:
    """Tokenises and batches. A subclass runs its kind of network."""

    auto_class: ClassVar[str]

    def __init__(self, model: Model, precision: str) -> None:
        self.int8 = precision == "int8"
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = "cpu" if self.int8 or accelerator is None else accelerator
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            model.name, revision=model.commit
        )
        network, report = getattr(transformers, self.auto_class).from_pretrained(
            model.name,
            revision=model.commit,
            dtype="float32" if self.int8 else precision,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            # The loader would fill them with random numbers.
            raise QABenchError(f"{model.name} is no language model: it lacks {missing[0]}.")
        self.network: Any = network.to(self.device).eval()
        self.config: Any = network.config.get_text_config()
        self.limit: int = getattr(self.config, "max_position_embeddings", None) or _LONGEST
        self.batch_tokens = 1024 if self.device == "cpu" else 8192

    def likelihoods(self, prompts: Sequence[Prompt]) -> list[Likelihoods]:
        whole = [self.encode(prompt) for prompt in prompts]
        fitted = [self._fit(encoded) for encoded in whole]
        # Equal answers are scored once, so that they tie exactly.
        distinct = [Encoded(e.prompt, tuple(dict.fromkeys(e.answers))) for e in fitted]
        with torch.inference_mode():
            scores = self.score(distinct)
        return [
            Likelihoods(
                [row[scored.answers.index(answer)] for answer in encoded.answers],
                [len(answer) for answer in encoded.answers],
                encoded != uncut,
            )
            for uncut, encoded, scored, row in zip(whole, fitted, distinct, scores, strict=True)
        ]

    def encode(self, prompt: Prompt) -> Encoded:
        raise NotImplementedError

    def score(self, prompts: Sequence[Encoded]) -> list[list[float]]:
        raise NotImplementedError

    def tokens(self, texts: Sequence[str], *, marks: bool = False) -> list[Tokens]:
        """`marks` adds the model's own start and end marks. A "</s>" in a text stays text."""
        encoded = self.tokenizer(list(texts), add_special_tokens=marks, split_special_tokens=True)
        return [tuple(row) for row in encoded["input_ids"]]

    def batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Places in `lengths`, grouped by like length, so that little is spent on padding."""
        batch: list[int] = []
        for place in sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and (len(batch) + 1) * lengths[place] > self.batch_tokens:
                yield batch
                batch = []
            batch.append(place)
        if batch:
            yield batch

    def padded(self, rows: Sequence[Sequence[int]], fill: int = 0) -> Any:
        width = max(map(len, rows))
        return torch.tensor([[*r, *[fill] * (width - len(r))] for r in rows], device=self.device)

    def _fit(self, encoded: Encoded) -> Encoded:
        """An answer keeps its start, up to half of the limit; the prompt keeps its end."""
        answers = tuple(answer[: self.limit // 2] for answer in encoded.answers)
        return Encoded(encoded.prompt[max(map(len, answers)) - self.limit :], answers)
