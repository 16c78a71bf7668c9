"""A model behind an OpenAI-compatible endpoint."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.models.completions import parse_reply, question_at_fault
from qa_bench.models.fields import Fields, adapted_fields, deciding_fields, wanted_fields
from qa_bench.models.model import LanguageModel
from qa_bench.models.prompts import Prompt
from qa_bench.models.replies import Reply
from qa_bench.models.reply_cache import ReplyCache
from qa_bench.models.server import GO_ON, REJECTIONS, Server, said
from qa_bench.models.settings import EndpointSettings
from qa_bench.parts.declaration import Context
from qa_bench.progress import log


class Endpoint(LanguageModel):
    def __init__(
        self, model: str, settings: EndpointSettings, context: Context, *, logprobs: bool
    ) -> None:
        self._settings, self._server = settings, Server(model, settings)
        self._kept = ReplyCache(context, settings.endpoint, model)
        self._wanted = wanted_fields(settings, logprobs)
        self._deciding = deciding_fields(settings)
        self._logprobs = logprobs
        self._warned = False

    def is_kept(self, prompt: Prompt) -> bool:
        return self._stored(prompt) is not None

    def _stored(self, prompt: Prompt) -> dict[str, Any] | None:
        """A whole reply serves under any limit that it fits, and with no log-probabilities too."""
        record = self._kept.get([prompt.messages(), self._deciding])
        if record is None or record["wanted"] == self._wanted:
            return record
        reply, limit = parse_reply(record["status"], record["body"]), self._wanted.get("max_tokens")
        length = reply.counts.get("output tokens", record["wanted"].get("max_tokens", 0))
        enough = "logprobs" in record["wanted"] or "logprobs" not in self._wanted
        return record if enough and not reply.fault and length <= (limit or length) else None

    def generate(self, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        failures: list[Exception] = []

        def reply(prompt: Prompt) -> Reply:
            """After a failure nothing more is sent, but what is under way is kept."""
            if failures:
                raise failures[0]
            try:
                return self._reply(prompt)
            except Exception as error:
                failures.append(error)
                raise

        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            yield from pool.map(reply, prompts)

    def _reply(self, prompt: Prompt) -> Reply:
        asked = [prompt.messages(), self._deciding]
        counts: Counter[str] = Counter()
        with self._kept.lock(asked):
            record = kept = self._stored(prompt)
            if record is None:
                self._check_budget()
                self._kept.put(asked, record := self._request(prompt, counts))
        reply = parse_reply(record["status"], record["body"])
        if not kept and record["status"] == 200:
            self._charge(prompt, reply)
        bare = not any(step.alternatives for step in reply.steps)
        if self._logprobs and bare and reply.text and not reply.fault:
            self._do_without_logprobs(reply, record["sent"])
            counts["replies without log-probabilities"] = 1
        evidence = {"prompt": prompt.messages(), **reply.evidence, "request": record["sent"]}
        steps = reply.steps if self._logprobs else ()
        return replace(reply, steps=steps, evidence=evidence, counts={**reply.counts, **+counts})

    def _request(self, prompt: Prompt, counts: Counter[str]) -> dict[str, Any]:
        """Ask, in the form that the server is known to take, or else find that form."""
        known = self._kept.get(self._wanted)
        sent: Fields = known["sent"] if known else self._wanted
        reasons: list[str] = []
        while True:
            status, body = self._server.send(prompt.messages(), sent, counts)
            if status == 200:
                break
            if status not in REJECTIONS:
                raise self._server.failure(status, body)
            if (other := adapted_fields(self._settings, sent, body)) is not None:
                sent, reasons = other, [*reasons, said(body)]
            elif question_at_fault(body):
                break
            else:
                raise self._server.failure(status, body)
        if status == 200 and reasons:
            self._kept.put(self._wanted, {"sent": sent})
            because = " ".join(f'"{reason}"' for reason in reasons)
            log.warning("The server said %s So it is sent %s.", because, json.dumps(sent))
        return {"wanted": self._wanted, "sent": sent, "status": status, "body": body}

    def _do_without_logprobs(self, reply: Reply, sent: Fields) -> None:
        """Reasoning models give none, and they think aloud or reject what other models take."""
        thinks = reply.evidence["reasoning"] or "</think>" in reply.text or sent != self._wanted
        thinks = thinks or reply.counts.get("output tokens", 0) > len(reply.text.encode()) + 16
        address = self._settings.endpoint
        if not (thinks or self._has_answered or self._warned):
            raise QABenchError(
                f"{address} gives no log-probabilities. "
                "Score its replies alone with --set scoring=reply."
            )
        if not self._warned:
            self._warned = True
            log.warning("%s gives no log-probabilities, so its replies alone are scored.", address)

    def _check_budget(self) -> None:
        budget = self._settings.budget
        if budget is not None and (spent := self._kept.spend()) >= budget:
            raise QABenchError(
                f"The budget of {budget:g} is used up: this command has spent {spent:.4g}. {GO_ON}"
            )

    def _charge(self, prompt: Prompt, reply: Reply) -> None:
        """A server that reports no usage is charged an estimate, so that a budget still ends."""
        if self._settings.budget is not None:
            written = f"{reply.evidence.get('reasoning', '')}{reply.text}"
            read = reply.counts.get("input tokens", prompt.estimated_tokens())
            wrote = reply.counts.get("output tokens", len(written) // 4 + 1)
            self._kept.spend(self._settings.cost(read, wrote) or 0)
