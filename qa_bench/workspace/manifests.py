"""`manifest.json`, which gives a stored run or index its format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError

MANIFEST = "manifest.json"


class DamagedError(QABenchError):
    """A stored run or index cannot be read."""


class NewerFormatError(QABenchError):
    """A stored run or index was written by a later release."""


def write_manifest(folder: Path, version: int, fields: dict[str, Any]) -> None:
    text = json.dumps({"format": version, **fields}, indent=2, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8", newline="\n")


def read_manifest(folder: Path, version: int) -> dict[str, Any]:
    """The manifest's fields, unless its format is later than `version`."""
    fields: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if fields["format"] > version:
        raise NewerFormatError(
            f"{folder} has format version {fields['format']}, and this qa-bench reads up to "
            f"{version}. Upgrade qa-bench to open it."
        )
    return fields


@contextmanager
def reading(kind: str, folder: Path) -> Iterator[None]:
    """Turn whatever goes wrong while reading a stored thing into a message with its mend."""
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
