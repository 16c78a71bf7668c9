"""The settings of `reader`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from qa_bench.models.settings import EndpointSettings, LocalSettings
from qa_bench.parts.registry import default
from qa_bench.retrieval.registry import RetrieverPart


class ReaderSettings(EndpointSettings, LocalSettings):
    model: str = Field("google/flan-t5-large", min_length=1)
    """A Hub name, `name@revision` or a folder; with `endpoint`, the name that the server uses."""
    retriever: RetrieverPart = default("none")
    """A name from `qa-bench systems`, or your own as `path/to/file.py:Class`."""
    passages: int = Field(3, ge=1, le=100)
    """How many passages the model reads: the best of those found for any option."""
    shots: int = Field(0, ge=0, le=100)
    """How many worked examples from the training split come before each question."""
    template: str = ""
    """A Jinja file with your own prompt and system message."""
    unanswered: Literal["tie", "wrong"] = "tie"
    """What a reply with no answer counts as: a tie of all options, or wrong."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        """A setting that would change nothing is a mistake, and must not label a run."""
        if self.endpoint and "model" not in self.model_fields_set:
            raise ValueError("Name the endpoint's model too, with --set model=NAME")
        if self.normalise != "none" and self.prompt != "text":
            raise ValueError("Letters are all alike, so `normalise` needs prompt=text")
        if self.endpoint and self.prompt == "text":
            raise ValueError("prompt=text needs a local model, not an endpoint")
        if self.closed_book and (given := self.retriever.changed()):
            raise ValueError(f"The setting {min(given)} needs a retriever")
        for name in self.changed():
            if need := self._unmet_need(name):
                raise ValueError(f"The setting {name} needs {need}")
        return self

    def _idle(self) -> dict[str, str]:
        return {} if self.replies else {"reply_tokens": "without an endpoint or prompt=reason"}

    def _unmet_need(self, name: str) -> str | None:
        local, served = name in LocalSettings.model_fields, name in EndpointSettings.model_fields
        if local and not served and self.endpoint:
            return "a local model, not an endpoint"
        if served and not local and not self.endpoint:
            return "an endpoint"
        if name == "unanswered" and not self.replies:
            return "an endpoint, or prompt=reason"
        if name == "budget" and not (self.price and any(self.price)):
            return "a price, as in price=0.15,0.6"
        if name == "passages" and self.closed_book:
            return "a retriever"
        return None

    @property
    def closed_book(self) -> bool:
        return self.retriever.name == "none"

    @property
    def replies(self) -> bool:
        """Whether the model writes a reply, which is then read."""
        return bool(self.endpoint) or self.prompt == "reason"
