"""Talking to an OpenAI-compatible server: its key, its retries and its errors."""

import json
import os
import threading
from collections import Counter
from typing import Any

import openai

from qa_bench.errors import QABenchError
from qa_bench.models.completions import (
    error_in,
    error_message,
    lacks_credit,
    question_at_fault,
)
from qa_bench.models.prompts import Messages
from qa_bench.models.settings import EndpointSettings

GO_ON = "The replies so far are kept, and --reuse sends only the rest."
_FIXES = {
    401: "Put its key in the environment variable {key}.",
    402: f"Add credit to the account. {GO_ON}",
    403: "Check the key in the environment variable {key}.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
    429: f"Lower `concurrency` or raise `retries`. {GO_ON}",
}
REJECTIONS = (400, 403, 413, 422)
"""The statuses with which servers turn down what a request holds."""


class Server:
    def __init__(self, model: str, settings: EndpointSettings) -> None:
        self._model, self._settings = model, settings
        self._key = os.environ.get(settings.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise QABenchError(f"{settings.key_variable} holds a character that no key has.")
        if self._without_key(fields := json.dumps(settings.request)) != fields:
            raise QABenchError("`request` is stored with the run, so it may not hold the key.")
        self._traffic = threading.local()
        hooks = {
            "request": [lambda _: self._traffic.counts.update(["retries"])],
            "response": [self._correct_status],
        }
        self._client = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=self._key or "none",  # the client insists on one, though local servers do not
            max_retries=settings.retries,
            timeout=settings.timeout,
            # Questions go to the address that the user gave, and nowhere else.
            http_client=openai.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False),
        )

    def send(
        self, messages: Messages, fields: dict[str, Any], counts: Counter[str]
    ) -> tuple[int, str]:
        """The last response's status and body, which is fit to store. Retries go into `counts`."""
        self._traffic.counts = counts
        counts["retries"] -= 1
        address = self._settings.endpoint
        # Errors get no cause attached, since a traceback could show a key that the server echoed.
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, extra_body=fields
            )
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            raise QABenchError(
                f"{address} did not answer within {self._settings.timeout:g} s, in "
                f"{counts['retries'] + 1} tries, which it may still charge for. Raise `timeout`. "
                + GO_ON
            ) from None
        except openai.APIError:
            raise QABenchError(
                f"{address} cannot be reached. Check the address and the server. {GO_ON}"
            ) from None
        return response.status_code, self._without_key(response.text)

    def failure(self, status: int, body: str) -> QABenchError:
        fix = _FIXES.get(402 if lacks_credit(body) else status, GO_ON)
        return QABenchError(
            f'{self._settings.endpoint} answered {status} ("{said(body)}"). '
            + fix.format(key=self._settings.key_variable)
        )

    def _correct_status(self, response: Any) -> None:
        """The client decides by a response's status whether to retry, and some statuses mislead."""
        body = response.read().decode(errors="replace")
        if response.status_code == 200 and (error := error_in(body)):
            code = str(error.get("code") if isinstance(error, dict) else "")
            response.status_code = int(code) if code in map(str, range(400, 600)) else 502
        if response.status_code == 200:
            return
        if lacks_credit(body):
            response.headers["x-should-retry"] = "false"
        elif response.status_code == 429:
            self._traffic.counts["rate limits"] += 1
        elif response.status_code >= 500 and question_at_fault(body):
            response.status_code = 400

    def _without_key(self, text: str) -> str:
        """A key of a few characters is a placeholder, and may well be a word."""
        for spelling in (self._key, self._key.replace("/", "\\/")) * (len(self._key) >= 8):
            text = text.replace(spelling, "[key]")
        return text


def said(body: str) -> str:
    """An error's message, in one short line."""
    return " ".join(error_message(body).split())[:300]
