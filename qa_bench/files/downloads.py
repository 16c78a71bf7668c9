"""Public files, fetched once into the user's cache. What lies there under its own name is whole."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from shutil import which
from typing import NamedTuple
from urllib.request import urlopen

from filelock import FileLock
from platformdirs import user_cache_path

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest_path
from qa_bench.files.writing import PARTIAL, atomic_folder, remove_folder
from qa_bench.progress import log, progress

_PATIENCE = 60
"""Seconds of silence after which a download is given up."""


class Download(NamedTuple):
    url: str
    sha256: str

    @property
    def path(self) -> Path:
        return _cache() / self.url.rpartition("/")[2]


class UnreachableError(QABenchError):
    """A download failed. The message says what to fetch, and where to put it."""


def fetch_file(download: Download) -> Path:
    file = download.path
    with _lock(file):
        if not file.exists():
            partial = file.with_name(f".{file.name}{PARTIAL}")
            try:
                _save(download.url, partial)
                _check(partial, download, f"What came from {download.url}", "Try again later.")
                partial.replace(file)
            except (OSError, HTTPException) as error:
                raise UnreachableError(
                    f"Could not download {download.url} ({getattr(error, 'reason', error)}). "
                    f"Fetch it on another machine, and put it at {file}."
                ) from error
            finally:
                partial.unlink(missing_ok=True)
        _check(file, download, str(file), "Delete it, and it is fetched again.")
    return file


def fetch_text(repository: str, commit: str, patterns: Sequence[str]) -> Path:
    """A folder with just the files of a GitHub repository's commit that fit the patterns."""
    folder = _cache() / "github" / repository / commit
    steps = [
        ["init", "-q"],
        ["remote", "add", "origin", f"https://github.com/{repository}.git"],
        ["sparse-checkout", "set", "--no-cone", *(f"/{pattern}" for pattern in patterns)],
        ["fetch", "-q", "--depth", "1", "--filter=blob:none", "origin", commit],
        ["checkout", "-q", "FETCH_HEAD"],
    ]
    with _lock(folder):
        if not folder.exists():
            log.info("Fetching the text of %s.", repository)
            with atomic_folder(folder) as staging:
                for step in steps:
                    if cause := _git(staging, step):
                        commands = " && ".join(shlex.join(["git", *each]) for each in steps)
                        raise UnreachableError(
                            f"Could not fetch {repository} ({cause}). On another machine, run "
                            f"this in an empty folder, and put that folder at {folder}: {commands}"
                        )
                remove_folder(staging / ".git")
    if lacking := [pattern for pattern in patterns if not any(folder.glob(pattern))]:
        raise QABenchError(f"{folder} has no {lacking[0]}. Delete it, and it is fetched again.")
    return folder


def _cache() -> Path:
    return user_cache_path("qa-bench")


def _is_offline() -> bool:
    """Hugging Face's switch stands for all our downloads."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


@contextmanager
def _lock(target: Path) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def _save(url: str, file: Path) -> None:
    if _is_offline():
        raise OSError("HF_HUB_OFFLINE is set")
    log.info("Downloading %s.", url)
    with urlopen(url, timeout=_PATIENCE) as response, file.open("wb") as stream:
        size = response.headers.get("Content-Length", "")
        with progress("Downloading", int(size) if size.isdecimal() else None, "bytes") as advance:
            while block := response.read(2**16):
                advance(stream.write(block))


def _check(file: Path, download: Download, what: str, fix: str) -> None:
    if digest_path(file) != download.sha256:
        raise QABenchError(f"{what} does not have the SHA-256 {download.sha256}. {fix}")


def _git(folder: Path, words: Sequence[str]) -> str | None:
    """Why it failed, if it did."""
    if not which("git"):
        return "git is not installed"
    # Inside a hook, these would turn git on the user's own repository.
    ours = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in ours}
    env |= {"GIT_TERMINAL_PROMPT": "0"} | ({"GIT_ALLOW_PROTOCOL": "file"} if _is_offline() else {})
    settings = ("core.autocrlf=false", "http.lowSpeedLimit=1", f"http.lowSpeedTime={_PATIENCE}")
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    return (said.removeprefix("fatal: ").rstrip(".") or "git failed") if done.returncode else None
