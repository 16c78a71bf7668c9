"""The settings of a local model and of an endpoint. Reading them loads neither."""

import json
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeFloat, field_validator

from qa_bench.models.prompts import Style
from qa_bench.settings import Settings

REPLY_TOKENS, LOCAL_REPLY_TOKENS = 8192, 1024
"""Room to think, and no more than most models can give."""


class ModelSettings(Settings):
    prompt: Style = "letter"
    """`letter` scores the options' letters, `text` their own text. `reason`: think, then answer."""
    reply_tokens: int | None = Field(None, ge=1)
    """The longest reply, thoughts included. By default 8,192, or 1,024 for a local model."""


class LocalSettings(ModelSettings):
    chat: bool = False
    """Apply a local model's chat template."""
    normalise: Literal["none", "tokens", "characters"] = "none"
    """With `prompt=text`: the length by which an option's log-probability is divided."""
    precision: Literal["float32", "bfloat16", "int8"] = "float32"
    """A local model's arithmetic. `bfloat16` suits a GPU; `int8` is quicker on an x86 CPU."""


class EndpointSettings(ModelSettings):
    endpoint: str = ""
    """The address of an OpenAI-compatible API, such as `http://127.0.0.1:8080/v1`."""
    scoring: Literal["logprobs", "reply"] = "logprobs"
    """Score an endpoint by the letters' log-probabilities, or by the letter that it replies."""
    key_variable: str = Field("OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the endpoint's key."""
    request: dict[str, JsonValue] = Field(default={})
    """More fields for each request, as JSON, such as `{"reasoning_effort": "low"}`."""
    price: Annotated[tuple[NonNegativeFloat, NonNegativeFloat] | None, Settings.NEUTRAL] = None
    """`IN,OUT`: what a million input tokens and a million output tokens cost."""
    budget: Annotated[float | None, Settings.NEUTRAL] = Field(None, gt=0)
    """Stop once a command has spent this much on the model, at `price`."""
    concurrency: Annotated[int, Settings.NEUTRAL] = Field(4, ge=1, le=256)
    """How many requests may be open at once."""
    retries: Annotated[int, Settings.NEUTRAL] = Field(6, ge=0, le=100)
    """How often to try again after a rate limit, a server error, a timeout or a dropped link."""
    timeout: Annotated[float, Settings.NEUTRAL] = Field(120, gt=0, le=86_400)
    """The seconds to wait for each reply."""

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.price and (self.price[0] * input_tokens + self.price[1] * output_tokens) / 1e6

    @field_validator("request")
    @classmethod
    def _not_ours(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if ours := fields.keys() & {"model", "messages", "stream", "n"}:
            raise ValueError(f"It cannot set {min(ours)}")
        json.dumps(fields, allow_nan=False)
        return fields

    @field_validator("endpoint")
    @classmethod
    def _plain_address(cls, address: str) -> str:
        if not address:
            return address
        parts = urlsplit(address)
        plain = address.isprintable() and " " not in address and parts.port != 0
        if parts.scheme not in ("http", "https") or not parts.hostname or not plain:
            raise ValueError("Write a whole address, as in http://127.0.0.1:8080/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError(
                "The address is stored with the run, so it takes no password and no query. "
                "Put the key in the environment variable OPENAI_API_KEY"
            )
        return address.rstrip("/").removesuffix("/chat/completions")
