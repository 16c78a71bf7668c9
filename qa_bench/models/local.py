"""A Hugging Face model on this machine: its answers' log-probabilities, or its reply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
import transformers
from jinja2 import TemplateError

from qa_bench.errors import QABenchError
from qa_bench.models.model import LanguageModel
from qa_bench.models.pretrained import Model
from qa_bench.models.prompts import Prompt
from qa_bench.models.replies import CUT_OFF, Reply
from qa_bench.models.settings import LOCAL_REPLY_TOKENS, LocalSettings
from qa_bench.run import Scored

Tokens = tuple[int, ...]

_LONGEST = 2048
"""The limit for a model that states none, such as T5: FLAN-T5 was tuned on this many tokens."""
_NEXT_QUESTION = "\nQuestion:"
"""With no chat template, a model goes on to make up another question."""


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


class LocalModel(LanguageModel):
    """Tokenises and batches. A subclass runs its kind of network."""

    auto_class: ClassVar[str]

    def __init__(self, model: Model, settings: LocalSettings) -> None:
        self.name, self.settings = model.name, settings
        self.int8 = settings.precision == "int8"
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = "cpu" if self.int8 or accelerator is None else accelerator
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            model.name, revision=model.commit
        )
        if settings.chat and not self.tokenizer.chat_template:
            raise QABenchError(f"{model.name} has no chat template. Leave out chat=true.")
        network, report = getattr(transformers, self.auto_class).from_pretrained(
            model.name,
            revision=model.commit,
            dtype="float32" if self.int8 else settings.precision,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            # The loader would fill them with random numbers.
            raise QABenchError(f"{model.name} is no language model: it lacks {missing[0]}.")
        self.network: Any = network.to(self.device).eval()
        self.config: Any = network.config.get_text_config()
        self.limit: int = getattr(self.config, "max_position_embeddings", None) or _LONGEST
        self.batch_tokens = 1024 if self.device == "cpu" else 8192

    def fits(self, prompt: Prompt) -> bool:
        if self.settings.prompt == "reason":
            return len(self.before_reply(prompt)) <= self._room_to_read
        encoded = self.encode(prompt)
        return len(self._fit(encoded).prompt) == len(encoded.prompt)

    def answer(self, prompts: Sequence[Prompt], sets: bool = False) -> list[Scored]:
        if self.settings.prompt == "reason":
            return super().answer(prompts, sets)
        answers = []
        for prompt, found in zip(prompts, self.likelihoods(prompts), strict=True):
            lengths = {
                "none": [1] * len(prompt.answers),
                "tokens": found.tokens,
                "characters": [max(1, len(answer)) for answer in prompt.answers],
            }
            scores = np.divide(found.log_probabilities, lengths[self.settings.normalise])
            parts = {"log-probability": np.round(found.log_probabilities, 4).tolist()}
            evidence = {"prompt": self.text(prompt), "parts": parts}
            answers.append(Scored(scores, evidence, {"prompts cut": int(found.cut)}))
        return answers

    def generate(self, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        """Greedily and one at a time, so that no reply depends on its batch."""
        return map(self._reply, prompts)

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

    def before_reply(self, prompt: Prompt) -> Tokens:
        return self.encode(prompt).prompt

    def score(self, prompts: Sequence[Encoded]) -> list[list[float]]:
        raise NotImplementedError

    def text(self, prompt: Prompt) -> str:
        if not self.settings.chat:
            return prompt.plain()
        turns = [{**turn, "content": self.unmarked(turn["content"])} for turn in prompt.messages()]
        try:
            # A model that opens with its thoughts would give no letter as its first token.
            text: str = self.tokenizer.apply_chat_template(
                turns,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=self.settings.prompt == "reason",
            )
        except TemplateError as error:
            raise QABenchError(f"The chat template of {self.name} says: {error}") from None
        return text

    def unmarked(self, text: str) -> str:
        """A chat template's marks must stay marks, so those in an exam's text are broken up."""
        for mark in self._marks:
            text = text.replace(mark, f"{mark[0]}\u200b{mark[1:]}")
        return text

    def tokens(self, texts: Sequence[str], *, marks: bool = False) -> list[Tokens]:
        """`marks` adds the model's own start and end marks. A "</s>" in a text stays text."""
        plain = not self.settings.chat
        encoded = self.tokenizer(
            list(texts), add_special_tokens=marks and plain, split_special_tokens=plain
        )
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

    def padded(self, rows: Sequence[Sequence[int]]) -> Any:
        width = max(map(len, rows))
        return torch.tensor([[*r, *[0] * (width - len(r))] for r in rows], device=self.device)

    @cached_property
    def _marks(self) -> list[str]:
        return [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]

    @property
    def _room_to_reply(self) -> int:
        return self.settings.reply_tokens or LOCAL_REPLY_TOKENS

    @property
    def _room_to_read(self) -> int:
        """A causal model's reply shares its limit with the prompt, and is sure of half at most."""
        shared = not self.config.is_encoder_decoder
        return self.limit - shared * min(self._room_to_reply, self.limit // 2)

    def _reply(self, prompt: Prompt) -> Reply:
        whole = self.before_reply(prompt)
        ids = self.padded([whole[-self._room_to_read :]])
        # The output starts with the prompt, or with the decoder's start mark.
        read, start = ids.shape[1], 1 if self.config.is_encoder_decoder else ids.shape[1]

        def runs_on(tokens: Any, *_: Any, **__: Any) -> bool:
            last = self.tokenizer.decode(tokens[0, start:][-16:])
            return not self.settings.chat and _NEXT_QUESTION in last

        new = self.network.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=min(self._room_to_reply, self.limit - start),
            do_sample=False,
            num_beams=1,
            stopping_criteria=[runs_on],
        )[0, start:].tolist()
        text, ran_on = self.tokenizer.decode(new, skip_special_tokens=True), ""
        if not self.settings.chat:
            text, ran_on, _ = text.partition(_NEXT_QUESTION)
        ended = ran_on or new[-1] in np.ravel(self.network.generation_config.eos_token_id)
        evidence = {
            "prompt": self.text(prompt),
            "finish_reason": "stop" if ended else "length",
            "usage": {"prompt_tokens": read, "completion_tokens": len(new)},
        }
        counts = {"input tokens": read, "output tokens": len(new), "prompts cut": read < len(whole)}
        return Reply(text, None if ended else CUT_OFF, (), evidence, counts)

    def _fit(self, encoded: Encoded) -> Encoded:
        """An answer keeps its start, up to half of the limit; the prompt keeps its end."""
        answers = tuple(answer[: self.limit // 2] for answer in encoded.answers)
        return Encoded(encoded.prompt[max(map(len, answers)) - self.limit :], answers)
