"""Options that share one cell, as in "(A) ice (B) steam"."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from qa_bench.exam import Option
from qa_bench.exams.draft import letter

_STYLES = [
    re.compile(form.format(mark))
    for mark in ("[A-Z]", "[a-z]", r"[1-9]\d?")
    for form in (r"[(（]({})[)）]", r"(?<!\S)({})[)．、]", r"(?<!\S)({})[.:](?=\s|[^\x00-\x7f])")
]
# These stand in formulas too, so they are marks only where there are no others.
_RARE_STYLES = [
    re.compile(r"(?<!\S)\[([A-Za-z])\]\s+(?=[^\s|;\[])"),
    re.compile(r"(?:^|\s,\s)([a-z]) \)"),
]
_HEADING = re.compile(r"\n[ \t]*(?:options|choices|answer choices)[ \t]*:$", re.IGNORECASE)
_LITERAL = re.compile(r"\[[^\[].*\]|\{['\"].*\}", re.DOTALL)
# pandas and `datasets` write a list into a CSV file as NumPy prints it: ['ice' 'steam'].
_NUMPY = re.compile(
    r"""((?P<quote>['"])(?:(?!(?P=quote))[^\\]|\\.)*+(?P=quote)?)(?P<gap>\s+(?=['"]))?"""
    r"|array(?=\()|,\s*+dtype=[^()]*"
)


def split_stem(text: str) -> tuple[str, tuple[Option, ...]]:
    """A question's own words, and the marked options that follow them; none if there are none."""
    chains = []
    for found in _chains(text, _STYLES):
        # The stem may hold a list of its own, which is as a rule numbered or in another style.
        if len(found) > 2 and found[0].re is _STYLES[0]:
            chains = [found]
            break
        chains.append(found)
    chains = chains or list(_chains(text, _RARE_STYLES[:1]))
    lettered = [chain for chain in chains if len(chain) > 2 and chain[0][1].isalpha()]
    chain = max(lettered or chains, key=lambda c: (len(c), c[0].start()), default=None)
    if not chain:
        return text, ()
    return _HEADING.sub("", text[: chain[0].start()].strip()).strip(), _options(text, chain)


def split_cell(text: str, separators: str) -> tuple[Option, ...] | list[Any] | dict[Any, Any]:
    """A cell of nothing but options: marked, written as Python or JSON, or between separators."""
    for chain in _chains(text, _STYLES + _RARE_STYLES, from_start=True):
        return _options(text, chain)
    if _LITERAL.fullmatch(text):
        try:
            value = ast.literal_eval(
                _NUMPY.sub(lambda m: (m[1] or "") + "," * bool(m["gap"]), text)
            )
            if isinstance(value, dict):
                return value
            return [item if isinstance(item, dict) else str(item) for item in value]
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            inner = text[1:-1].strip()
            if inner.startswith(("'", '"', "{")):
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
            number = int(match[1]) if match[1].isdigit() else ord(match[1].upper()) - 64
            nearest[number] = chain = [match, *nearest.get(number + 1, ())]
            if number == 1 and len(chain) > len(best) and not (from_start and match.start()):
                best = chain
        if len(best) > 1:
            yield best


def _options(text: str, chain: list[re.Match[str]]) -> tuple[Option, ...]:
    ends = [match.start() for match in chain[1:]] + [len(text)]
    return tuple(
        Option(match[1] if match[1].isdigit() else letter(i), text[match.end() : end].strip())
        for i, (match, end) in enumerate(zip(chain, ends, strict=True))
    )
