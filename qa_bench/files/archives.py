"""Tar and zip archives, unpacked into a temporary folder of our own and read like any other."""

import logging
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TypeVar

from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_MEMBERS, MAX_NESTING
from qa_bench.files.text import TAR, ZIP, check_expansion, kind_of, open_bytes
from qa_bench.progress import log

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_Member = TypeVar("_Member")
_EXTENSIONS = re.compile(r"(?<=.)(\.(tar|t?[gx]z|t?bz2?|zip|jsonl?|[ct]sv|txt|xml))+$", re.I)

# A command opens its exam several times. Each folder is deleted when the process ends.
_folders: dict[tuple[Path, int, int], tuple[TemporaryDirectory[str], Path]] = {}
_shown: dict[str, str] = {}


def is_archive(path: Path) -> bool:
    return path.is_file() and kind_of(path) in (TAR, ZIP)


def in_archive(path: Path) -> bool:
    return str(path).startswith(tuple(_shown))


def unpacked(path: Path) -> Path:
    """What an archive holds: its one file, or its folder. Any other path stays as it is.

    A path may lead into an archive, as `arc.zip/easy` does. An archive inside one is not opened.
    """
    archive = next((p for p in (path, *path.parents) if p.exists()), path)
    if in_archive(archive) or not is_archive(archive):
        return path
    wrappers = [_folder(archive)]
    while wrappers[-1].is_dir() and len(entries := list(wrappers[-1].iterdir())) == 1:
        wrappers += entries
    if archive == path:
        return wrappers[-1]
    inner = path.relative_to(archive)
    found = next((w / inner for w in wrappers if (w / inner).exists()), None)
    if found is None or ".." in inner.parts:
        raise QABenchError(f"There is no {inner} in {archive}. Check the path.")
    return found


@contextmanager
def archive_paths() -> Iterator[None]:
    """Have an error name a file by its archive, not by the temporary folder. Also a decorator."""
    try:
        yield
    except QABenchError as error:
        error.args = (_as_typed(str(error)),)
        raise


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Only the usual packing: with the others, `zipfile` keeps to no limit as it unpacks."""
    if member.flag_bits & 1 or member.compress_type > zipfile.ZIP_DEFLATED:
        raise QABenchError(
            f"{archive.filename} has a password, or is packed in an unusual way. Unpack it first."
        )
    return archive.open(member)


def _as_typed(message: str) -> str:
    for folder, archive in _shown.items():
        message = message.replace(folder, archive)
    return message


def _note_as_typed(record: logging.LogRecord) -> bool:
    record.msg, record.args = _as_typed(record.getMessage()), ()
    return True


def _folder(archive: Path) -> Path:
    status = archive.stat()
    key = (archive.resolve(), status.st_size, status.st_mtime_ns)
    if key not in _folders:
        temporary = TemporaryDirectory(prefix="qa-bench-")
        # An exam takes its name from the folders around it, so those are kept.
        folder = Path(temporary.name, *key[0].parent.parts[1:][-2:])
        folder /= _EXTENSIONS.sub("", archive.name).strip(".") or "archive"
        try:
            folder.mkdir(parents=True)
            _unpack(archive, folder)
        except BaseException:
            temporary.cleanup()
            raise
        _folders[key] = temporary, folder
        log.addFilter(_note_as_typed)
    _shown[str(_folders[key][1])] = str(archive)
    return _folders[key][1]


def _unpack(path: Path, folder: Path) -> None:
    """The libraries do it, once every member has been held to our limits."""
    try:
        if kind_of(path) == ZIP:
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    member.filename = member.filename.replace("\\", "/")  # as PowerShell packs
                    open_member(archive, member).close()
                listing = (
                    (m, m.filename, m.file_size, m.external_attr >> 28 == 0o12)
                    for m in archive.infolist()
                )
                archive.extractall(folder, list(_wanted(path, listing)))
            return
        with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            entries = ((m, m.name, m.size, not m.isfile() and not m.isdir()) for m in tar)
            tar.extractall(folder, _wanted(path, entries), filter="data")
            while stream.read(1 << 20):  # The checksum of a packed tar follows its last member.
                pass
    except (*ZIP_ERRORS, tarfile.TarError, ValueError, RecursionError) as error:
        raise QABenchError(f"{path} is damaged ({error}). Get a fresh copy.") from error
    except OSError as error:
        raise QABenchError(
            f"{path} could not be unpacked into the temporary folder ({error.strerror}). "
            "Unpack it yourself, and name its folder."
        ) from error


def _wanted(path: Path, listing: Iterable[tuple[_Member, str, int, bool]]) -> Iterator[_Member]:
    """Of members with their names, sizes and whether they are links: those that are not hidden."""
    packed, total, links = path.stat().st_size, 0, 0
    for count, (member, name, size, is_link) in enumerate(listing, 1):
        check_expansion(path, packed, total := total + size)
        if count > MAX_MEMBERS:
            raise QABenchError(
                f"{path} holds over {MAX_MEMBERS:,} files, the limit. Unpack it yourself, and name "
                "its folder."
            )
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
        if ".." in parts or name.startswith(("/", "\\")):
            raise QABenchError(
                f"{path} holds {name[:100]!r}, which lies outside the archive's own folder. Pack "
                "it again, with relative paths."
            )
        if len(parts) > MAX_NESTING:
            raise QABenchError(f"{path} nests folders over {MAX_NESTING} deep, the limit.")
        links += is_link
        if not is_link and not any(part[0] == "." or part == "__MACOSX" for part in parts):
            yield member
    if links:
        log.warning("Left out %d link(s) or device(s) in %s.", links, path)
