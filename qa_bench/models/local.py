"""A Hugging Face model on this machine: its answers' log-probabilities, or its replies."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from inspect import signature
from itertools import accumulate, islice
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
import transformers
from jinja2 import TemplateError
from transformers.modeling_outputs import BaseModelOutput

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest
from qa_bench.models.language_model import (
    CUT_OFF,
    Decoding,
    LanguageModel,
    ModelSettings,
    Prompt,
    Reply,
)
from qa_bench.models.pretrained import Model, best_device, find_model, has_head, loading, speed_up
from qa_bench.parts.declaration import Context
from qa_bench.progress import log

Tokens = tuple[int, ...]
_T = TypeVar("_T")

_LONGEST = 2048
"""The limit for a model that states none, such as T5: FLAN-T5 was tuned on this many tokens."""
_REPLY_TOKENS = 1024
_LIKELIEST = 40
"""A token is sampled from among so many."""
_TOGETHER, _SORTED = 32, 64
"""The most replies that are written at once, and among how many prompts like lengths are sought."""
_NEXT_QUESTION = "\nQuestion:"
"""With no chat template, a model goes on to make up another question."""
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
_PROJECTIONS = ("EncDecAttention.k", "EncDecAttention.v")
_PROBE = Prompt("Question: What melts in spring?\nAnswer:", ("the old grey rocks", "ice and snow"))


def load_model(settings: ModelSettings, context: Context, decoding: Decoding) -> "LocalModel":
    model = find_model(settings.model)
    with loading(model):
        config = transformers.AutoConfig.from_pretrained(model.name, revision=model.commit)
        if any(name.endswith("ForMaskedLM") for name in config.architectures or ()):
            raise QABenchError(
                f"{model.name} fills in masks. Name a causal or sequence-to-sequence model."
            )
        if has_head(model, "QuestionAnswering"):
            raise QABenchError(f"{model.name} marks answers in a text. Use --system extractive.")
        kind = Seq2SeqModel if config.is_encoder_decoder else CausalModel
        return kind(model, settings, context, decoding)


class Encoded(NamedTuple):
    prompt: Tokens
    answers: tuple[Tokens, ...]


class Likelihoods(NamedTuple):
    """For each answer of one prompt, its log-probability and its length in tokens."""

    log_probabilities: list[float]
    tokens: list[int]
    cut: bool
    """Whether the prompt or an answer was too long for the model."""


class LocalModel(LanguageModel):
    """Tokenises, and writes replies. A subclass scores answers with its kind of network."""

    auto_class: ClassVar[str]

    def __init__(
        self, model: Model, settings: ModelSettings, context: Context, decoding: Decoding
    ) -> None:
        super().__init__(settings, context, decoding)
        self._model, self.name = model, model.name
        self.int8, self.writes = settings.precision == "int8", decoding.expected > 0
        self.device = "cpu" if self.int8 else best_device()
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
        self._room_to_reply = settings.reply_tokens or min(_REPLY_TOKENS, 4 * decoding.expected + 8)
        # A causal model's reply shares its limit with the prompt, and is sure of half at most.
        self._shares = not network.config.is_encoder_decoder
        self._room_to_read = self.limit - self._shares * min(self._room_to_reply, self.limit // 2)
        # A CPU is quickest while a batch's states stay in its caches.
        self._batch_tokens = 1024 if self.network.device.type == "cpu" else 8192
        roundable = self._prepare()
        speed_up(self.network, roundable if self.int8 else ())

    def decoding_as(self, decoding: Decoding) -> "LocalModel":
        other = copy(self)  # with the same weights
        other.decoding = decoding
        return other

    def fits(self, prompt: Prompt) -> bool:
        if self.writes:
            return len(self.before_reply(prompt)) <= self._room_to_read
        encoded = self.encode(prompt)
        return len(self._fit(encoded).prompt) == len(encoded.prompt)

    def generate(self, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        """The same prompt always gets the same reply, so any command's will serve."""
        settings, temperature = self.settings, self.decoding.temperature
        shape = [self._room_to_reply, settings.precision, settings.chat, temperature]
        source = [self._model.contents, transformers.__version__, *shape]
        table = self.context.cache.table("local-replies", source)
        for start in range(0, len(prompts), _SORTED):
            some = prompts[start : start + _SORTED]
            keys = {p: digest([self.text(p), temperature and self._seed(p)]) for p in some}
            kept = {} if self.context.force else table.get(keys.values())
            for batch in self._reply_batches([p for p in some if keys[p] not in kept]):
                written = zip(batch, self._write(batch), strict=True)
                made = {keys[prompt]: json.dumps(record).encode() for prompt, record in written}
                table.put(made)
                kept |= made
            for record in (json.loads(kept[keys[prompt]]) for prompt in some):
                cut = record["evidence"]["finish_reason"] == "length"
                yield Reply(**record, fault=CUT_OFF if cut else None)

    def likelihoods(self, prompts: Sequence[Prompt]) -> list[Likelihoods]:
        whole = [self.encode(prompt) for prompt in prompts]
        fitted = [self._fit(encoded) for encoded in whole]
        # Equal answers are scored once, so that they tie exactly.
        packs = [self._packs(Encoded(e.prompt, tuple(dict.fromkeys(e.answers)))) for e in fitted]
        scores: dict[Encoded, list[float]] = {}
        with torch.inference_mode():
            for batch in self._pack_batches([pack for own in packs for pack in own]):
                scores |= zip(batch, self._score_batch(batch), strict=True)
        found = []
        for uncut, encoded, own in zip(whole, fitted, packs, strict=True):
            by_answer = {a: s for p in own for a, s in zip(p.answers, scores[p], strict=True)}
            row = [by_answer[answer] for answer in encoded.answers]
            found.append(Likelihoods(row, list(map(len, encoded.answers)), encoded != uncut))
        return found

    def _prepare(self) -> Iterable[Any]:
        """Learn what the network can do, and return the layers that may be rounded to 8 bits."""
        raise NotImplementedError

    def encode(self, prompt: Prompt) -> Encoded:
        raise NotImplementedError

    def before_reply(self, prompt: Prompt) -> Tokens:
        return self.encode(prompt).prompt

    def _packs(self, encoded: Encoded) -> list[Encoded]:
        """The prompt with each set of its answers that can be scored in one pass."""
        return [encoded]

    def _pack_batches(self, packs: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        raise NotImplementedError

    def _score_batch(self, packs: Sequence[Encoded]) -> list[list[float]]:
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
                enable_thinking=self.writes,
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
        if not texts:
            return []
        plain = not self.settings.chat
        encoded = self.tokenizer(
            list(texts), add_special_tokens=marks and plain, split_special_tokens=plain
        )
        return [tuple(row) for row in encoded["input_ids"]]

    def padded(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> Any:
        gaps = [[0] * (max(map(len, rows)) - len(row)) for row in rows]
        whole = [[*g, *row] if left else [*row, *g] for g, row in zip(gaps, rows, strict=True)]
        return torch.tensor(whole, device=self.device)

    @cached_property
    def _marks(self) -> list[str]:
        return [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]

    def _reply_batches(self, prompts: Sequence[Prompt]) -> Iterator[list[Prompt]]:
        """A prompt goes alone if a batch could change its reply: by rounding, or by its room."""
        lengths = {prompt: len(self.before_reply(prompt)) for prompt in prompts}
        coarse, room = self.settings.precision != "float32", self._shares * self._room_to_reply
        alone = [prompt for prompt in prompts if coarse or lengths[prompt] + room > self.limit]
        yield from ([prompt] for prompt in alone)
        rest, tokens = (p for p in prompts if p not in alone), 4 * self._batch_tokens
        yield from _batches(rest, lambda prompt: max(lengths[prompt], tokens // _TOGETHER), tokens)

    def _write(self, prompts: Sequence[Prompt]) -> Iterator[dict[str, Any]]:
        wholes = [self.before_reply(prompt) for prompt in prompts]
        rows = [whole[-self._room_to_read :] for whole in wholes]
        ids = self.padded(rows, left=self._shares)
        start = ids.shape[1] if self._shares else 1  # after the prompt, or the decoder's start mark
        draws = [np.random.default_rng(self._seed(prompt)) for prompt in prompts]
        ends = np.ravel(self.network.generation_config.eos_token_id).tolist()
        lengths: dict[int, int] = {}

        def sampled(_: Any, logits: Any) -> Any:
            """The best under Gumbel noise is a sample, and each prompt can have its own noise."""
            noise = torch.from_numpy(np.stack([draw.gumbel(size=_LIKELIEST) for draw in draws]))
            best, tokens = logits.topk(_LIKELIEST)
            noisy = best + self.decoding.temperature * noise.to(logits)
            return torch.full_like(logits, -torch.inf).scatter(1, tokens, noisy)

        def ended(tokens: Any, *_: Any, **__: Any) -> Any:
            for row, new in enumerate(tokens[:, start:].tolist()):
                last = "" if self.settings.chat else self.tokenizer.decode(new[-16:])
                if new[-1] in ends or _NEXT_QUESTION in last:
                    lengths.setdefault(row, len(new))
            return torch.tensor([row in lengths for row in range(len(rows))], device=self.device)

        written = self.network.generate(
            ids,
            attention_mask=self.padded([[1] * len(row) for row in rows], left=self._shares),
            max_new_tokens=min(self._room_to_reply, self.limit - start),
            do_sample=False,
            num_beams=1,
            logits_processor=[sampled] if self.decoding.temperature else [],
            stopping_criteria=[ended],
        )[:, start:].tolist()
        for row, prompt in enumerate(prompts):
            new, read = written[row][: lengths.get(row)], len(rows[row])
            text = self.tokenizer.decode(new, skip_special_tokens=True)
            yield {
                "text": text if self.settings.chat else text.partition(_NEXT_QUESTION)[0],
                "evidence": {
                    "prompt": self.text(prompt),
                    "finish_reason": "stop" if row in lengths else "length",
                    "usage": {"prompt_tokens": read, "completion_tokens": len(new)},
                },
                "counts": {
                    "input tokens": read,
                    "output tokens": len(new),
                    "prompts cut": int(read < len(wholes[row])),
                },
            }

    def _fit(self, encoded: Encoded) -> Encoded:
        """An answer keeps its start, up to half of the limit; the prompt keeps its end."""
        answers = tuple(answer[: self.limit // 2] for answer in encoded.answers)
        return Encoded(encoded.prompt[max(map(len, answers)) - self.limit :], answers)


class Seq2SeqModel(LocalModel):
    """Such as FLAN-T5. A prompt passes through the encoder once."""

    auto_class = "AutoModelForSeq2SeqLM"

    def _prepare(self) -> Iterable[Any]:
        # The decoder stays in floats: it has little to do but project the encoder's output.
        layers = self.network.named_modules()
        projections = [layer for name, layer in layers if name.endswith(_PROJECTIONS)]
        return [*self.network.get_encoder().modules(), *projections]

    def encode(self, prompt: Prompt) -> Encoded:
        # An answer of no tokens would be certain, so it stands as the end mark.
        nothing = (self.tokenizer.eos_token_id,)
        answers = tuple(answer or nothing for answer in self.tokens(prompt.answers))
        return Encoded(self.tokens([self.text(prompt)], marks=True)[0], answers)

    def _pack_batches(self, packs: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        def length(pack: Encoded) -> int:
            return len(pack.prompt) + len(pack.answers) * (max(map(len, pack.answers)) - 1)

        return _batches(packs, length, self._batch_tokens)

    def _score_batch(self, packs: Sequence[Encoded]) -> list[list[float]]:
        mask = self.padded([[1] * len(encoded.prompt) for encoded in packs])
        encoder = self.network.get_encoder()
        if self.int8:
            alone = [encoder(self.padded([e.prompt])).last_hidden_state[0] for e in packs]
            states = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True)
        else:
            ids = self.padded([encoded.prompt for encoded in packs])
            states = encoder(ids, attention_mask=mask).last_hidden_state
        # Answers that differ only in their last token, as letters do, share a row of the decoder.
        leads = dict.fromkeys((n, a[:-1]) for n, e in enumerate(packs) for a in e.answers)
        rows = {lead: row for row, lead in enumerate(leads)}
        owners = [owner for owner, _ in leads]
        start = self.network.generation_config.decoder_start_token_id
        logits = self.network(
            encoder_outputs=BaseModelOutput(last_hidden_state=states[owners]),
            attention_mask=mask[owners],
            decoder_input_ids=self.padded([(start, *lead) for _, lead in leads]),
            use_cache=False,
        ).logits
        chances = torch.log_softmax(logits.float(), -1)  # (rows, steps, vocabulary)
        return [
            [chances[rows[n, a[:-1]], range(len(a)), list(a)].sum().item() for a in e.answers]
            for n, e in enumerate(packs)
        ]


class CausalModel(LocalModel):
    """A prompt and all its answers are packed into one sequence, so that it is read just once.

    Each answer takes up the positions straight after the prompt, and an attention mask hides the
    other answers from it.
    """

    auto_class = "AutoModelForCausalLM"

    def _prepare(self) -> Iterable[Any]:
        self.packs_answers = self._honours_mask()
        if not self.packs_answers:
            log.info("%s cannot share a prompt among options, so it reads it for each.", self.name)
        return set(self.network.modules()) - {self.network.get_output_embeddings()}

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

    def _pack_batches(self, packs: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        """Packs that need our mask never share a batch with those that need the model's own."""
        tokens = 0 if self.int8 else self._batch_tokens  # rounded layers take each pack alone
        for masked in (True, False):
            yield from _batches((p for p in packs if _branches(p) is masked), _length, tokens)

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


def _batches(items: Iterable[_T], length: Callable[[_T], int], tokens: int) -> Iterator[list[_T]]:
    """By like length, so that little of a batch's `tokens` is padding."""
    batch: list[_T] = []
    for item in sorted(items, key=length):
        if batch and (len(batch) + 1) * length(item) > tokens:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def _length(pack: Encoded) -> int:
    """An answer's last token is predicted but never read."""
    return len(pack.prompt) + sum(len(answer) - 1 for answer in pack.answers)


def _branches(pack: Encoded) -> bool:
    """Whether it has answers to hide from one another. Answers of one token need no mask."""
    return sum(len(answer) > 1 for answer in pack.answers) > 1
