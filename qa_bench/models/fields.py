"""The fields of a request besides its messages, and what to try when a server rejects one."""

import re
from typing import Any

from qa_bench.models.completions import error_in, error_message, question_at_fault
from qa_bench.models.settings import REPLY_TOKENS, EndpointSettings

Fields = dict[str, Any]

_LIMITS = ("max_tokens", "max_completion_tokens")
_ALTERNATIVES, _FEW_ALTERNATIVES = 20, 5
"""The most that OpenAI's API gives, and that some others do."""


def wanted_fields(settings: EndpointSettings, logprobs: bool) -> Fields:
    """Ours, under the user's own. One that the user set to null is left out."""
    fields: Fields = {"temperature": 0}
    if not settings.request.keys() & _LIMITS:
        fields["max_tokens"] = settings.reply_tokens or REPLY_TOKENS
    if logprobs and settings.request.get("logprobs", True):
        fields |= {"logprobs": True, "top_logprobs": _ALTERNATIVES}
    return {k: v for k, v in (fields | settings.request).items() if v is not None}


def deciding_fields(settings: EndpointSettings) -> Fields:
    """Those that decide what a whole reply says."""
    return {"temperature": 0} | settings.request


def adapted_fields(settings: EndpointSettings, sent: Fields, body: str) -> Fields | None:
    """What to send after this rejection. What the user asked for is never given up."""
    error = error_in(body)
    # OpenRouter puts its provider's words in `metadata`. Other fields may echo the request.
    more = [error.get("param"), error.get("metadata")] if isinstance(error, dict) else []
    words = f"{error_message(body)} {more}".lower()
    ours = sent.keys() - settings.request.keys()
    limit = next((name for name in _LIMITS if name in ours), None)

    def without(*names: str) -> Fields:
        return {name: value for name, value in sent.items() if name not in names}

    if question_at_fault(body):
        # The room that we asked for may be what does not fit.
        crowded = limit and not settings.reply_tokens and str(sent[limit]) in words
        return without(*_LIMITS) if crowded else None
    if limit and re.search(r"max_?\w*_?tokens", words):
        if limit == "max_tokens" and re.search("max_completion_tokens|unsupported|not supp", words):
            return without(limit) | {"max_completion_tokens": sent[limit]}
        if not settings.reply_tokens:
            return without(limit)
    if "temperature" in ours and "temperature" in words:
        return without("temperature")
    if "logprobs" in ours and re.search("log.?prob", words):
        capped = "top_logprobs" in ours and sent["top_logprobs"] > _FEW_ALTERNATIVES
        if capped and re.search("less|greater|most|max|between|range|exceed|<=", words):
            return sent | {"top_logprobs": _FEW_ALTERNATIVES}
        return without("logprobs", "top_logprobs")
    return None
