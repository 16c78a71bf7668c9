"""A question's options, from the lists and mappings that hold them."""

import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

from qa_bench.exam import Option
from qa_bench.exams.draft import FlawError, letter
from qa_bench.exams.headers import word
from qa_bench.exams.keys import plain
from qa_bench.exams.values import trimmed
from qa_bench.files.limits import MAX_OPTIONS

Options = tuple[Option, ...]

_TEXTS = ("text", "choices", "answer", "option", "choice", "content", "value")
_LABELS = ("label", "key")
_FLAGS = {"correct", "iscorrect", "right", "isright", "labels"}
_TRUTH = {"true": 1.0, "false": 0.0}


def check_count(options: int) -> None:
    if options > MAX_OPTIONS:
        raise FlawError(f"the question has {options:,} options; the limit is {MAX_OPTIONS:,}.")


def lettered(texts: Sequence[Any]) -> tuple[Options, tuple[str, ...]]:
    """Options labelled A, B, …, and the labels by position."""
    check_count(len(texts))
    return filled({letter(position): text for position, text in enumerate(texts)})


def filled(cells: Mapping[str, Any]) -> tuple[Options, tuple[str, ...]]:
    """The options that are not blank and, if any is, all the labels by position."""
    options = tuple([Option(k, text) for k, cell in cells.items() if (text := trimmed(cell))])
    return options, () if len(options) == len(cells) else tuple(cells)


def listed(value: dict[Any, Any] | list[Any]) -> Options | list[Any]:
    """Options with their own labels, or a list of bare texts."""
    if isinstance(value, dict):
        if not isinstance(texts := _text_in(value), list):
            pairs = ((label, text) for label, text in value.items() if text is not None)
            return tuple(Option(trimmed(label), trimmed(text)) for label, text in pairs)
        if (labels := value.get("label")) is None:
            return texts
        if not isinstance(labels, list) or len(labels) != len(texts):
            raise FlawError("the options have more labels than texts, or fewer. Give one of each.")
        return tuple(Option(trimmed(a), trimmed(b)) for a, b in zip(labels, texts, strict=True))
    if not any(isinstance(item, dict) for item in value):
        return value
    if not all(isinstance(item, dict) and _text_in(item) is not None for item in value):
        raise FlawError('an option has no "text". Write each as {"label": "A", "text": "…"}.')
    if not (name := next((n for n in _LABELS if any(n in item for item in value)), None)):
        return [_text_in(item) for item in value]
    return tuple(Option(trimmed(item.get(name)), trimmed(_text_in(item))) for item in value)


def flagged(value: Any, scored: bool) -> tuple[Options, tuple[str, ...]] | None:
    """The options and the right labels, where each option says if it is right: {"tin": 0, …}.

    With `scored`, any number will do, and the highest is right.
    """
    own: Options | list[Any]
    flags: Any
    if isinstance(value, dict) and not isinstance(_text_in(value), list):
        # {"A": 0, "B": 1} are the options 0 and 1.
        if not scored and _are_labels([trimmed(name) for name in value]):
            return None
        own, flags = list(value), list(value.values())
    elif isinstance(value, dict):
        own, flags = listed(value), _flag_in(value)
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        # Some files mark only the right option.
        own, flags = listed(value), [_flag_in(item) for item in value]
        flags = [flag or 0 for flag in flags] if any(flag is not None for flag in flags) else None
    else:
        return None
    if not own or not isinstance(flags, list) or len(flags) != len(own):
        return None
    scores = [_score(flag) for flag in flags]
    if not all(math.isfinite(score) if scored else score in (0, 1) for score in scores):
        return None
    if isinstance(own, list):
        check_count(len(own))
        own = tuple(Option(letter(position), trimmed(text)) for position, text in enumerate(own))
    best = max(scores)
    return own, tuple(o.label for o, score in zip(own, scores, strict=True) if 0 < score == best)


def shuffled(
    stem: str, right: Sequence[str], wrong: Sequence[str]
) -> tuple[Options, tuple[str, ...]]:
    """Options in an order drawn from the question's own text, and the right ones' labels."""
    texts = [*right, *wrong]
    check_count(len(texts))
    start = plain(stem)
    draws = [sha256(f"{start}\n{plain(text)}".encode()).digest() for text in texts]
    order = sorted(range(len(texts)), key=lambda i: (draws[i], texts[i]))
    options = tuple(Option(letter(position), texts[i]) for position, i in enumerate(order))
    return options, tuple(letter(position) for position, i in enumerate(order) if i < len(right))


def _are_labels(names: list[str]) -> bool:
    numbers = [str(number) for number in range(len(names) + 1)]
    return names in (numbers[:-1], numbers[1:]) or all(len(x) == 1 and x.isalpha() for x in names)


def _text_in(fields: dict[Any, Any]) -> Any:
    return next((fields[name] for name in _TEXTS if name in fields), None)


def _flag_in(fields: dict[Any, Any]) -> Any:
    return next((flag for name, flag in fields.items() if word(str(name)) in _FLAGS), None)


def _score(flag: Any) -> float:
    try:
        return float(_TRUTH.get(str(flag).lower(), flag))
    except (TypeError, ValueError, OverflowError):
        return math.nan
