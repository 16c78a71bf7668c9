"""The parts of a run's identity that lie in code, libraries and files."""

import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from inspect import getsource
from pathlib import Path
from typing import Any

from qa_bench.plugins import class_file
from qa_bench.settings import Settings
from qa_bench.systems.runner import Provenance, Runner
from qa_bench.workspace.hashing import digest, digest_path

_PACKAGE = Path(__file__).parents[1]
_SCORING_IMPORT = re.compile(
    r"^\s*from (qa_bench\.(?:systems|retrieval|embedding|special)[\w.]*) import (\w+)", re.MULTILINE
)


def code_hash(runner: type[Runner]) -> str:
    """The hash of a Runner's source and of all our scoring code that it imports, even lazily."""
    sources: dict[str, str] = {}
    for cls in runner.__mro__[:-1]:
        if cls.__module__.startswith("qa_bench."):
            _gather(cls.__module__, sources)
        else:
            # A class typed into an interpreter has no source to read.
            with suppress(OSError, TypeError, KeyError):
                module = sys.modules[cls.__module__]
                sources[cls.__name__] = getsource(module if hasattr(module, "__file__") else cls)
    return digest(sources)


def versions(provenance: Provenance, language: str) -> dict[str, str]:
    libraries = (*provenance.libraries, *provenance.language_libraries(language))
    return {**{name: _version(name) for name in libraries}, **provenance.models}


def settings_by_content(settings: Settings, provenance: Provenance) -> dict[str, Any]:
    """The resolved settings, with each path standing for its contents."""
    values = settings.model_dump(mode="json")
    for name, path in provenance.files.items():
        member = values[name].rpartition(":")[2] if class_file(values[name]) else ""
        values[name] = f"sha256:{digest_path(path)} {member}".strip()
    # Members count by their own identities, not by what they are called.
    return {name: value for name, value in values.items() if name not in ("member", "members")}


@cache
def _version(library: str) -> str:
    return version(library)


def _gather(module: str, sources: dict[str, str]) -> None:
    if module in sources or (source := _source(module)) is None:
        return
    sources[module] = source
    for imported, name in _SCORING_IMPORT.findall(source):
        _gather(imported, sources)
        _gather(f"{imported}.{name}", sources)


@cache
def _source(module: str) -> str | None:
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    files = (path.with_suffix(".py"), path / "__init__.py")
    return next((file.read_text(encoding="utf-8") for file in files if file.is_file()), None)
