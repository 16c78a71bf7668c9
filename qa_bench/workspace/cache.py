"""Things that are costly to make and safe to delete, stored by content hash."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from qa_bench.progress import log
from qa_bench.workspace.atomic import atomic_folder
from qa_bench.workspace.hashing import digest

FORMAT = 1


@dataclass(frozen=True)
class Cache:
    """Entries are folders, `<root>/<kind>/<hash>`. They hold no pickle."""

    root: Path
    used: set[str] = field(default_factory=set, compare=False)
    """The entries asked for through this object, as `<kind>/<hash>`."""

    def path(self, kind: str, key: object) -> Path:
        """Where the entry for `key`, any JSON value, belongs."""
        entry = f"{kind}/{digest([FORMAT, key])[:32]}"
        self.used.add(entry)
        return self.root / entry

    def folder(self, kind: str, key: object, build: Callable[[Path], object]) -> Path:
        """The entry for `key`. If there is none, `build` fills an empty folder, just once."""
        path = self.path(kind, key)
        if not path.exists():
            with self.lock(path):
                if not path.exists():
                    with atomic_folder(path) as staging:
                        build(staging)
        return path

    def lock_for(self, target: Path) -> FileLock:
        """The lock that guards a run, an index or an entry against other processes."""
        name = digest([target.parent.name, target.name])[:32]
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / name)

    @contextmanager
    def lock(self, target: Path) -> Iterator[None]:
        """Hold `target`'s lock, saying so if that means waiting."""
        lock = self.lock_for(target)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another command that is writing %s.", target)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
