"""A model behind an OpenAI-compatible endpoint, asked for the letter of the right option."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import openai
from pydantic import BaseModel, Field, ValidationError

from qa_bench.errors import QABenchError
from qa_bench.models.language.prompts import Prompt, find_letter
from qa_bench.models.language.settings import EndpointSettings
from qa_bench.run import Scored

INSTRUCTION = (
    "Answer this multiple-choice question. Reply with the letter of the best option alone."
)

_ALTERNATIVES = 20
"""The most that OpenAI's API gives."""
_IMPOSSIBLE = -9999.0
_QUESTION_AT_FAULT = ("context_length_exceeded", "content_filter", "exceed_context_size_error")
_FIXES = {
    401: "Put its key in the environment variable {key}.",
    403: "Check the key in the environment variable {key}.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
    429: "Lower `concurrency` or raise `retries`; --reuse goes on from the last finished batch.",
}


class _Alternative(BaseModel):
    token: str
    logprob: float | None = None


class _Step(_Alternative):
    top_logprobs: list[_Alternative] | None = None


class _Steps(BaseModel):
    content: list[_Step] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    logprobs: _Steps | None = None


class _Completion(BaseModel):
    """What we read of a reply. The client's own types take any shape without checking it."""

    choices: list[_Choice] = Field(min_length=1)


@dataclass
class _Traffic(threading.local):
    """What the client, which retries by itself, has done for this thread's question."""

    statuses: list[int] = field(default_factory=list)
    requests: int = 0

    def sent(self) -> None:
        self.requests += 1


class Endpoint:
    def __init__(self, model: str, settings: EndpointSettings) -> None:
        self._model = model
        self._settings = settings
        self._key = os.environ.get(settings.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise QABenchError(f"{settings.key_variable} holds a character that no key has.")
        self._traffic = traffic = _Traffic()
        hooks = {
            "request": [lambda _: traffic.sent()],
            "response": [lambda response: traffic.statuses.append(response.status_code)],
        }
        self._client = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=self._key or "none",  # the client insists on one, though local servers do not
            max_retries=settings.retries,
            timeout=settings.timeout,
            # Questions go to the address that the user gave, and nowhere else.
            http_client=openai.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False),
        )

    def score(self, prompts: Sequence[Prompt]) -> list[Scored]:
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            return list(pool.map(self._score, prompts))

    def _score(self, prompt: Prompt) -> Scored:
        self._traffic.statuses, self._traffic.requests = [], 0
        tie = [0.0] * len(prompt.answers)
        counts: Counter[str] = Counter()
        try:
            body = self._ask(prompt)
            choice = _Completion.model_validate_json(body).choices[0]
        except ValidationError:
            scores, reply = tie, body
            counts["malformed responses"] = 1
        except openai.APIError as error:
            if error.code not in _QUESTION_AT_FAULT and error.type not in _QUESTION_AT_FAULT:
                # With no cause attached, since a traceback could show a key that the server echoed.
                raise self._failure(error) from None
            scores, reply = tie, error.message
            counts["refused questions"] = 1
        else:
            reply = choice.message.content or ""
            scores = self._scores(choice, prompt.answers)
            counts["unparseable replies"] = find_letter(reply, prompt.answers) is None
        counts["retries"] = self._traffic.requests - 1
        counts["rate limits"] = self._traffic.statuses.count(429)
        return Scored(scores, {"reply": self._shown(reply)}, +counts)

    def _ask(self, prompt: Prompt) -> str:
        wanted: dict[str, Any] = {}
        if self._settings.scoring == "logprobs":
            wanted = {"logprobs": True, "top_logprobs": _ALTERNATIVES}
        response = self._client.chat.completions.with_raw_response.create(
            model=self._model,
            messages=[{"role": "user", "content": f"{INSTRUCTION}\n\n{prompt.text}"}],
            temperature=0,
            max_tokens=self._settings.reply_tokens,
            **wanted,
        )
        return str(response.text)

    def _scores(self, choice: _Choice, letters: Sequence[str]) -> list[float]:
        reply = choice.message.content or ""
        if self._settings.scoring == "reply":
            place = find_letter(reply, letters)
            return [float(place is not None and reply[place].upper() == a) for a in letters]
        steps = (choice.logprobs and choice.logprobs.content) or []
        if reply and not any(step.top_logprobs for step in steps):
            raise QABenchError(
                f"{self._settings.endpoint} gives no log-probabilities. "
                "Score its replies alone with --set scoring=reply."
            )
        return _letter_chances(steps, reply, letters) if reply else [0.0] * len(letters)

    def _failure(self, error: Any) -> QABenchError:
        settings = self._settings
        if isinstance(error, openai.APITimeoutError):
            return QABenchError(
                f"{settings.endpoint} did not answer within {settings.timeout:g} s. "
                "Raise `timeout`; --reuse goes on from the last finished batch."
            )
        if not isinstance(error, openai.APIStatusError):
            return QABenchError(
                f"{settings.endpoint} cannot be reached. Check the address and the server; "
                "--reuse goes on from the last finished batch."
            )
        said = error.body.get("message") if isinstance(error.body, dict) else error.body
        fix = _FIXES.get(error.status_code, "--reuse goes on from the last finished batch.")
        if "logprob" in str(said):
            fix = "Score its replies alone with --set scoring=reply."
        return QABenchError(
            f"{settings.endpoint} answered {error.status_code} "
            f'("{" ".join(self._shown(str(said or ""), 300).split())}"). '
            + fix.format(key=settings.key_variable)
        )

    def _shown(self, text: str, limit: int = 2000) -> str:
        """Fit to store. A key of a few characters is a placeholder, and may well be a word."""
        return (text.replace(self._key, "[key]") if len(self._key) >= 8 else text)[:limit]


def _letter_chances(steps: Sequence[_Step], reply: str, letters: Sequence[str]) -> list[float]:
    """Each letter's log-probability at the token that answers, or else at the reply's first.

    Letters that are not among the alternatives tie, below the least likely of them.
    """
    # The tokens may also hold thoughts that come before the reply, and an end mark after it.
    start = max(0, "".join(step.token for step in steps).rfind(reply))
    place = start + (find_letter(reply, letters) or 0)
    ends = accumulate(len(step.token) for step in steps)
    step = next((step for step, end in zip(steps, ends, strict=True) if end > place), steps[0])
    # Of any two spellings, such as "B" and " B", both count. "a" counts if the reply is in small.
    small = reply[place - start].islower() and find_letter(reply, letters) is not None
    chances: dict[str, list[float]] = {}
    for token, logprob in ((a.token, a.logprob) for a in step.top_logprobs or ()):
        if logprob is not None and logprob > _IMPOSSIBLE:
            spelling = token.strip(" \t\n*_`\"'()[]{}.:")
            chances.setdefault(spelling.upper() if small else spelling, []).append(logprob)
    floor = min((min(values) for values in chances.values()), default=1.0) - 1
    return [float(np.logaddexp.reduce(chances.get(letter, [floor]))) for letter in letters]
