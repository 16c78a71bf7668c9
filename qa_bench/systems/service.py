"""The `service` system: the user's own HTTP service, as a black box."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.models.http import GO_ON, Address, Client, Fields, HttpSettings, excerpt
from qa_bench.models.kept_replies import KeptReplies, Record
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.progress import log
from qa_bench.retrieval.foreign import as_hits, listed_passages
from qa_bench.retrieval.retriever import Hit
from qa_bench.run import FAILED, RESUMED, UNANSWERED, Scored
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

_STOPS = (401, 402, 403, 404, 405, 408, 429, 502, 503, 504)
"""The statuses that say nothing of one question, but that the service is not there for us."""
_FIELD = re.compile(r"\{(stem|id|context|options)\}")


def _expression(text: str) -> str:
    import jmespath

    try:
        return text and str(jmespath.compile(text).expression)
    except (jmespath.exceptions.JMESPathError, RecursionError):
        raise ValueError("This is no JMESPath expression, such as choices[0].text") from None


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """An answer that is null declines, while one that is not there at all is unreadable."""
    return {name: "" if value is None else value for name, value in fields.items()}


def _decoded(body: str, **options: Any) -> Any:
    try:
        return json.loads(body, **options)
    except (ValueError, RecursionError):
        return body  # answer=@ takes a reply of plain text


class ServiceSettings(HttpSettings):
    url: Address = Field(min_length=1)
    """Where each question is posted."""
    body: Fields = Field(default={"question": "{stem}"})
    """JSON. In its strings `{stem}`, `{id}`, `{context}` and `{options}` are filled in."""
    headers: Fields = Field(default={})
    """JSON, such as `{"Authorization": "Bearer ${TOKEN}"}`. `${…}` comes from the environment."""
    answer: Annotated[str, AfterValidator(_expression)] = Field("answer", min_length=1)
    """A JMESPath expression for the answer in the reply."""
    passages: Annotated[str, AfterValidator(_expression)] = ""
    """One for the passages that it read: texts, ids, or objects with `text`, `id` or `source`."""
    retries: Annotated[int, Settings.NEUTRAL] = Field(3, ge=0, le=100)
    """How often to try again after a rate limit, a server error, a timeout or a dropped link."""


class Service(Runner):
    """Your own HTTP service, to which each question is posted as JSON."""

    settings: ServiceSettings
    batch_size = 100
    open_ended = True
    _has_answered = False

    @classmethod
    def needs(cls, settings: ServiceSettings) -> Needs:
        if not _FIELD.search(body := json.dumps(settings.body)):
            raise QABenchError('`body` sends no question. Write it as in {"query": "{stem}"}.')
        return Needs(context="{context}" in body, sets=True)

    @classmethod
    def provenance(cls, settings: ServiceSettings) -> Provenance:
        return Provenance(opaque=True, repeatable=False)

    def score(self, questions: Sequence[Question]) -> list[Scored]:
        answers = list(self._client.each(self._ask, questions))
        self._has_answered |= any(answer.text is not None for answer in answers)
        if not self._has_answered:
            for question in questions:
                self._kept.set_aside([question.id, self._body(question)])
            raise QABenchError(
                f"{self.settings.url} answered no question: {answers[0].evidence.get(UNANSWERED)}"
            )
        passages = self.settings.passages
        if passages and not any(answer.evidence.get("passages") for answer in answers):
            log.warning("Warning: passages=%s finds nothing in the replies.", passages)
        return answers

    def _ask(self, question: Question) -> Scored:
        body = self._body(question)
        record = self._kept.fetch([question.id, body], partial(self._post, body))
        answer, older = self._read(record), record["command"] not in (None, self.context.command)
        return replace(answer, counts={**answer.counts, RESUMED: 1}) if older else answer

    def _find(self, body: str) -> tuple[Any, list[Hit]]:
        """The answer and the passages that the settings' expressions find in a reply."""
        from jmespath import search

        settings, reply = self.settings, _decoded(body)
        text, found = search(settings.answer, reply), search(settings.passages or "`[]`", reply)
        if text is None:
            text = search(settings.answer, _decoded(body, object_hook=_without_nulls))
        if isinstance(text, list) and all(isinstance(item, str | int | float) for item in text):
            text = ", ".join(map(str, text))
        return text, as_hits([found] if isinstance(found, dict) else found)

    def _judged(self, body: str) -> object:
        """It raises nothing, since the message would show a reply that still has its secrets."""
        with suppress(ValueError, TypeError, QABenchError):
            text, hits = self._find(body)
            return None if isinstance(text, dict | list) else text, listed_passages(hits)
        return None

    def _read(self, record: Record) -> Scored:
        settings, reply = self.settings, _decoded(record["body"])
        said, evidence = excerpt(record["body"]), {"seconds": record["seconds"]}
        try:
            text, hits = self._find(record["body"])
        except (ValueError, TypeError) as error:
            raise QABenchError(f'The reply "{said}" cannot be read: {error}') from None
        complains = isinstance(reply, dict) and (reply.get("error") or reply.get("errors"))
        if record["status"] != 200 or (complains and text in (None, "")):
            evidence[UNANSWERED] = f'it gave the status {record["status"]} ("{said}").'
            return Scored(None, evidence, {UNANSWERED: 1, FAILED: 1})
        if settings.passages:
            evidence["passages"] = listed_passages(hits)
        if text is None or isinstance(text, dict | list):
            evidence[UNANSWERED] = f'answer={settings.answer} finds no text in the reply "{said}".'
            return Scored(None, evidence, {UNANSWERED: 1})
        return Scored(None, evidence, text=str(text))

    def _post(self, body: object) -> Record:
        status, text, seconds, _ = self._client.post(body)
        if status in _STOPS or 300 <= status < 400:
            raise QABenchError(
                f'{self.settings.url} answered {status} ("{excerpt(text)}"). {GO_ON}'
            )
        return {"status": 200 if status < 300 else status, "body": text, "seconds": seconds}

    def _body(self, question: Question) -> Any:
        """Secrets are filled in first, so that nothing in an exam's text can ask for one."""
        options = "\n".join(f"{option.label}. {option.text}" for option in question.options)
        apart = "{options}" in json.dumps(self.settings.body) or not options
        stem = question.stem if apart else f"{question.stem}\n{options}"
        values = {"stem": stem, "id": question.id, "context": question.context, "options": options}
        template = json.dumps(self._client.reveal(self.settings.body))
        return json.loads(_FIELD.sub(lambda name: json.dumps(values[name[1]])[1:-1], template))

    @cached_property
    def _client(self) -> Client:
        headers = {name: str(value) for name, value in self.settings.headers.items()}
        return Client(self.settings.url, self.settings, headers, self._judged)

    @cached_property
    def _kept(self) -> KeptReplies:
        return KeptReplies(self.context, [self._client.url, self.settings.headers])
