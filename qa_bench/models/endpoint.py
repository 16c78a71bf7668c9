"""A model behind an OpenAI-compatible endpoint, in each server's dialect."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from qa_bench.errors import QABenchError
from qa_bench.models.http import GO_ON, Client, excerpt
from qa_bench.models.kept_replies import KeptReplies, Record
from qa_bench.models.language_model import (
    CUT_OFF,
    LIMITS,
    MALFORMED,
    REFUSED,
    TOO_LONG,
    Decoding,
    Fault,
    LanguageModel,
    ModelSettings,
    Prompt,
    Reply,
    Step,
    after_thoughts,
)
from qa_bench.parts.declaration import Context
from qa_bench.progress import log

Fields = dict[str, Any]

_FIRST_ROOM, _MOST_ROOM = 512, 8192
"""Tokens for a reply. Servers count the room against a rate limit, so it grows only by need."""
_ALTERNATIVES, _FEW_ALTERNATIVES = 20, 5
"""The most that OpenAI's API gives, and that some others do."""
_REJECTIONS = (400, 403, 413, 422)
"""The statuses with which servers turn down what a request holds."""
_FIXES = {
    401: "Put its key in the environment variable {key}.",
    402: f"Add credit to the account. {GO_ON}",
    403: "Check the key in the environment variable {key}.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
    413: TOO_LONG.fix,
    429: f"Lower `concurrency` or raise `retries`. {GO_ON}",
}
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|maximum (?:model|prompt) length|too many tokens"
    r"|(?:prompt|input|messages?)\b[^.]{0,60}too long|input (?:token count|length)[^.]{0,60}exceed"
    r"|reduce the length|`inputs` tokens|string_above_max_length",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](?:filter|policy|management)(?!_results)|invalid_prompt|data_inspection_failed"
    r"|was flagged|prohibited_content|block_?reason",
    re.IGNORECASE,
)
_CROWDED = re.compile("context size has been exceeded", re.IGNORECASE)
"""llama.cpp says this to every active request when their sum overflows, though each fits alone."""
_STOPPED = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "abort"), CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation", "blocklist"), REFUSED),
    **dict.fromkeys(("prohibited_content", "spii"), REFUSED),
}


