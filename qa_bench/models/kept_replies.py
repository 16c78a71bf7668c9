"""Replies cost time or money, so each is written as it arrives, and none is ever overwritten."""

import gzip
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import BaseFileLock, FileLock

from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest
from qa_bench.files.writing import write_file
from qa_bench.parts.declaration import Context

REPLIES = "replies"
_UNFINISHED = "unfinished"

Record = dict[str, Any]
Serves = Callable[[Record], bool]


def finish_command(cache: Cache, command: str) -> None:
    """From now on its replies are a finished run's, which the next command does not go on from."""
    (cache.root / REPLIES / _UNFINISHED / command).unlink(missing_ok=True)


class KeptReplies:
    """Records by what was asked of one `source`: a file for each request, a line for each reply.

    A command uses its own replies and those of an interrupted one. What stands behind an address
    can change, so those of a finished command are used only on request.
    """

    def __init__(self, context: Context, source: object) -> None:
        self._folder = context.cache.path(REPLIES, source)
        self._unfinished = context.cache.root / REPLIES / _UNFINISHED
        self._command = context.command or uuid4().hex
        self._reuse, self._force = context.reuse, context.force

    def find(self, asked: object, serves: Serves = bool) -> Record | None:
        """Its own, or else the newest. Looking changes nothing."""
        records = [record for record in reversed(self._read(asked)) if serves(record)]
        usable = [record for record in records if record["command"] == self._command]
        if self._reuse and not self._force:
            usable += [r for r in records if r["command"] and not self._is_unfinished(r)]
        if not self._force:
            # An error cost nothing, and its cause may have been put right since.
            usable += [r for r in records if self._is_unfinished(r) and r.get("status") == 200]
        return usable[0] if usable else None

    def fetch(self, asked: object, ask: Callable[[], Record], serves: Serves = bool) -> Record:
        """Under a lock, so that two threads or workers never both pay for one request."""
        with self._lock(asked):
            record = self.find(asked, serves) or {**ask(), "command": None}
            if record["command"] is None or self._is_unfinished(record):
                self._unfinished.mkdir(parents=True, exist_ok=True)
                (self._unfinished / self._command).touch()
                self._hand_over(asked, record, self._command)
        return record

    def set_aside(self, asked: object) -> None:
        """A reply that stopped the command must not stop the next, once the server is put right."""
        with self._lock(asked):
            if record := self.find(asked, lambda record: record["command"] == self._command):
                self._hand_over(asked, record, "")

    def spend(self, amount: float = 0) -> float:
        """Add to what this command has spent, in whichever process, and return the total."""
        with self._lock(self._command):
            spent = amount + sum(record["spent"] for record in self._read(self._command))
            if amount:
                self._write(self._command, [{"spent": spent}])
        return float(spent)

    def _is_unfinished(self, record: Record) -> bool:
        return bool(record["command"]) and (self._unfinished / record["command"]).exists()

    def _hand_over(self, asked: object, record: Record, command: str) -> None:
        if record.get("command") != command:
            others = [other for other in self._read(asked) if other != record]
            self._write(asked, [*others, {**record, "command": command}])

    def _read(self, asked: object) -> list[Record]:
        try:
            lines = gzip.decompress(self._file(asked).read_bytes()).splitlines()
            return [json.loads(line) for line in lines]
        except (OSError, EOFError, ValueError, zlib.error):  # absent, or damaged
            return []

    def _write(self, asked: object, records: list[Record]) -> None:
        lines = "\n".join(map(json.dumps, records))
        write_file(self._file(asked), gzip.compress(lines.encode(), compresslevel=3))

    def _lock(self, asked: object) -> BaseFileLock:
        self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._file(asked).with_suffix(".lock"))

    def _file(self, asked: object) -> Path:
        return self._folder / f"{digest(asked)[:32]}.gz"
