"""Records by key in the cache, for what is learnt a little at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from qa_bench.progress import log
from qa_bench.workspace.cache import Cache

AMONG = "key IN (SELECT value FROM json_each(?))"
"""A condition whose parameter is a JSON list, which may hold any number of keys."""


@contextmanager
def open_database(cache: Cache, file: Path, tables: str) -> Iterator[sqlite3.Connection]:
    """Only ever a short cut, so one that is damaged or has no room is dropped, with no error."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with cache.lock(file.parent):
        for _ in range(2):
            try:
                with closing(sqlite3.connect(file)) as database:
                    database.executescript(tables)
                break
            except sqlite3.DatabaseError:
                file.unlink(missing_ok=True)
        try:
            with closing(sqlite3.connect(file)) as database, database:
                yield database
        except (sqlite3.DatabaseError, ValueError, LookupError, TypeError) as error:
            log.debug("%s is dropped: %s", file, error)
            file.unlink(missing_ok=True)
