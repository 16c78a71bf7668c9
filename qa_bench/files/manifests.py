"""`manifest.json`, which gives a stored run or index its format version."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.files.writing import opening

MANIFEST = "manifest.json"


class DamagedError(QABenchError):
    """A stored run or index cannot be read."""


class NewerFormatError(QABenchError):
    """A stored run, index or audit was written by a later release."""


def versioned_json(version: int, fields: dict[str, Any]) -> bytes:
    text = json.dumps({"format": version, **fields}, indent=2, ensure_ascii=False)
    # A file's name may hold bytes that are not text. These become JSON's own escapes.
    return f"{text}\n".encode(errors="backslashreplace")


def read_versioned(file: Path, version: int) -> dict[str, Any]:
    """A JSON file's fields, unless its format is later than `version`."""
    fields: dict[str, Any] = json.loads(file.read_bytes())
    if fields["format"] > version:
        raise NewerFormatError(
            f"{file.parent if file.name == MANIFEST else file} has format version "
            f"{fields['format']}, and this qa-bench reads up to {version}. "
            "Upgrade qa-bench to open it."
        )
    return fields


def write_manifest(folder: Path, version: int, fields: dict[str, Any]) -> None:
    (folder / MANIFEST).write_bytes(versioned_json(version, fields))


def read_manifest(folder: Path, version: int) -> dict[str, Any]:
    return read_versioned(folder / MANIFEST, version)


def has_our_manifest(folder: Path) -> bool:
    """Even one that is cut short. Other tools write a `manifest.json` too."""
    return bool(re.match(rb'\{\s*"format": \d+,\s*"identity"', opening(folder / MANIFEST)))


@contextmanager
def reading(kind: str, folder: Path) -> Iterator[None]:
    """Turn whatever goes wrong while reading a stored thing into a message with its fix."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if isinstance(error, FileNotFoundError):
            cause = f"{Path(error.filename).name} is missing"
        elif type(error) is ValueError or isinstance(error, OSError):
            cause = str(error)
        else:
            cause = f"{MANIFEST} cannot be understood"
        raise DamagedError(
            f"The {kind} in {folder} is damaged: {cause}. "
            "Repeat the command that made it, with --force, or delete that folder."
        ) from error
