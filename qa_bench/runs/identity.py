"""What a part brings to a run's identity: its settings, files, libraries and objects."""

import ast
import json
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from importlib.metadata import version
from inspect import getsource
from os.path import isfile
from pathlib import Path
from textwrap import dedent
from types import CodeType, FunctionType
from typing import Any
from uuid import uuid4

from platformdirs import user_cache_path

from qa_bench.files.hashing import digest, digest_path
from qa_bench.parts.part import Part, Values
from qa_bench.retrieval.index import Index
from qa_bench.settings import Settings

_SEEN = "_qa_bench_state"
_MOST_STATE = 2**27


def part_code(part: Part) -> str:
    return code_hash([*(each.kind for each in part.walk()), *[Index] * part.needs.index])


def versions(part: Part, language: str) -> dict[str, str]:
    provenance = part.provenance
    libraries = (*provenance.libraries, *provenance.language_libraries(language))
    return {**{name: _version(name) for name in libraries}, **provenance.models}


def settings_by_content(part: Part) -> Values:
    """The settings that can change a score, with each path standing for its contents."""
    return part.flatten(_own_settings)


def object_states(part: Part) -> str | None:
    """Tells apart objects of one class that a user built, such as `M(1)` and `M(-1)`."""
    states = [_state(each.instance) for each in part.walk() if each.instance is not None]
    return digest(states) if states else None


def note_use(part: Part) -> None:
    """What our own calls changed in an object, by fitting it say, makes it no other system."""
    for instance in (each.instance for each in part.walk() if each.instance is not None):
        if seen := vars(instance).get(_SEEN):
            vars(instance)[_SEEN] = seen[0], _attributes(instance)


def _own_settings(part: Part) -> Values:
    values = part.settings.model_dump(mode="json")
    for name, path in part.provenance.files.items():
        values[name] = f"sha256:{digest_path(path)}"
    for name, held in part.held.items():
        if held.kind.named_by:
            values[name] = _own_settings(held)[held.kind.named_by]
        elif not held.kind.__module__.startswith("qa_bench."):
            values[name] = f"sha256:{code_hash([held.kind])} {held.kind.__name__}"
    # Members count by their own identities, not by what they are called.
    return {k: v for k, v in values.items() if part.counts(k) and k not in part.members}


def _state(instance: object) -> str:
    now = _attributes(instance)
    first, last = vars(instance).get(_SEEN, (None, None))
    if first is None or now != last:
        first = now or uuid4().hex
        vars(instance)[_SEEN] = first, now
    return str(first)


def _attributes(instance: object) -> str | None:
    """Their hash; None if they are too large or cannot be pickled. No pickle is kept."""
    sink = _HashSink()
    own = {
        name: value
        for name, value in vars(instance).items()
        if not (name == "context" or name.startswith("_qa_bench_") or isinstance(value, Settings))
    }
    try:
        _Pickler(sink).dump(own)
    except Exception:
        return None
    return sink.hash.hexdigest()


class _Pickler(pickle.Pickler):
    """A function is pickled by its name, which stays when a notebook's cell defines it anew."""

    def __init__(self, sink: "_HashSink") -> None:
        super().__init__(sink)
        self._sink = sink

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, FunctionType) and value.__module__ == "__main__":
            self._sink.write(_spelt((value.__code__, value.__defaults__)).encode())
        return NotImplemented


def _spelt(value: object) -> str:
    """The same in every process, and whichever line the code stands on."""
    if isinstance(value, CodeType):
        return _spelt((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, tuple | frozenset):
        return repr((list if isinstance(value, tuple) else sorted)(map(_spelt, value)))
    return repr(value)


class _HashSink:
    def __init__(self) -> None:
        self.hash, self._size = sha256(), 0

    def write(self, data: bytes) -> None:
        self._size += memoryview(data).nbytes
        if self._size > _MOST_STATE:
            raise OverflowError
        self.hash.update(data)


@cache
def _version(library: str) -> str:
    return version(library)


_ROOT = Path(__file__).parents[2]


def code_hash(classes: Iterable[type]) -> str:
    """Of the classes' modules, and of all that they import, even within a function.

    It follows imports into this package, and into the modules beside a user's class.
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
    return digest(sorted(filter(None, trees.values())))


def _follow(module: str, folder: Path, trees: dict[object, str]) -> None:
    names = module.split(".")
    folder = _ROOT if names[0] == "qa_bench" else folder
    path = "/".join([str(folder), *names])  # `Path` is slow, and most names are of no module
    if path not in trees:
        trees[path] = ""
        for file in filter(isfile, (f"{path}.py", f"{path}/__init__.py")):
            _gather(Path(file), module, folder, trees)


def _gather(file: Path, module: str, folder: Path, trees: dict[object, str]) -> None:
    if file in trees:
        return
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
    """Kept in the user's cache, since parsing would take longer than a short run."""
    file = user_cache_path("qa-bench") / "code" / sha256(source).hexdigest()[:32]
    with suppress(OSError, ValueError):
        hashed, imports = json.loads(file.read_bytes())
        return hashed, imports
    parsed = _parse(source)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(parsed), "ascii")
    return parsed


def _parse(source: bytes) -> tuple[str, list[tuple[int, str]]]:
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
