"""Passages' ids: making them up, and finding a repeated one in eight bytes a passage."""

import re
from array import array

_MADE_UP = re.compile(r"#+\d+")


def made_up_id(number: int) -> str:
    """The id of the corpus's `number`th passage. No file name is in it, so files can be renamed."""
    return f"#{number}"


def own_id(id_: str) -> str:
    """A record's own id, with one more "#" if it could be taken for a made-up one."""
    return f"#{id_}" if id_[0] == "#" and _MADE_UP.fullmatch(id_) else id_


class IdHashes:
    """The hashes of the ids seen so far."""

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
