"""Passages' ids: telling them from text, making them up, and finding a repeated one."""

import re
from array import array

_MADE_UP = re.compile(r"#+\d+")
_LEADING = re.compile(r'\s*"?([^\s,;|"]{1,200})"? ?([\t,;|])(?=( ?)\S)')


def leading_id(line: str) -> tuple[str, str] | None:
    """The id that a line seems to begin with, and the separator after it.

    Neither "However, …" nor "1,000 metres …" has one.
    """
    match = _LEADING.match(line)
    if not match or re.match(r"\s*\d{1,3},\d{3}\b", line):
        return None
    return (match[1], match[2]) if not match[3] or re.search(r"\d", match[1]) else None


def made_up_id(number: int) -> str:
    """The id of the corpus's `number`th passage. No file name is in it, so files can be renamed."""
    return f"#{number}"


def own_id(id_: str) -> str:
    """A record's own id, with one more "#" if it could be taken for a made-up one."""
    return f"#{id_}" if id_[0] == "#" and _MADE_UP.fullmatch(id_) else id_


class IdHashes:
    """The hashes of the ids seen so far, in eight bytes a passage."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._next_check = 100_000

    def add(self, id_: str) -> bool:
        """Take an id, and tell whether a check is due: each time the count has doubled."""
        self._hashes.append(hash(id_))
        return len(self._hashes) >= self._next_check

    def repeated(self) -> set[int]:
        """Some of the hashes that came more than once. Two ids may share one by chance."""
        import numpy as np

        self._next_check = 2 * len(self._hashes)
        hashes = np.frombuffer(self._hashes, np.int64)
        hashes.sort()
        return set(hashes[1:][hashes[1:] == hashes[:-1]][:100_000].tolist())
