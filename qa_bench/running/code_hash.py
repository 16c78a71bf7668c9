"""The hash of the code that scores: its syntax trees, less comments and docstrings."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import getsource
from pathlib import Path
from textwrap import dedent
from typing import Any

from qa_bench.workspace.hashing import digest

_ROOT = Path(__file__).parents[2]
_SCORING = ("systems", "retrieval", "models", "embedding", "special", "language")
_READING = ("data.corpus.splitting", "data.corpus.jsonl", "data.exams.trec")
"""What a retriever reads with these is in no hash of an exam or an index."""
_NAMING = ("registry", "shorthand")
"""These modules only find parts. What they find counts by its own code and settings."""


def code_hash(classes: Iterable[type]) -> str:
    """Of the classes' modules, and of those that they import, even within a function.

    Of ours, only scoring code counts; of a user's, the modules beside the class's own.
    """
    trees: dict[object, str] = {}
    for cls in dict.fromkeys(base for kind in classes for base in kind.__mro__[:-1]):
        name = cls.__module__
        if name.startswith("qa_bench."):
            _follow(name, _ROOT, trees)
        elif (file := Path(getattr(sys.modules.get(name), "__file__", None) or "")).is_file():
            folder = file.parents[name.count(".") + (file.name == "__init__.py")]
            _gather(file, name, folder, trees)
        else:
            # A class typed into an interpreter may have no source to read.
            with suppress(OSError, TypeError, KeyError, SyntaxError):
                trees[cls] = _parsed(dedent(getsource(cls)).encode())[0]
    return digest(sorted(trees.values()))


def reads_attribute(cls: type, name: str) -> bool:
    """Whether a class's module asks anything but `self` for it. Without source, it may."""
    try:
        module = sys.modules[cls.__module__]
        tree = ast.parse(dedent(getsource(module if hasattr(module, "__file__") else cls)))
    except (OSError, TypeError, KeyError, SyntaxError):
        return True
    asked = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return any(node.attr == name and getattr(node.value, "id", "") != "self" for node in asked)


def _follow(module: str, folder: Path, trees: dict[object, str]) -> None:
    names = module.split(".")
    if names[0] == "qa_bench":
        scores = len(names) > 1 and names[1] in _SCORING and names[-1] not in _NAMING
        if not scores and ".".join(names[1:]) not in _READING:
            return
        folder = _ROOT
    path = folder.joinpath(*names)
    for file in (Path(f"{path}.py"), path / "__init__.py"):
        if file not in trees and file.is_file():
            _gather(file, module, folder, trees)


def _gather(file: Path, module: str, folder: Path, trees: dict[object, str]) -> None:
    trees[file], imports = _parsed(file.read_bytes())
    package = module.split(".") + ["__init__"] * (file.name == "__init__.py")
    # An installed package's folder holds every other library too.
    alone = folder.name in ("site-packages", "dist-packages") or folder == _ROOT
    for level, name in imports:
        whole = ".".join([*package[:-level], name] if level else [name]).strip(".")
        if not alone or whole.partition(".")[0] in (package[0], "qa_bench"):
            _follow(whole, folder, trees)


@lru_cache(maxsize=1000)
def _parsed(source: bytes) -> tuple[str, list[tuple[int, str]]]:
    """A module's hash, and each name that it imports, with its count of leading dots."""
    imports: list[tuple[int, str]] = []

    def words(node: Any) -> Iterator[str]:
        """Unlike `ast.dump`'s, these do not change when a new Python adds a field to a node."""
        if isinstance(node, ast.Import):
            imports.extend((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = ["", *(alias.name for alias in node.names)]
            imports.extend((node.level, f"{node.module or ''}.{n}".strip(".")) for n in names)
        yield type(node).__name__
        for field, value in ast.iter_fields(node):
            for item in value if isinstance(value, list) else [value] * (value is not None):
                if not _inert(item):
                    inner = " ".join(words(item)) if isinstance(item, ast.AST) else repr(item)
                    yield f"{field}({inner})"

    try:
        return digest(list(words(ast.parse(source)))), imports
    except (SyntaxError, ValueError, RecursionError):  # compiled, or not meant for this Python
        return digest(source.hex()), []


def _inert(node: object) -> bool:
    """A docstring, or a block that only a type checker reads."""
    if isinstance(node, ast.If):
        return not node.orelse and getattr(node.test, "id", None) == "TYPE_CHECKING"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
