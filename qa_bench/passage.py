"""The unit of a corpus."""

from typing import NamedTuple


class Passage(NamedTuple):
    """A piece of text that a retriever can return.

    `source` tells a reader where it came from, such as a title or "cells.pdf, page 12". It is
    shown with the evidence and never searched.
    """

    id: str
    text: str
    source: str = ""
