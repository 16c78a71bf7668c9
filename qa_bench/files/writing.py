"""Writes that a crash leaves either whole or absent."""

import csv
import errno
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from qa_bench.errors import QABenchError

PARTIAL = ".partial"
REPLACED = ".replaced"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OPENING = 65_536


@contextmanager
def atomic_folder(target: Path, ours: Iterable[str] | None = None) -> Iterator[Path]:
    """Yield an empty folder that becomes `target` if the block ends well. Hold `target`'s lock.

    Where people may keep files of their own, `ours` gives the patterns of those that we wrote.
    All others stay.
    """
    staging, replaced = _beside(target, PARTIAL), _beside(target, REPLACED)
    restore(target)
    try:
        with _naming(target):
            staging.mkdir(parents=True)
            yield staging
            for file in staging.rglob("*"):
                if file.is_file():
                    _flush(file)
            if target.exists():
                if ours is not None:
                    _carry_over(target, staging, ours)
                target.rename(replaced)
            staging.rename(target)
    finally:
        restore(target)


def restore(target: Path) -> None:
    """Settle a write that was cut short, even between its two renames. Hold `target`'s lock."""
    staging, replaced = _beside(target, PARTIAL), _beside(target, REPLACED)
    if replaced.exists() and not target.exists():
        replaced.rename(target)
    _delete(staging)
    if replaced.exists():
        # Deleted under its own name, half of it could one day be restored.
        _delete(replaced.rename(staging))


def remove_folder(target: Path) -> None:
    """Delete `target` so that a crash leaves it whole or absent. Hold its lock."""
    restore(target)
    if target.exists():
        _delete(target.rename(_beside(target, PARTIAL)))


def target_of(leftover: Path) -> Path:
    """The folder that a `.partial` or `.replaced` one stands beside."""
    return leftover.with_name(leftover.stem[1:])


def write_file(target: Path, content: str | bytes) -> None:
    """Write a whole file, text as UTF-8, making its folder if need be."""
    staging = target.with_name(f".{uuid4().hex}{PARTIAL}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _naming(target):
            staging.write_bytes(content.encode() if isinstance(content, str) else content)
            _flush(staging)
        staging.replace(target)
    finally:
        with suppress(FileNotFoundError):
            staging.unlink()


def check_output(target: Path, inputs: Iterable[str | Path | None], *marks: str) -> None:
    """Refuse to write over an input, or over a file of a kind that the command does not write.

    `inputs` are files and folders; a name that is neither is passed over. A file is of the right
    kind if its opening holds one of `marks`, such as a header. Call this before the work.
    """
    if not target.exists():
        return
    if target.is_dir():
        raise QABenchError(f"{target} is a folder. Name a file to write.")
    places = [target, *target.resolve().parents]
    for path in filter(os.path.exists, (Path(each).expanduser() for each in inputs if each)):
        if any(map(path.samefile, places)):
            raise QABenchError(f"{target} is an input of this command. Name another file to write.")
    if (start := opening(target)).strip() and not any(mark.encode() in start for mark in marks):
        raise QABenchError(
            f"{target} exists, and this command did not write it. Name another file, or delete "
            "that one first."
        )


def opening(file: Path) -> bytes:
    """Enough of a file to tell who wrote it; nothing if it is no file."""
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(_OPENING)


def explain(error: Exception) -> str:
    """An error's message. One from the file system loses its number and becomes a sentence."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    """The error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            error.filename = str(target)
            error.strerror = f"{os.strerror(error.errno)}. Make room, and repeat the command"
        raise


def _carry_over(old: Path, new: Path, ours: Iterable[str]) -> None:
    """By hard links where there are any, so that a checkpoint of gigabytes costs nothing."""
    written = {path for pattern in ours for path in old.glob(pattern)}
    for path in sorted(set(old.rglob("*")) - written):
        copy = new / path.relative_to(old)
        if path.is_dir() and not path.is_symlink():
            if not any(path.iterdir()):
                copy.mkdir(parents=True, exist_ok=True)
            continue
        if copy.exists():
            raise QABenchError(f"{path} is in the way, and we did not write it. Move it first.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, copy, follow_symlinks=False)
        except (OSError, NotImplementedError):
            shutil.copy2(path, copy, follow_symlinks=False)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}{suffix}")


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that would be taken for a formula gets the customary leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row]
        for row in rows
    )
    return out.getvalue()


def unguard(cell: str) -> str:
    """The text that `csv_text` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
