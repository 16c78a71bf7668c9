"""What a workspace holds that nothing needs: leftovers of crashes, and caches that no run uses."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import time

from filelock import Timeout

from qa_bench.files.cache import LOCKS, STAMPS
from qa_bench.files.writing import PARTIAL, REPLACED, remove_folder, restore, target_of
from qa_bench.models.kept_replies import REPLIES
from qa_bench.runs.store import stored_manifests
from qa_bench.runs.workspace import UNFINISHED, Workspace

_ENTRY = re.compile(r"[0-9a-f]{32}")
# A single file is written with no lock, and in far less time than this.
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Leftover:
    path: Path
    what: str
    size: int


def clean(workspace: Workspace, *, remove: bool = False) -> list[Leftover]:
    """Find the leftovers, and delete them if asked. Whatever a live command holds is left out."""
    cache, found = workspace.cache, []
    if not any(path.exists() for path in (workspace.runs, workspace.indexes, cache.root)):
        return []
    # Holds come first: a command lets go of an entry only once its run, which names it, is saved.
    with cache.holds() as is_held:
        workspace.finished(workspace.indexes)
        used = {
            cache.root / e for _, manifest in stored_manifests(workspace) for e in manifest.cache
        }
        for path, target, what in _folders(workspace):
            if path in used or is_held(target):
                continue
            with suppress(Timeout), cache.lock_for(target).acquire(blocking=False):
                if path.exists():
                    found.append(Leftover(path, what, _size(path)))
                    if remove:
                        (remove_folder if path == target else restore)(target)
    for file in _abandoned_files(workspace):
        if not any(leftover.path in file.parents for leftover in found):
            found.append(Leftover(file, "half-written file", _size(file)))
            if remove:
                file.unlink(missing_ok=True)
    return found


def _folders(workspace: Workspace) -> Iterator[tuple[Path, Path, str]]:
    """Each folder that may be left over, the folder whose lock guards it, and what it is."""
    spared = (LOCKS, STAMPS, REPLIES)  # replies were paid for, and cannot be made again for nothing
    kinds = [
        k for k in sorted(workspace.cache.root.glob("*")) if k.is_dir() and k.name not in spared
    ]
    for parent in (workspace.runs, workspace.indexes, *kinds):
        for path in sorted(path for path in parent.glob("*") if path.is_dir()):
            if path.name.startswith(".") and path.suffix in (PARTIAL, REPLACED):
                what = "half-written" if path.suffix == PARTIAL else "replaced by a newer one"
                yield path, target_of(path), what
            elif parent.name == UNFINISHED and _ENTRY.fullmatch(path.name):
                yield path, path, "interrupted run, which could still go on"
            elif parent in kinds and _ENTRY.fullmatch(path.name):
                yield path, path, "cache that no run uses"


def _abandoned_files(workspace: Workspace) -> Iterator[Path]:
    folders = ("runs/*", "reports/*", "audits", f"{workspace.cache.root.name}/*/*")
    for file in sorted(
        f for folder in folders for f in workspace.root.glob(f"{folder}/.*{PARTIAL}")
    ):
        with suppress(FileNotFoundError):
            if (
                _ENTRY.fullmatch(file.stem[1:])
                and time() - file.stat().st_mtime > _ABANDONED_SECONDS
            ):
                yield file


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
