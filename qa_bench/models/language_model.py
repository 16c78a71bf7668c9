"""From prompts to texts, wherever the model runs. Reading its settings loads nothing."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import Field, NonNegativeFloat, ValidationInfo, field_validator, model_validator

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest
from qa_bench.models.http import Address, Fields, HttpSettings
from qa_bench.models.pretrained import Precision, model_provenance
from qa_bench.parts.declaration import Context, Provenance
from qa_bench.progress import progress
from qa_bench.settings import Settings

LIMITS = ("max_tokens", "max_completion_tokens")
COLON = r'\W*:(?:[\s*_`"]|[-•] )*'
"""What follows a label such as "Answer", with its markup. The sign of "-5" is no part of it."""
_SERVED = ("key_variable", "request", "price", "budget", *HttpSettings.model_fields)
_LOCAL = ("chat", "precision")
_TRIAL = 8
"""A command stops if its first replies are of no use. Fewer than three show nothing."""

_THOUGHT = re.compile(
    r"<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|<\|channel\|?>(?:analysis|thought)"
    r"|\A\s*(?:assistant)?analysis(?=[^\s:,.a-z])"
)
_THOUGHT_END = re.compile(
    r"</(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|<channel\|>"
    # gpt-oss's channels, whose marks some servers strip and whose names they leave.
    r"|<\|channel\|>final(?:<\|message\|>)?|assistant\s?final|\Afinal(?=[^\s:,.a-z])"
)
_T = TypeVar("_T")


class ModelSettings(HttpSettings):
    model: str = Field("google/flan-t5-large", min_length=1)
    """A Hub name, `name@revision` or a folder; with `endpoint`, the name that the server uses."""
    reply_tokens: int | None = Field(None, ge=1)
    """The longest reply, thoughts included. By default 8,192, or 1,024 for a local model."""
    chat: bool = False
    """Apply a local model's chat template."""
    precision: Precision = "float32"
    """A local model's arithmetic. `bfloat16` suits a GPU; `int8` is quicker on an x86 CPU."""
    key_variable: str = "OPENAI_API_KEY"
    """The name of the environment variable that holds the endpoint's key."""
    endpoint: Address = ""
    """The address of an OpenAI-compatible API, such as `http://127.0.0.1:8080/v1`."""
    request: Fields = Field(default={})
    """More fields for each request, as JSON, such as `{"reasoning_effort": "low"}`."""
    price: Annotated[tuple[NonNegativeFloat, NonNegativeFloat] | None, Settings.NEUTRAL] = None
    """`IN,OUT`: what a million input tokens and a million output tokens cost."""
    budget: Annotated[float | None, Settings.NEUTRAL] = Field(None, gt=0)
    """Stop once a command has spent this much on the model, at `price`."""

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.price and (self.price[0] * input_tokens + self.price[1] * output_tokens) / 1e6

    def provenance(self) -> Provenance:
        if self.endpoint:
            return Provenance(opaque=True, repeatable=False)
        return model_provenance(self.model)

    @field_validator("key_variable")
    @classmethod
    def _no_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise QABenchError("key_variable is a variable's name, in capitals, and not the key.")
        return name

    @field_validator("endpoint", "request", mode="before")
    @classmethod
    def _name_the_key(cls, given: Any, info: ValidationInfo) -> Any:
        """The endpoint's key is known for a secret, whatever it looks like."""
        name = info.data.get("key_variable", "")
        if isinstance(given, dict):
            return {k: cls._name_the_key(v, info) for k, v in given.items()}
        if isinstance(given, str) and len(key := os.environ.get(name, "").strip()) >= 8:
            return given.replace(key, f"${{{name}}}")
        return given

    @field_validator("endpoint")
    @classmethod
    def _base(cls, address: str) -> str:
        return re.sub(r"(?:/chat/completions)?/*(?=\?|$)", "", address, count=1)

    @model_validator(mode="after")
    def _fit_the_model(self) -> Self:
        """A setting that would change nothing is a mistake, and must not label a run."""
        if self.endpoint and "model" not in self.model_fields_set:
            raise ValueError("Name the endpoint's model too, with --set model=NAME")
        if idle := self.changed().keys() & (_LOCAL if self.endpoint else _SERVED):
            need = "a local model, not an endpoint" if self.endpoint else "an endpoint"
            raise ValueError(f"The setting {min(idle)} needs {need}")
        if self.budget and not any(self.price or ()):
            raise ValueError("The setting budget needs a price, as in price=0.15,0.6")
        ours = {"model", "messages", "stream", "n", *(LIMITS if self.reply_tokens else ())}
        if clash := self.request.keys() & ours:
            raise ValueError(f"`request` cannot set {min(clash)} here")
        return self


