"""Rankings kept in the cache by question, so that runs which share a retrieval compute it once."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from qa_bench.exam import Question
from qa_bench.files.cache import AMONG, Cache, open_database
from qa_bench.files.hashing import digest
from qa_bench.retrieval.retriever import Hit, Hits

Rows = dict[str, dict[str, Hits]]
"""By each question's key, and then by each option's text."""

_TABLES = """
CREATE TABLE IF NOT EXISTS rankings (key TEXT PRIMARY KEY, depth INTEGER, command TEXT, hits TEXT);
CREATE TABLE IF NOT EXISTS passages (key TEXT PRIMARY KEY, passage TEXT);
"""


@dataclass(frozen=True)
class Rankings:
    cache: Cache
    folder: Path
    command: str
    trusted: bool
    """Whether what an earlier command found counts too."""

    def find(
        self,
        questions: Sequence[Question],
        k: int,
        depth: int,
        search: Callable[[Sequence[Question], int], list[list[Hits]]],
    ) -> list[list[Hits]]:
        """Each option's best `k` hits. What is not kept is searched for, to `depth`, and kept."""
        # Not by the order of the options, which a rotation changes.
        keys = [
            digest([q.id, q.stem, q.context, sorted(o.text for o in q.options)]) for q in questions
        ]
        with self.cache.lock(self.folder / digest(keys)):
            rows = self._read(keys, k)
            if new := {key: q for key, q in zip(keys, questions, strict=True) if key not in rows}:
                for key, row in zip(new, search(list(new.values()), depth), strict=True):
                    rows[key] = dict(zip((o.text for o in new[key].options), row, strict=True))
                self._write({key: rows[key] for key in new}, depth)
        asked = zip(keys, questions, strict=True)
        return [[rows[key][option.text][:k] for option in q.options] for key, q in asked]

    def _read(self, keys: Sequence[str], k: int) -> Rows:
        with self._open() as database:
            usable = "depth >= ? AND (? OR command = ?)"
            query = f"SELECT key, hits FROM rankings WHERE {AMONG} AND {usable}"
            found = database.execute(query, (json.dumps(keys), k, self.trusted, self.command))
            rows = {key: {text: hits[:k] for text, hits in json.loads(row)} for key, row in found}
            wanted = {each for row in rows.values() for hits in row.values() for each, _ in hits}
            query = f"SELECT key, passage FROM passages WHERE {AMONG}"
            found = database.execute(query, (json.dumps(list(wanted)),))
            held = {key: Hit(*json.loads(passage)) for key, passage in found}
            return {
                key: {
                    t: [held[each]._replace(score=s) for each, s in hits] for t, hits in row.items()
                }
                for key, row in rows.items()
            }
        return {}  # it was damaged

    def _write(self, rows: Rows, depth: int) -> None:
        hits = (hit for row in rows.values() for each in row.values() for hit in each)
        keys = {hit: digest(hit)[:16] for hit in {hit._replace(score=0) for hit in hits}}
        packed = {
            key: [
                (t, [(keys[h._replace(score=0)], h.score) for h in each]) for t, each in row.items()
            ]
            for key, row in rows.items()
        }
        with self._open() as database:
            passages = ((key, json.dumps(hit)) for hit, key in keys.items())
            database.executemany("INSERT OR IGNORE INTO passages VALUES (?, ?)", passages)
            rankings = ((key, depth, self.command, json.dumps(row)) for key, row in packed.items())
            database.executemany("INSERT OR REPLACE INTO rankings VALUES (?, ?, ?, ?)", rankings)

    def _open(self) -> AbstractContextManager[sqlite3.Connection]:
        return open_database(self.cache, self.folder / "rankings.sqlite", _TABLES)
