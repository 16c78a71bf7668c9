"""Where things live in a workspace, and what they may be called."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from qa_bench.errors import QABenchError
from qa_bench.workspace.atomic import REPLACED, restore
from qa_bench.workspace.cache import Cache

_NOT_IN_FILE_NAMES = re.compile(r'[/\\<>:"|?*%\x00-\x1f]')
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Workspace:
    """A folder with `runs/`, `indexes/` and a cache. Each is made when it is first written."""

    root: Path = Path()

    def __post_init__(self) -> None:
        if self.root.is_file():
            raise QABenchError(f"The workspace {self.root} is a file. Name a folder.")

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def indexes(self) -> Path:
        return self.root / "indexes"

    @property
    def cache(self) -> Cache:
        return Cache(self.root / ".qa_bench_cache")

    def run_folder(self, name: str) -> Path:
        return self.runs / folder_name(name)

    def index_folder(self, name: str) -> Path:
        return self.indexes / folder_name(name)

    def finished(self, parent: Path) -> list[Path]:
        """The folders in `runs` or `indexes`, without work in progress."""
        for replaced in parent.glob(f".*{REPLACED}"):
            target = parent / replaced.name[1:].removesuffix(REPLACED)
            if not target.exists():
                with self.cache.lock(target):
                    restore(target)
        return sorted(path for path in parent.glob("[!.]*") if path.is_dir())


def folder_name(name: str) -> str:
    """A name as one path component: what file systems forbid is percent-encoded."""
    if not name.strip() or name.startswith((".", "/", "\\")) or ".." in re.split(r"[/\\]", name):
        raise QABenchError(f'"{name}" is a path, not a name. Give a plain name, such as "bm25-v2".')
    encoded = _NOT_IN_FILE_NAMES.sub(lambda match: quote(match[0], safe=""), name)
    if len(encoded.encode(errors="replace")) > _LONGEST_NAME:
        raise QABenchError(f'The name "{name[:30]}…" is over {_LONGEST_NAME} bytes. Shorten it.')
    return encoded
