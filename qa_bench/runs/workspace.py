"""Where things live in a workspace, and what they may be called."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest
from qa_bench.files.manifests import DamagedError
from qa_bench.files.writing import REPLACED, restore, target_of

_NOT_IN_FILE_NAMES = re.compile(r'[/\\<>:"|?*%\x00-\x1f]')
_LONGEST_NAME = 200
UNFINISHED = "unfinished"
_T = TypeVar("_T")


class Workspace:
    """A folder with `runs/`, `indexes/` and a cache. Each is made when it is first written."""

    def __init__(self, root: str | Path = ".") -> None:
        self.root = Path(root)
        self.runs, self.indexes = self.root / "runs", self.root / "indexes"
        if self.root.is_file():
            raise QABenchError(f"The workspace {root} is a file. Name a folder.")

    @property
    def cache(self) -> Cache:
        return Cache(self.root / ".qa_bench_cache")

    def command(self, *words: str) -> str:
        """A command to print, which works on this workspace."""
        flag = ["--workspace", str(self.root)] * (self.root.resolve() != Path.cwd())
        return shlex.join(["qa-bench", *words, *flag])

    def unfinished(self, identity: str) -> Path:
        """Where a job's finished batches wait until its run is saved."""
        return self.cache.root / UNFINISHED / identity[:32]

    def begun(self, system: str, name: str | None) -> Path:
        """It holds an entry for each try at a system with unseen inputs, until its run is saved."""
        return self.cache.root / "begun" / digest([system, name])[:12]

    def run_folder(self, name: str) -> Path:
        return self.runs / folder_name(name)

    def index_folder(self, name: str) -> Path:
        return self.indexes / folder_name(name)

    def finished(self, parent: Path) -> list[Path]:
        """The folders in `runs` or `indexes`, without work in progress."""
        for replaced in parent.glob(f".*{REPLACED}"):
            if not (target := target_of(replaced)).exists():
                with self.cache.lock(target):
                    restore(target)
        return sorted(path for path in parent.glob("[!.]*") if path.is_dir())

    def read(self, folder: Path, reader: Callable[[Path], _T]) -> _T:
        """Read a run or an index. One that is being replaced just now only seems damaged."""
        try:
            return reader(folder)
        except DamagedError:
            if folder.parent in (self.runs, self.indexes):
                with suppress(OSError), self.cache.lock(folder):  # we may have no right to write
                    return reader(folder)
            raise


def folder_name(name: str) -> str:
    """A name as one path component: what file systems forbid is percent-encoded."""
    if not name.strip() or name.startswith((".", "/", "\\")) or ".." in re.split(r"[/\\]", name):
        raise QABenchError(f'"{name}" is a path, not a name. Give a plain name, such as "bm25-v2".')
    encoded = _NOT_IN_FILE_NAMES.sub(lambda match: quote(match[0], safe=""), name)
    if len(encoded.encode(errors="replace")) > _LONGEST_NAME:
        raise QABenchError(f'The name "{name[:30]}…" is over {_LONGEST_NAME} bytes. Shorten it.')
    return encoded