class Endpoint(LanguageModel):
    def __init__(self, settings: ModelSettings, context: Context, decoding: Decoding) -> None:
        super().__init__(settings, context, decoding)
        name = settings.key_variable
        keyed = os.environ.get(name, "").strip() or "key_variable" in settings.changed()
        headers = {"Authorization": f"Bearer ${{{name}}}"} if keyed else {}
        address = re.sub(r"(?=\?)|$", "/chat/completions", settings.endpoint, count=1)
        self._client = Client(address, settings, headers, _answer, _meaning)
        self._kept = KeptReplies(context, [self._client.reveal(settings.endpoint), settings.model])
        self._deciding = {"temperature": decoding.temperature} | settings.request
        self._wanted = self._wanted_fields()
        self._ours = "max_tokens" not in settings.request and not settings.reply_tokens
        """Whether the room for a reply is ours to choose."""
        self._form, self._room = self._wanted, max(_FIRST_ROOM, 4 * decoding.expected)
        """The fields that the server is known to take, and the room that the model has needed."""
        self._read_whole, self._warned = 0, False

    def generate(self, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        return self._client.each(self._reply, prompts)

    def is_kept(self, prompt: Prompt) -> bool:
        return self._kept.find(self._asked(prompt), self._serves) is not None

    def _set_aside(self, prompts: Sequence[Prompt]) -> None:
        for prompt in prompts:
            self._kept.set_aside(self._asked(prompt))

    def _asked(self, prompt: Prompt) -> object:
        """All that decides what a whole reply says."""
        seed = {"seed": self._seed(prompt)} if self.decoding.temperature else {}
        return [prompt.messages(), seed | self._client.reveal(self._deciding)]

    def _wanted_fields(self) -> Fields:
        """Ours, under the user's own. One that the user set to null is left out."""
        request, fields = self.settings.request, dict(self._deciding)
        if self.decoding.temperature:
            fields["seed"] = 0  # each prompt has its own
        if not request.keys() & LIMITS:
            fields["max_tokens"] = self.settings.reply_tokens or _MOST_ROOM
        if self.decoding.logprobs and request.get("logprobs", True):
            fields |= {"logprobs": True, "top_logprobs": _ALTERNATIVES}
        return {k: v for k, v in (fields | request).items() if v is not None}

    def _serves(self, record: Record) -> bool:
        """A whole reply serves under any limit that it fits, and with no log-probabilities too."""
        if record["wanted"] == self._wanted:
            return record["status"] == 200 or _blamed(record["body"]) is not None
        reply, limit = _parse(record["status"], record["body"]), self._wanted.get("max_tokens")
        length = reply.counts.get("output tokens", record["wanted"].get("max_tokens", 0))
        enough = "logprobs" in record["wanted"] or "logprobs" not in self._wanted
        return enough and not reply.fault and length <= (limit or length)

    def _reply(self, prompt: Prompt) -> Reply:
        counts: Counter[str] = Counter()
        record = self._kept.fetch(
            self._asked(prompt), lambda: self._request(prompt, counts), self._serves
        )
        reply = _parse(record["status"], record["body"])
        counts.update(reply.counts)
        counts.update(record.get("wasted"))
        bare = not any(step.alternatives for step in reply.steps)
        if self.decoding.logprobs and bare and reply.text and not reply.fault:
            self._do_without_logprobs(prompt, reply, record)
            counts["replies without log-probabilities"] = 1
        evidence = {"prompt": prompt.messages(), **reply.evidence, "request": record["sent"]}
        steps = reply.steps if self.decoding.logprobs else ()
        return replace(reply, steps=steps, evidence=evidence, counts=counts)

    def _request(self, prompt: Prompt, counts: Counter[str]) -> Record:
        """Ask in the form that the server takes, and with more room until the reply is whole."""
        form, room, too_little, most = self._form, self._room, 0, _MOST_ROOM
        answered: list[Record] = []
        reasons: list[str] = []
        while True:
            chosen = self._chosen(form)
            own = dict.fromkeys(chosen & set(LIMITS) if self._ours else (), room)
            sent = form | own | dict.fromkeys(chosen & {"seed"}, self._seed(prompt))
            status, body = self._post(prompt, sent, counts)
            record = {"wanted": self._wanted, "sent": sent, "status": status, "body": body}
            if status == 200:
                answered.append(record)
                if not (own and room < most and _parse(status, body).fault == CUT_OFF):
                    break
                too_little, room = room, min(4 * room, most)
            elif status == 413 and own and room > too_little + 32:
                room = most = (too_little + room) // 2
            elif status in _REJECTIONS and (other := self._adapted(form, sent, body)) is not None:
                form, reasons = other, [*reasons, f'"{_said(body)}"']
            elif status in _REJECTIONS and (answered or _blamed(body)):
                break
            else:
                fix = _FIXES.get(status, GO_ON).format(key=self.settings.key_variable)
                address = self.settings.endpoint
                raise QABenchError(f'{address} answered {status} ("{_said(body)}"). {fix}')
        if not answered:
            return record
        *earlier, reply = (_parse(200, each["body"]) for each in answered)
        wasted = sum((Counter(each.counts) for each in earlier), Counter[str]())
        self._check_read_whole(prompt, answered[-1]["sent"], reply, wasted)
        if reasons and form != self._form:
            self._form = form
            log.warning("The server said %s So it is sent %s.", " ".join(reasons), json.dumps(sent))
        if not reply.fault and (earlier or most < _MOST_ROOM):
            self._room = room
        return answered[-1] | {"wasted": wasted}

    def _post(self, prompt: Prompt, fields: Fields, counts: Counter[str]) -> tuple[int, str]:
        settings = self.settings
        if settings.budget and (spent := self._kept.spend()) >= settings.budget:
            used = f"is used up: this command has spent {spent:.4g}"
            raise QABenchError(f"The budget of {settings.budget:g} {used}. {GO_ON}")
        asked = {"model": settings.model, "messages": prompt.messages()}
        status, body, _, events = self._client.post(asked | self._client.reveal(fields))
        counts.update(events)
        if settings.budget and status == 200:
            # A server that reports no usage is charged an estimate, so that a budget still ends.
            reply = _parse(status, body)
            written = f"{reply.evidence.get('reasoning', '')}{reply.text}"
            read = reply.counts.get("input tokens", prompt.estimated_tokens())
            wrote = reply.counts.get("output tokens", len(written) // 4 + 1)
            self._kept.spend(settings.cost(read, wrote) or 0)
        return status, body

    def _chosen(self, fields: Fields) -> set[str]:
        """Those that we chose. What the user asked for is never given up."""
        return fields.keys() - self.settings.request.keys()

    def _adapted(self, form: Fields, sent: Fields, body: str) -> Fields | None:
        """The form to try after this rejection."""
        error, ours = _error_in(body), self._chosen(form)
        # OpenRouter puts its provider's words in `metadata`. Other fields may echo the request.
        more = [error.get("param"), error.get("metadata")] if isinstance(error, dict) else []
        words = f"{_message(body)} {more}".lower()
        limit = next((name for name in LIMITS if name in ours), None)

        def without(*names: str) -> Fields:
            return {name: value for name, value in form.items() if name not in names}

        if _blamed(body):
            # The room that we asked for may be what does not fit.
            return without(limit) if limit and self._ours and str(sent[limit]) in words else None
        if limit and re.search(r"max_?\w*_?tokens", words):
            if limit == "max_tokens" and re.search("max_completion|unsupported|not supp", words):
                return without(limit) | {"max_completion_tokens": form[limit]}
            if self._ours:
                return without(limit)
        if named := [name for name in ours & {"temperature", "seed"} if name in words]:
            return without(*named)
        if "logprobs" in ours and re.search("log.?prob", words):
            capped = "top_logprobs" in ours and form["top_logprobs"] > _FEW_ALTERNATIVES
            if capped and re.search("less|greater|most|max|between|range|exceed|<=", words):
                return form | {"top_logprobs": _FEW_ALTERNATIVES}
            return without("logprobs", "top_logprobs")
        return None

    def _check_read_whole(
        self, prompt: Prompt, sent: Fields, reply: Reply, wasted: Counter[str]
    ) -> None:
        """Ollama cuts a long prompt, or drops its oldest turns, and shows it only in the usage.

        A count that may be a window's is put to the test: a longer prompt must count as more.
        """
        read, size = reply.counts.get("input tokens", 0), prompt.estimated_tokens()
        if not 128 <= read <= 2 * size:  # no window is so small, and some servers make counts up
            return
        round_, short = (read + 8) % 512 <= 16, read < 0.6 * size
        if not (short or round_ or read > 1000 or prompt.examples):
            return
        if size <= self._read_whole and not (round_ and size > 0.8 * self._read_whole):
            return
        (first, answer), *rest = [*prompt.examples, (prompt.text, "")]
        *examples, (text, _) = [("and so on, " * 4 + first, answer), *rest]
        brief = sent | dict.fromkeys(sent.keys() & LIMITS, 16)
        longer = prompt._replace(text=text, examples=tuple(examples))
        usage = _parse(*self._post(longer, brief, Counter())).counts
        wasted.update(usage)
        if usage.get("input tokens", read + 1) <= read:
            raise QABenchError(
                f"{self.settings.endpoint} read only {read:,} tokens of a prompt of about "
                f"{size:,}, and cut the rest. Give the model a longer context (in Ollama, set "
                f"OLLAMA_CONTEXT_LENGTH), or lower `passages` or `shots`. {GO_ON}"
            )
        self._read_whole = max(self._read_whole, size)

    def _do_without_logprobs(self, prompt: Prompt, reply: Reply, record: Record) -> None:
        """Reasoning models give none, and they think aloud or reject what other models take."""
        thinks = (
            reply.evidence["reasoning"]
            or after_thoughts(reply.text) != reply.text
            or not record["wanted"].keys() <= record["sent"].keys()
            or reply.counts.get("output tokens", 0) > len(reply.text.encode()) + 16
        )
        address = self.settings.endpoint
        if not (thinks or self.has_answered or self._warned):
            self._set_aside([prompt])
            raise QABenchError(
                f"{address} gives no log-probabilities. "
                "Score its replies alone with --set scoring=reply."
            )
        if not self._warned:
            self._warned = True
            log.warning("%s gives no log-probabilities, so its replies alone are scored.", address)


def _answer(body: str) -> str:
    """Nothing, if it is no completion."""
    reply = _parse(200, body)
    return reply.text if reply.evidence else ""


def _meaning(status: int, body: str) -> int:
    """The status that says whether to try again."""
    if status == 200:
        if not (error := _error_in(body)):
            return 200
        code = str(error.get("code") if isinstance(error, dict) else "")
        status = int(code) if code in map(str, range(400, 600)) else 502
    if re.search(r"insufficient[ _](?:quota|balance|credit|funds)", body, re.IGNORECASE):
        return 402
    if status == 429:
        return 413 if "request too large" in body.lower() else 429
    # A server's own failure may pass, so it counts against a prompt only if it says so.
    names_it = re.search("prompt|input|request|message|filter|policy", _message(body).lower())
    return 400 if status >= 500 and names_it and _blamed(body) else status


def _error_in(body: str) -> Any:
    """The error that a response holds, whatever its status."""
    with suppress(ValueError, RecursionError, AttributeError, LookupError, TypeError):
        found = json.loads(body)
        found = found[0] if isinstance(found, list) else found  # Gemini's comes in a list
        if error := found.get("error") or (found.get("object") == "error" and found):
            return error
        choice = found["choices"][0]
        return choice.get("error") or (choice.get("finish_reason") == "error" and "error") or None
    return None


def _message(body: str) -> str:
    error = _error_in(body) or body
    return str(error.get("message") or body if isinstance(error, dict) else error)


def _said(body: str) -> str:
    return excerpt(_message(body))


def _blamed(body: str) -> Fault | None:
    """What an error holds against the question itself, so that other questions may go on."""
    if _TOO_LONG.search(body) and not _CROWDED.search(body):
        return TOO_LONG
    return REFUSED if _FILTERED.search(body) else None


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Tokens(BaseModel):
    content: list[_Token] | None = None


class _Chunk(BaseModel):
    type: str = "text"
    text: str = ""
    thinking: "str | list[_Chunk]" = ""


class _Message(BaseModel):
    content: str | list[_Chunk] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Tokens | None = None


class _Usage(BaseModel, extra="allow"):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None


def _parse(status: int, body: str) -> Reply:
    if status != 200:
        return Reply(_message(body), _blamed(body) or REFUSED)
    try:
        completion = _Completion.model_validate(json.loads(body))
    except (ValueError, RecursionError):
        return Reply(body, REFUSED if _FILTERED.search(body) else MALFORMED)
    choice, usage = completion.choices[0], completion.usage
    # Gemini adds its cause, as in "content_filter: SAFETY", and may then send no message.
    fault = _STOPPED.get((choice.finish_reason or "").lower().partition(":")[0])
    if not choice.message and not fault:
        return Reply(body, MALFORMED)
    message = choice.message or _Message()
    chunks = message.content if isinstance(message.content, list) else []
    thoughts = message.reasoning_content or message.reasoning
    steps = [
        Step(s.token, [(a.token, a.logprob) for a in s.top_logprobs or () if a.logprob is not None])
        for s in (choice.logprobs and choice.logprobs.content) or ()
    ]
    evidence = {
        "reasoning": str(thoughts or "".join(_text(chunk.thinking) for chunk in chunks)),
        "finish_reason": choice.finish_reason,
        "usage": usage and json.loads(usage.model_dump_json(exclude_none=True)),
        "model": completion.model,
    }
    text = _text(message.content or "") or message.refusal or ""
    return Reply(text, REFUSED if message.refusal else fault, steps, evidence, _counts(usage))


def _text(content: str | list[_Chunk]) -> str:
    if isinstance(content, str):
        return content
    return "".join(chunk.text for chunk in content if chunk.type.endswith("text"))


def _counts(usage: _Usage | None) -> dict[str, int]:
    if usage is None or usage.prompt_tokens is None:
        return {"replies without usage": 1}
    # Some servers count thoughts only in the total, though they are billed as output.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
    return {"input tokens": usage.prompt_tokens, "output tokens": output}
