"""Things that are costly to make and safe to delete, stored by content hash."""

import json
import sqlite3
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

from qa_bench.files.hashing import digest
from qa_bench.files.writing import atomic_folder, restore
from qa_bench.progress import log

FORMAT = 1
CONTENTS = ".contents.json"
LOCKS, STAMPS = "locks", "corpus-stamps"
_HELD = "held"
_TABLE = "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB)"


@dataclass(frozen=True, eq=False)
class Cache:
    """Entries are folders, `<root>/<kind>/<hash>`. They hold no pickle.

    An entry that was asked for is held, out of `clean`'s reach, for as long as this object lives.
    """

    root: Path
    used: set[str] = field(default_factory=set)
    """The entries asked for through this object, as `<kind>/<hash>`."""

    def path(self, kind: str, key: object) -> Path:
        """Where the entry for `key`, any JSON value, belongs."""
        entry = f"{kind}/{digest([FORMAT, key])[:32]}"
        self.use(entry)
        return self.root / entry

    def folder(self, kind: str, key: object, build: Callable[[Path], object]) -> Path:
        """The entry for `key`. Unless there is a whole one, `build` fills an empty folder, once."""
        path = self.path(kind, key)
        if not _is_whole(path):
            with self.lock(path):
                restore(path)
                if not _is_whole(path):
                    if path.exists():
                        log.warning("The cache entry %s is damaged, so it is made again.", path)
                    with atomic_folder(path) as staging:
                        build(staging)
                        _list_contents(staging)
        return path

    def table(self, kind: str, key: object) -> "Table":
        """The entry for `key`, as many small values that are added to over time."""
        return Table(self, self.path(kind, key))

    def use(self, entry: str) -> None:
        """Record and hold an entry."""
        if entry not in self.used:
            self.hold(self.root / entry)
            self.used.add(entry)

    def hold(self, target: Path) -> Path:
        """Lock a file of our own that names `target`, and return it. Many may hold one target."""
        file = self.root.absolute() / LOCKS / _HELD / f"{_lock_name(target)}-{uuid4().hex}"
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(file, thread_local=False)
        with self.lock(self.root / LOCKS):
            lock.acquire()
        weakref.finalize(self, _let_go, lock)
        return file

    @contextmanager
    def holds(self) -> Iterator[Callable[[Path], bool]]:
        """Yield a test of whether a live command holds a target. No new hold begins meanwhile."""
        with self.lock(self.root / LOCKS):
            held = set()
            for file in (self.root / LOCKS / _HELD).glob("*"):
                lock = FileLock(file)
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    held.add(file.name.partition("-")[0])
                else:
                    _let_go(lock)  # its command was killed
            yield lambda target: _lock_name(target) in held

    def lock_for(self, target: Path) -> BaseFileLock:
        """The lock that guards a run, an index or an entry against other processes."""
        (self.root / LOCKS).mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / LOCKS / _lock_name(target))

    @contextmanager
    def lock(self, target: Path) -> Iterator[None]:
        """Hold `target`'s lock, saying so if that means waiting."""
        lock = self.lock_for(target)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another run or command that is writing %s.", target)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


@dataclass(frozen=True)
class Table:
    """Bytes by key. Only ever a short cut: one that is damaged or has no room is dropped."""

    cache: Cache
    folder: Path

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Those of these keys that it has."""
        query = "SELECT key, value FROM kept WHERE key IN (SELECT value FROM json_each(?))"
        with self._open() as database:
            return dict(database.execute(query, [json.dumps(list(keys))]))
        return {}

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", values.items())

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        file = self.folder / "table.sqlite"
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.cache.lock(self.folder):
            try:
                with closing(sqlite3.connect(file)) as database:
                    database.execute(_TABLE)
            except sqlite3.DatabaseError:
                file.unlink(missing_ok=True)
            try:
                with closing(sqlite3.connect(file)) as database, database:
                    yield database
            except sqlite3.DatabaseError as error:
                log.debug("%s is dropped: %s", file, error)
                file.unlink(missing_ok=True)


def checksum(file: Path, size: int) -> int:
    """The CRC-32 of a file's first `size` bytes."""
    total = 0
    with file.open("rb") as stream:
        while size and (block := stream.read(min(size, 2**20))):
            total, size = zlib.crc32(block, total), size - len(block)
    return total


def _lock_name(target: Path) -> str:
    return digest([target.parent.name, target.name])[:32]


def _let_go(lock: BaseFileLock) -> None:
    with suppress(OSError):  # the workspace may be gone by now
        lock.release()
        Path(lock.lock_file).unlink()


def _list_contents(folder: Path) -> None:
    files = {
        file.relative_to(folder).as_posix(): [s.st_size, s.st_mtime_ns, checksum(file, s.st_size)]
        for file in folder.rglob("*")
        if file.is_file() and (s := file.stat())
    }
    (folder / CONTENTS).write_text(json.dumps({"format": FORMAT, "files": files}), "utf-8")


def _is_whole(folder: Path) -> bool:
    """An entry may be gigabytes, so a file is read only if it was touched or copied since."""
    try:
        files = json.loads((folder / CONTENTS).read_bytes())["files"]
        for name, (size, written, expected) in files.items():
            now = (folder / name).stat()
            if now.st_size != size:
                return False
            if now.st_mtime_ns != written and checksum(folder / name, size) != expected:
                return False
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
    return True