class Prompt(NamedTuple):
    text: str
    answers: tuple[str, ...] = ()
    """The continuation that stands for each option, if there are any."""
    options: tuple[str, ...] = ()
    examples: tuple[tuple[str, str], ...] = ()
    """The turns that come before: each a text and its answer."""
    system: str = ""
    draw: int = 0
    """Which sample of its replies is wanted, at a temperature above 0."""

    def plain(self) -> str:
        """As one text, laid out as lm-evaluation-harness does it."""
        shown = [f"{text} {answer}" for text, answer in self.examples]
        return "\n\n".join([*filter(None, [self.system]), *shown, self.text])

    def messages(self) -> list[dict[str, str]]:
        turns = [("system", self.system)] if self.system else []
        for text, answer in self.examples:
            turns += [("user", text), ("assistant", answer)]
        return [{"role": role, "content": text} for role, text in [*turns, ("user", self.text)]]

    def estimated_tokens(self) -> int:
        """About four bytes make a token, and four tokens frame a message."""
        texts = (message["content"].encode(errors="replace") for message in self.messages())
        return sum(len(text) // 4 + 4 for text in texts)


class Decoding(NamedTuple):
    """How a model is to write."""

    expected: int = 300
    """The tokens of a usual reply, for estimates. 0 for a model that only scores answers."""
    temperature: float = 0
    """Above 0, a reply follows from the context's seed, its prompt and the prompt's `draw`."""
    logprobs: bool = False
    """Whether an endpoint is asked for each token's alternatives."""


class Fault(NamedTuple):
    """Why a reply is of no use, what that is counted as, and what the user can do."""

    why: str
    counted_as: str
    fix: str


_REWORD = "Try another model or, for reader, your own wording with --set template=FILE."
_LONGER = "Raise the limit with --set reply_tokens=N, or have the model think less."
_SHORTER = "Lower `passages`, `shots` or `reply_tokens`, or give the model more room."
CUT_OFF = Fault("the reply was cut off", "cut-off replies", _LONGER)
UNREADABLE = Fault("the reply gives no one answer", "unparseable replies", _REWORD)
REFUSED = Fault("the question was refused", "refused questions", _REWORD)
TOO_LONG = Fault("the prompt is too long", "refused questions", _SHORTER)
MALFORMED = Fault(
    "the response is no chat completion",
    "malformed responses",
    "Check the address, which usually ends in /v1.",
)


class Step(NamedTuple):
    token: str
    alternatives: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Reply:
    text: str
    fault: Fault | None = None
    """Why it is no answer, whatever it says."""
    steps: Sequence[Step] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)


def after_thoughts(text: str) -> str:
    """The end of a reply, after any thinking aloud. Nothing, if that never ends."""
    rest = _THOUGHT_END.split(text)[-1]
    return "" if _THOUGHT.search(rest) else rest


class Estimate(NamedTuple):
    first: Prompt
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    guessed_passages: bool = False


def estimate(
    settings: ModelSettings, decoding: Decoding, prompts: Sequence[Prompt], times: Sequence[int]
) -> Estimate:
    """For asking each prompt so many `times`. No model is loaded."""
    read = sum(n * prompt.estimated_tokens() for n, prompt in zip(times, prompts, strict=True))
    wrote = sum(times) * min(decoding.expected, settings.reply_tokens or decoding.expected)
    return Estimate(prompts[0], sum(times), read, wrote, settings.cost(read, wrote))


class LanguageModel:
    """Get one from `open_model`. Every reply is kept, so an interrupted command goes on."""

    def __init__(self, settings: ModelSettings, context: Context, decoding: Decoding) -> None:
        self.settings, self.context, self.decoding = settings, context, decoding
        self.has_answered = False

    def generate(self, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        raise NotImplementedError

    def decoding_as(self, decoding: Decoding) -> "LanguageModel":
        """The same model, writing another way."""
        return type(self)(self.settings, self.context, decoding)

    def fits(self, prompt: Prompt) -> bool:
        """Whether the model can read all of it, as far as is known beforehand."""
        return True

    def is_kept(self, prompt: Prompt) -> bool:
        """Whether its reply is at hand, and need not be paid for."""
        return False

    def ask(
        self, prompts: Sequence[Prompt], read: Callable[[Prompt, Reply], _T | None], fewest: int = 3
    ) -> list[tuple[Reply, _T | None]]:
        """Each reply, and what `read` makes of it: None if it is faulty or cannot be read.

        It stops if none of the first can be read, unless there are fewer than `fewest` in all.
        """
        found: list[tuple[Reply, _T | None]] = []
        with progress(self.settings.model, len(prompts), "replies") as advance:
            while rest := prompts[len(found) :]:
                # One by one until it has answered, so that little is paid to learn of a fault.
                some = rest if self.has_answered else rest[:1]
                for prompt, reply in zip(some, self.generate(some), strict=True):
                    found.append((reply, None if reply.fault else read(prompt, reply)))
                    self.has_answered |= found[-1][1] is not None
                    advance(1)
                if not self.has_answered and fewest <= len(found) == min(_TRIAL, len(prompts)):
                    self._set_aside(prompts[: len(found)])
                    raise _no_answers([reply for reply, _ in found])
        return found

    def _seed(self, prompt: Prompt) -> int:
        """For sampling. It is the prompt's own, so that no reply depends on the others."""
        made_from = [self.context.seed, prompt.messages(), prompt.draw]
        return int(digest(made_from)[:7], 16)

    def _set_aside(self, prompts: Sequence[Prompt]) -> None:
        """Have the next command ask these again, if it could get other replies."""


def _no_answers(replies: Sequence[Reply]) -> QABenchError:
    faults = [reply.fault or UNREADABLE for reply in replies]
    fault = max(faults, key=faults.count)
    one = replies[faults.index(fault)]
    text = " ".join(str(one.text or one.evidence.get("reasoning", "")).split())
    return QABenchError(
        f"None of the first {len(replies)} replies gives an answer, so the run stops. In this one, "
        f'{fault.why}: "{text[:300]}{"…" * (len(text) > 300)}". {fault.fix}'
    )
