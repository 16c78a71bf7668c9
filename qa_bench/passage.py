"""The unit of a corpus, the ids that say where it was cut, and which ones hold a text or span."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

Span = tuple[int, int]
"""Start and end, in characters of a document's text."""

_PIECE = re.compile(r"(.+)#(\d{1,15})-(\d{1,15})", re.DOTALL | re.ASCII)
_SIGNS = re.compile(r"(?<!\w)[-+−](?=\d)")
_LEAST_OVERLAP = 12
"""Characters. Fewer may be shared by chance."""


class Passage(NamedTuple):
    """A piece of text that a retriever can return."""

    id: str
    text: str
    source: str = ""
    """For a reader, such as a title or "cells.pdf, page 12". It is shown and never searched."""

    @property
    def doc(self) -> str:
        """Its document: a record's id, or a file's path within the folder that was indexed."""
        return locate(self.id)[0]

    @property
    def span(self) -> Span | None:
        """Where in the document it lies. A whole record has none."""
        return locate(self.id)[1]


def piece_id(doc: str, span: Span | None) -> str:
    """`DOC#START-END`, which names the same text under every cutting. A whole document is `DOC`."""
    return f"{doc}#{span[0]}-{span[1]}" if span else doc


def locate(id_: str) -> tuple[str, Span | None]:
    """The reverse of `piece_id`."""
    if "#" in id_ and (match := _PIECE.fullmatch(id_)) and int(match[2]) < int(match[3]):
        return match[1], (int(match[2]), int(match[3]))
    return id_, None


class Holders(NamedTuple):
    """The passages that hold a text or a span."""

    passages: list[Passage]
    whole: bool = True
    """Whether each holds all of it. Otherwise it was cut across them."""
    share: float = 1
    """How much of it they hold between them."""


def holding_text(text: str, candidates: Sequence[Passage]) -> Holders:
    """Those that equal the text or, failing that, hold it, or across which it was cut.

    Case, spacing and punctuation are ignored.
    """
    if exact := [passage for passage in candidates if passage.text.strip() == text.strip() != ""]:
        signs = _SIGNS.findall(text)  # "-1" is not "+1"
        candidates = [*exact, *(p for p in candidates if _SIGNS.findall(p.text) == signs)]
    wanted, letters = "".join(words(text)), {p: "".join(words(p.text)) for p in candidates}
    if equal := [passage for passage, own in letters.items() if own == wanted]:
        return Holders(equal if wanted else [])
    if len(wanted) < _LEAST_OVERLAP:  # "ice" is not in "justice"
        spaced = f" {' '.join(words(text))} "
        return Holders([p for p in letters if spaced in f" {' '.join(words(p.text))} "])
    if inside := [passage for passage, own in letters.items() if wanted in own]:
        return Holders(inside)
    shared = [(*span, p) for p, own in letters.items() for span in _shared(wanted, own)]
    return _chain(shared, len(wanted))


def holding_span(span: Span, pieces: Sequence[Passage]) -> Holders:
    """Of one document's passages: that which is the span, or those that hold it, or share it."""
    first, length = span[0], span[1] - span[0]
    if exact := [passage for passage in pieces if passage.span == span]:
        return Holders(exact)
    spans = ((*(passage.span or (0, len(passage.text))), passage) for passage in pieces)
    shared = [(max(start - first, 0), min(end - first, length), p) for start, end, p in spans]
    shared = [each for each in shared if each[1] - each[0] >= min(_LEAST_OVERLAP, length / 2)]
    inside = [passage for start, end, passage in shared if end - start == length]
    return Holders(inside) if inside else _chain(shared, length)


@lru_cache(maxsize=4096)
def words(text: str) -> Sequence[str]:
    """A decimal point stays, so that 1.5 is not 15 once the words are joined."""
    pattern = r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:(?<=\d)\.\d[^\W_\u3040-\u9fff]*)*"
    return re.findall(pattern, normalize("NFKC", text).casefold())


def overlaps(wanted: str, own: str) -> list[tuple[int, int, int]]:
    """The stretches of `wanted` that `own` holds: start, end, and start in `own`."""
    spans = [(0, len(wanted))] if wanted in own else _shared(wanted, own)
    return [(start, end, own.find(wanted[start:end])) for start, end in spans]


def _chain(shared: list[tuple[int, int, Passage]], length: int) -> Holders:
    """The fewest passages that cover all that these stretches do."""
    chain, reached, covered = [], 0, 0
    while shared := [each for each in shared if each[1] > reached]:
        start, end, passage = min(shared, key=lambda each: (max(each[0], reached), -each[1]))
        chain.append(passage)
        covered, reached = covered + end - max(start, reached), end
    return Holders(list(dict.fromkeys(chain)), False, covered / length)


def _shared(wanted: str, own: str) -> Iterator[Span]:
    """The stretches of `wanted` that a passage ends with, starts with, or is."""
    for start in _places(wanted[:_LEAST_OVERLAP], own):
        if wanted.startswith(own[start:]):
            yield 0, len(own) - start
    for start in _places(own[:_LEAST_OVERLAP], wanted) if len(own) >= _LEAST_OVERLAP else ():
        if own.startswith(wanted[start : start + len(own)]):
            yield start, min(start + len(own), len(wanted))


def _places(part: str, text: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place
