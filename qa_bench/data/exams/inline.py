"""Options that share one cell, as in "(A) ice (B) steam"."""

import ast
import re
from collections.abc import Iterator

from qa_bench.data.exams.draft import letter
from qa_bench.exam import Option

_STYLES = [
    re.compile(form.format(mark))
    for mark in ("[A-Z]", "[a-z]", r"[1-9]\d?")
    for form in (r"[(（]({})[)）]", r"(?<!\S)({})[)．、]", r"(?<!\S)({})[.:](?=\s|[^\x00-\x7f])")
]


def split_stem(text: str) -> tuple[str, tuple[Option, ...]]:
    """A question's own words, and the marked options that follow them; none if there are none."""
    chains = []
    for found in _chains(text):
        # The stem may hold a list of its own, which is as a rule numbered or in another style.
        if len(found) > 2 and found[0].re is _STYLES[0]:
            chains = [found]
            break
        chains.append(found)
    lettered = [chain for chain in chains if len(chain) > 2 and chain[0][1].isalpha()]
    chain = max(lettered or chains, key=lambda c: (len(c), c[0].start()), default=None)
    return (text[: chain[0].start()].strip(), _options(text, chain)) if chain else (text, ())


def split_cell(text: str) -> tuple[Option, ...] | list[str]:
    """A cell of nothing but options: marked, written as a list, or between separators."""
    for chain in _chains(text, from_start=True):
        return _options(text, chain)
    if re.fullmatch(r"\[[^\[].*\]", text, re.DOTALL):
        try:
            return [str(item).strip() for item in ast.literal_eval(text)]
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return [text]
    separator = next((mark for mark in "\n|;" if mark in text), "\n")
    return [part.strip() for part in text.split(separator) if part.strip()]


def _chains(text: str, from_start: bool = False) -> Iterator[list[re.Match[str]]]:
    """For each style of mark, its longest run A, B, C, …; of two as long, the later."""
    for style in _STYLES:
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
