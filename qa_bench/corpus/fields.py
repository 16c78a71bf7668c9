"""Which field or column of a record is its text, its id and its title."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

TEXT_NAMES = ("contents", "text", "content", "passage", "body", "segment", "sentence", "fact")
_ID_NAMES = ("id", "docid", "docno", "pid", "passageid", "documentid")


class Fields(NamedTuple):
    """The names as the file spells them; None where it has no such field."""

    text: str | None
    id: str | None
    title: str | None


@lru_cache(maxsize=64)
def find_fields(names: tuple[str, ...]) -> Fields:
    """Match names whatever their case, spaces and underscores."""
    spelt = {re.sub(r"[\s_-]", "", name).lower(): name for name in names}

    def first(wanted: Iterable[str]) -> str | None:
        return next((spelt[name] for name in wanted if name in spelt), None)

    return Fields(first(TEXT_NAMES), first(_ID_NAMES), first(["title"]))
