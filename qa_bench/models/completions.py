"""The responses of OpenAI-compatible servers, in each one's dialect."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from qa_bench.models.replies import CUT_OFF, MALFORMED, REFUSED, TOO_LONG, Reply, Step

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|maximum (?:model|prompt) length|too many tokens"
    r"|(?:prompt|input|messages?)\b[^.]{0,60}too long|input (?:token count|length)[^.]{0,60}exceed"
    r"|reduce the length|`inputs` tokens|string_above_max_length",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](?:filter|policy|management)|invalid_prompt|data_inspection_failed|was flagged",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[ _](?:quota|balance|credit|funds)", re.IGNORECASE)
_STOPPED = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "abort"), CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal", "safety"), REFUSED),
}


class _Alternative(BaseModel):
    token: str
    logprob: float | None = None


class _Step(_Alternative):
    top_logprobs: list[_Alternative] | None = None


class _Steps(BaseModel):
    content: list[_Step] | None = None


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
    message: _Message
    finish_reason: str | None = None
    logprobs: _Steps | None = None


class _Usage(BaseModel, extra="allow"):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(BaseModel):
    """What we read of a reply. The client's own types take any shape without checking it."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None


def error_in(body: str) -> Any:
    """The error that a response holds, whatever its status."""
    with suppress(ValueError, RecursionError, AttributeError, LookupError, TypeError):
        found = json.loads(body)
        found = found[0] if isinstance(found, list) else found  # Gemini's comes in a list
        if error := found.get("error") or (found.get("object") == "error" and found):
            return error
        choice = found["choices"][0]
        return choice.get("error") or (choice.get("finish_reason") == "error" and "error") or None
    return None


def error_message(body: str) -> str:
    error = error_in(body) or body
    return str(error.get("message") or body if isinstance(error, dict) else error)


def question_at_fault(body: str) -> str | None:
    """What an error holds against the question itself, so that other questions may go on."""
    return TOO_LONG if _TOO_LONG.search(body) else REFUSED if _FILTERED.search(body) else None


def lacks_credit(body: str) -> bool:
    return bool(_NO_CREDIT.search(body))


def parse_reply(status: int, body: str) -> Reply:
    if status != 200:
        return Reply(error_message(body), question_at_fault(body) or REFUSED)
    try:
        completion = _Completion.model_validate(json.loads(body))
    except (ValidationError, ValueError, RecursionError):
        return Reply(body, MALFORMED)
    choice, usage = completion.choices[0], completion.usage
    message = choice.message
    chunks = message.content if isinstance(message.content, list) else []
    thoughts = message.reasoning_content or message.reasoning
    text = _text(message.content or "")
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
    fault = REFUSED if message.refusal else _STOPPED.get((choice.finish_reason or "").lower())
    return Reply(text or message.refusal or "", fault, steps, evidence, _tokens(usage))


def _text(content: str | list[_Chunk]) -> str:
    if isinstance(content, str):
        return content
    return "".join(chunk.text for chunk in content if chunk.type.endswith("text"))


def _tokens(usage: _Usage | None) -> dict[str, int]:
    if usage is None or usage.prompt_tokens is None:
        return {"replies without usage": 1}
    # Some servers count thoughts only in the total, though they are billed as output.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
    return {"input tokens": usage.prompt_tokens, "output tokens": output}
