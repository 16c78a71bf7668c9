"""An endpoint's replies, which cost money: each is written as it arrives, in its own file."""

import gzip
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import BaseFileLock, FileLock

from qa_bench.files.hashing import digest
from qa_bench.files.writing import write_file
from qa_bench.parts.declaration import Context

REPLIES = "replies"


class ReplyCache:
    """Records by what was asked. Another command's are used only on request."""

    def __init__(self, context: Context, endpoint: str, model: str) -> None:
        self._folder = context.cache.path(REPLIES, [endpoint, model])
        self._command, self._reuse = context.command or uuid4().hex, context.reuse

    def get(self, asked: object) -> dict[str, Any] | None:
        with suppress(OSError, EOFError, ValueError, zlib.error):  # absent, or damaged
            record: dict[str, Any] = json.loads(gzip.decompress(self._file(asked).read_bytes()))
            if self._reuse or record["command"] == self._command:
                return record
        return None

    def put(self, asked: object, record: dict[str, Any]) -> None:
        text = json.dumps({**record, "command": self._command})
        write_file(self._file(asked), gzip.compress(text.encode(), compresslevel=3))

    def lock(self, asked: object) -> BaseFileLock:
        """Held while asking, so that two threads or workers never both pay for one request."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._file(asked).with_suffix(".lock"))

    def spend(self, amount: float = 0) -> float:
        """Add to what this command has spent, in whichever process, and return the total."""
        with self.lock(self._command):
            record = self.get(self._command) or {"spent": 0}
            if amount:
                self.put(self._command, {"spent": record["spent"] + amount})
        return float(record["spent"] + amount)

    def _file(self, asked: object) -> Path:
        return self._folder / f"{digest(asked)[:32]}.gz"
