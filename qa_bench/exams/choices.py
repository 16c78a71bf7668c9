"""A question's options, from the lists, mappings and marked text that hold them."""

import math
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from qa_bench.exam import Option
from qa_bench.exams.draft import POSITIONS, FlawError, letter, literal, trimmed
from qa_bench.exams.headers import word
from qa_bench.exams.keys import plain
from qa_bench.files.limits import MAX_OPTIONS

Options = tuple[Option, ...]

_TEXTS = ("text", "choices", "answer", "option", "choice", "content", "value")
_LABELS = ("label", "key")
_FLAGS = {"correct", "iscorrect", "right", "isright", "labels"}
_TRUTH = {"true": 1.0, "false": 0.0}
_STYLES = [
    re.compile(form.format(mark))
    for mark in ("[A-Z]", "[a-z]", r"[1-9]\d?", "[А-З]", "[а-з]")
    for form in (r"[(（]({})[)）]", r"(?<!\S)({})[)．、]", r"(?<!\S)({})[.:](?=\s|[^\x00-\x7f])")
]
# These stand in formulas too, so they are marks only where there are no others.
_RARE_STYLES = [
    re.compile(r"(?<!\S)\[([A-Za-z])\]\s+(?=[^\s|;\[])"),
    re.compile(r"(?:^|\s,\s)([a-z]) \)"),
]
_HEADING = re.compile(r"\n[ \t]*(?:options|choices|answer choices)[ \t]*:$", re.IGNORECASE)


def check_count(options: int) -> None:
    if options > MAX_OPTIONS:
        raise FlawError(f"the question has {options:,} options; the limit is {MAX_OPTIONS:,}.")


def lettered(texts: Sequence[Any]) -> Options:
    check_count(len(texts))
    return tuple([Option(letter(position), trimmed(text)) for position, text in enumerate(texts)])


def listed(value: dict[Any, Any] | list[Any] | Options) -> Options | list[Any]:
    """Options with their own labels, or a list of bare texts."""
    if isinstance(value, dict):
        if not isinstance(texts := _text_in(value), list):
            return tuple(Option(trimmed(label), trimmed(text)) for label, text in value.items())
        if (labels := value.get("label")) is None:
            return texts
        if not isinstance(labels, list) or len(labels) != len(texts):
            raise FlawError("the options have more labels than texts, or fewer. Give one of each.")
        return tuple(Option(trimmed(a), trimmed(b)) for a, b in zip(labels, texts, strict=True))
    if isinstance(value, tuple) or not any(isinstance(item, dict) for item in value):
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
        own = lettered(own)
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


def split_stem(text: str) -> tuple[str, Options]:
    """A question's own words, and the marked options that follow them; none if there are none."""
    chains = []
    for found in _chains(text, _STYLES):
        # The stem may hold a list of its own, which is as a rule numbered or in another style.
        if len(found) > 2 and found[0].re is _STYLES[0]:
            chains = [found]
            break
        chains.append(found)
    chains = chains or list(_chains(text, _RARE_STYLES[:1]))
    by_letter = [chain for chain in chains if len(chain) > 2 and chain[0][1].isalpha()]
    chain = max(by_letter or chains, key=lambda c: (len(c), c[0].start()), default=None)
    if not chain:
        return text, ()
    return _HEADING.sub("", text[: chain[0].start()].strip()).strip(), _options(text, chain)


def split_cell(text: str, separators: str) -> Options | list[Any] | dict[Any, Any]:
    """A cell of nothing but options: marked, written as Python or JSON, or between separators."""
    for chain in _chains(text, _STYLES + _RARE_STYLES, from_start=True):
        return _options(text, chain)
    if isinstance(value := literal(text), dict):
        return value
    if isinstance(value, list):
        return [item if isinstance(item, dict) else str(item) for item in value]
    if re.fullmatch(r"\[[^\[].*\]|\{['\"].*\}", text, re.DOTALL):
        if (inner := text[1:-1].strip()).startswith(("'", '"', "{")):
            return [text]
        # "[tin, zinc]" is a list, and "[Fe/H]|[O/H]" is two options.
        if "]" not in inner:
            text, separators = inner, separators + ","
    separator = next((mark for mark in separators if mark in text), "\n")
    return [part.strip() for part in text.split(separator) if part.strip()]


def _chains(
    text: str, styles: list[re.Pattern[str]], from_start: bool = False
) -> Iterator[list[re.Match[str]]]:
    """For each style of mark, its longest run A, B, C, …; of two as long, the later."""
    for style in styles:
        nearest: dict[int, list[re.Match[str]]] = {}
        best: list[re.Match[str]] = []
        for match in reversed(list(style.finditer(text))):
            number = int(match[1]) if match[1].isdigit() else POSITIONS[match[1]] + 1
            nearest[number] = chain = [match, *nearest.get(number + 1, ())]
            if number == 1 and len(chain) > len(best) and not (from_start and match.start()):
                best = chain
        if len(best) > 1:
            yield best


def _options(text: str, chain: list[re.Match[str]]) -> Options:
    ends = [match.start() for match in chain[1:]] + [len(text)]
    return tuple(
        Option(match[1].upper(), text[match.end() : end].strip())
        for match, end in zip(chain, ends, strict=True)
    )
