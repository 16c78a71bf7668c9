"""Public files, fetched once into the user's cache. What lies there under its own name is whole."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import which
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import digest_path
from qa_bench.files.writing import atomic_folder, remove_folder
from qa_bench.progress import log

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
    url, file = download.url, download.path
    if file.exists() and digest_path(file) == download.sha256:
        return file
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_PATIENCE)
    try:
        if _is_offline():
            raise OSError("HF_HUB_OFFLINE is set")
        log.info("Downloading %s.", url)
        pooch.retrieve(url, download.sha256, file.name, file.parent, downloader=downloader)
    except OSError as error:
        raise UnreachableError(
            f"Could not download {url} ({str(error)[:200]}). Fetch it on another machine, and put "
            f"it at {file}. Its SHA-256 is {download.sha256}."
        ) from error
    except ValueError as error:
        raise QABenchError(
            f"What came from {url} does not have the SHA-256 {download.sha256}. Try again later."
        ) from error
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
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{commit}.lock")):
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
