"""The unit of a corpus, and the ids that say where it was cut."""

import re
from typing import NamedTuple

Span = tuple[int, int]
"""Start and end, in characters of a document's text."""

_PIECE = re.compile(r"(.+)#(\d{1,15})-(\d{1,15})", re.DOTALL | re.ASCII)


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
