"""A system's evidence for one question, in the shapes that the page draws."""

import json
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

Passages = dict[tuple[str, str, str], int]
"""A number for each (id, source, text), so that the page holds a passage once."""


def shown_evidence(
    evidence: Mapping[str, Any], order: Sequence[int], passages: Passages
) -> dict[str, Any]:
    """`order` gives the place in this run of each option as the page lists them.

    A user's Runner may put anything under any key. What has no known shape goes under `other`.
    """
    shown: dict[str, Any] = {}
    for key, value in evidence.items():
        try:
            shown[key] = _known(key, value, order, passages)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            shown.setdefault("other", []).append([key, plain_text(value)])
    return shown


def plain_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _known(key: str, value: Any, order: Sequence[int], passages: Passages) -> object:
    match key, value:
        case "passages", list() | tuple():
            return [_passage(passage, passages) for passage in value]
        case "neighbours", list() | tuple():
            return list(map(_neighbour, value))
        case "dropped" | "unknown", list() | tuple():
            return list(map(plain_text, value))
        case "parts", dict() if all(len(row) == len(order) for row in value.values()):
            return [[name, [_number(row[i]) for i in order]] for name, row in value.items()]
        case "note", str():
            return value
    raise ValueError(key)


def _passage(passage: Mapping[str, Any], passages: Passages) -> list[object]:
    content = str(passage["id"]), str(passage.get("source") or ""), str(passage["text"])
    scores = [[label, _number(score)] for label, score in passage.get("scores", {}).items()]
    return [passages.setdefault(content, len(passages)), scores]


def _neighbour(near: Mapping[str, Any]) -> list[object]:
    return [str(near["id"]), str(near["stem"]), str(near["answer"]), _number(near["similarity"])]


def _number(value: float) -> float:
    if not isfinite(value):
        raise ValueError(value)
    return float(value)
