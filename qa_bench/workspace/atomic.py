"""Writes that a crash leaves either whole or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

PARTIAL = ".partial"
REPLACED = ".replaced"


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `target` if the block ends well. Hold `target`'s lock."""
    staging, replaced = _beside(target, PARTIAL), _beside(target, REPLACED)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        for file in staging.rglob("*"):
            if file.is_file():
                _flush(file)
        if target.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            target.rename(replaced)
        staging.rename(target)
    finally:
        restore(target)
        shutil.rmtree(staging, ignore_errors=True)


def restore(target: Path) -> None:
    """Settle a replacement that was cut short between its two renames. Hold `target`'s lock."""
    replaced = _beside(target, REPLACED)
    if target.exists():
        shutil.rmtree(replaced, ignore_errors=True)
    elif replaced.exists():
        replaced.rename(target)


def write_file(target: Path, content: str | bytes) -> None:
    """Write a whole file, text as UTF-8, making its folder if need be."""
    staging = target.with_name(f".{uuid4().hex}{PARTIAL}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        staging.write_bytes(content.encode() if isinstance(content, str) else content)
        _flush(staging)
        staging.replace(target)
    finally:
        with suppress(FileNotFoundError):
            staging.unlink()


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}{suffix}")


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
