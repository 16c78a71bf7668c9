"""Causal models. A prompt passes through the network once, however many answers follow it.

The prompt and all its answers are packed into one sequence. Each answer takes up the positions
straight after the prompt, and an attention mask hides the other answers from it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from inspect import signature
from itertools import accumulate, islice
from typing import Any

import torch

from qa_bench.models.int8 import quantise
from qa_bench.models.local import Encoded, LocalModel, Tokens
from qa_bench.models.pretrained import Model
from qa_bench.models.prompts import Prompt
from qa_bench.models.settings import LocalSettings
from qa_bench.progress import log

_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
_PROBE = Prompt("Question: What melts in spring?\nAnswer:", ("the old grey rocks", "ice and snow"))


class CausalModel(LocalModel):
    auto_class = "AutoModelForCausalLM"

    def __init__(self, model: Model, settings: LocalSettings) -> None:
        super().__init__(model, settings)
        self.packs_answers = self._honours_mask()
        if not self.packs_answers:
            log.info("%s cannot share a prompt among options, so it reads it for each.", model.name)
        if self.int8:
            head = self.network.get_output_embeddings()
            quantise(self.network, lambda _, module: module is not head)

    def encode(self, prompt: Prompt) -> Encoded:
        """Answers are tokenised in place, as lm-evaluation-harness does it."""
        text = self.text(prompt)
        if self.settings.chat:  # the template has its own start mark, and ends where a reply begins
            opening: Tokens = ()
            texts = [text.rstrip(), *(text + self.unmarked(answer) for answer in prompt.answers)]
        else:
            opening, texts = self._opening, [text, *(f"{text} {a}" for a in prompt.answers)]
        start, *wholes = self.tokens(texts)
        # An answer of no tokens would be certain, so it stands as the end mark.
        nothing = (self.tokenizer.eos_token_id,)
        return Encoded(opening + start, tuple(w[len(start) :] or nothing for w in wholes))

    def before_reply(self, prompt: Prompt) -> Tokens:
        (tokens,) = self.tokens([self.text(prompt)])
        return tokens if self.settings.chat else self._opening + tokens

    def score(self, prompts: Sequence[Encoded]) -> list[list[float]]:
        packs = [pack for encoded in prompts for pack in self._packs(encoded)]
        scores: dict[int, list[float]] = {}
        for batch in self._pack_batches(packs):
            scores |= zip(batch, self._score_batch([packs[n] for n in batch]), strict=True)
        flat = (score for n in range(len(packs)) for score in scores[n])
        return [list(islice(flat, len(encoded.answers))) for encoded in prompts]

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _honours_mask(self) -> bool:
        """Whether the network honours a mask and positions of ours. ALiBi and Mamba do not."""
        if "position_ids" not in signature(self.network.forward).parameters:
            return False
        probe = self.encode(_PROBE)
        apart = self._score_batch([Encoded(probe.prompt, (answer,)) for answer in probe.answers])
        try:
            (packed,) = self._score_batch([probe])
        except (ValueError, RuntimeError, TypeError, IndexError):
            return False
        rounding = max(1e-5, 2 * torch.finfo(self.network.dtype).eps)
        return all(abs(a - b) <= rounding * abs(b) for a, (b,) in zip(packed, apart, strict=True))

    @cached_property
    def _opening(self) -> tuple[int, ...]:
        """The start mark, for a model whose tokenizer adds one."""
        first = self.tokens(["a"], marks=True)[0][:1]
        return first if first == (self.tokenizer.bos_token_id,) else ()

    @cached_property
    def _widest(self) -> int:
        """Our mask replaces the model's own, so a pack must fit in its window of attention."""
        windows = [getattr(self.config, name, None) for name in _WINDOWS]
        return min([self.limit, *(window for window in windows if window)])

    def _packs(self, encoded: Encoded) -> list[Encoded]:
        if not _branches(encoded) or (_length(encoded) <= self._widest and self.packs_answers):
            return [encoded]
        return [Encoded(encoded.prompt, (answer,)) for answer in encoded.answers]

    def _pack_batches(self, packs: Sequence[Encoded]) -> Iterator[list[int]]:
        """Packs that need our mask never share a batch with those that need the model's own."""
        if self.int8:
            yield from ([n] for n in range(len(packs)))
            return
        for masked in (True, False):
            places = [n for n, pack in enumerate(packs) if _branches(pack) is masked]
            for batch in self.batches([_length(packs[n]) for n in places]):
                yield [places[n] for n in batch]

    def _score_batch(self, packs: Sequence[Encoded]) -> list[list[float]]:
        ids = [[*p.prompt, *(token for a in p.answers for token in a[:-1])] for p in packs]
        inputs = {"input_ids": self.padded(ids), "use_cache": False}
        if any(map(_branches, packs)):
            inputs |= self._mask_and_positions(packs)
        targets: list[Any]
        rows, columns, targets = [], [], []
        for row, pack in enumerate(packs):
            starts = accumulate((len(a) - 1 for a in pack.answers), initial=len(pack.prompt))
            for start, answer in zip(starts, pack.answers, strict=False):
                rows += [row] * len(answer)
                columns += [len(pack.prompt) - 1, *range(start, start + len(answer) - 1)]
                targets += answer
        # The output layer is the widest of all, so only the places that predict an answer reach it.
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][rows, columns][None]):
            logits = self.network(**inputs).logits[0].float()
        chances = iter(torch.log_softmax(logits, -1)[range(len(targets)), targets].tolist())
        return [[sum(islice(chances, len(answer))) for answer in pack.answers] for pack in packs]

    def _mask_and_positions(self, packs: Sequence[Encoded]) -> dict[str, Any]:
        owners, positions = [], []
        for pack in packs:
            size = len(pack.prompt)
            tails = [(n, step) for n, a in enumerate(pack.answers, 1) for step in range(len(a) - 1)]
            owners.append([*[0] * size, *(n for n, _ in tails)])
            positions.append([*range(size), *(size + step for _, step in tails)])
        owner = self.padded(owners)  # (packs, tokens): 0 for the prompt, n for the nth answer
        seen = ((owner[:, None, :] == 0) | (owner[:, None, :] == owner[:, :, None])).tril()
        dtype = self.network.dtype
        mask = torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, torch.finfo(dtype).min)
        return {"attention_mask": mask[:, None], "position_ids": self.padded(positions)}


def _length(pack: Encoded) -> int:
    """An answer's last token is predicted but never read."""
    return len(pack.prompt) + sum(len(answer) - 1 for answer in pack.answers)


def _branches(pack: Encoded) -> bool:
    """Whether it has answers to hide from one another. Answers of one token need no mask."""
    return sum(len(answer) > 1 for answer in pack.answers) > 1
