"""Users' own classes, named as `path/to/file.py:Class` or by an entry point."""

import sys
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from qa_bench.errors import QABenchError, unknown

_PREFIX = "qa_bench_plugin_"
_importing = RLock()
_entered: Path | None = None
_set_aside: dict[Path, dict[str, ModuleType]] = {}
"""By each plug-in's folder: its modules whose names another plug-in is using just now."""


def class_file(spec: str) -> Path | None:
    """The file that `spec` names, if it has the form `file.py:Class`."""
    file = spec if spec.endswith(".py") else spec.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def entry_point_names(group: str) -> set[str]:
    return entry_points(group=group).names


def load_class(spec: str, group: str) -> Any:
    """The class, function or object that `spec` names; None if it is no file or entry point."""
    file = class_file(spec)
    if file is None:
        return next((point.load() for point in entry_points(group=group, name=spec)), None)
    if not file.is_file():
        raise QABenchError(f"There is no file {file}.")
    module = _load_file(file)
    classes = {
        name: value
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    }
    name = spec.rpartition(":")[2]
    if spec.endswith(".py"):
        # A class comes after those that it uses, such as its settings.
        last = next(reversed(classes), "Class")
        raise QABenchError(f"Name the class too, as in {file}:{last}.")
    if name not in vars(module):
        raise unknown(f"class or function in {file} named", name, classes)
    return vars(module)[name]


def enter_folder(kind: type) -> None:
    """Before a user's class works: let what it imports be the modules beside its own file."""
    if kind.__module__.startswith(_PREFIX):
        with _importing:
            _enter(Path(str(sys.modules[kind.__module__].__file__)).parent)


def _enter(folder: Path) -> None:
    """Two plug-ins may each have a `util.py`, and Python keeps one module of a name."""
    global _entered
    if folder == _entered:
        return
    _entered, aside = folder, _set_aside.setdefault(folder, {})
    others = _set_aside.keys() - {folder}
    beside = {path.name.partition(".")[0] for path in folder.iterdir()} - {"qa_bench"}
    files = {n: _file(m) for n, m in sys.modules.copy().items() if n.partition(".")[0] in beside}
    for name, file in files.items():
        depth = name.count(".") + (file.name == "__init__.py")
        if (home := next(iter(file.parents[depth:]), None)) in others:
            _set_aside[home][name] = sys.modules.pop(name)
    sys.modules.update(aside)
    aside.clear()
    # As for a script, but after installed packages.
    places = (n for n, entry in enumerate(sys.path) if Path(entry).resolve() in _set_aside)
    place = next(places, len(sys.path))
    sys.path[place:] = [str(folder), *(e for e in sys.path[place:] if e != str(folder))]


def _file(module: ModuleType) -> Path:
    """A folder with no `__init__.py` is a package too."""
    folders = (Path(folder, "__init__.py") for folder in getattr(module, "__path__", ()))
    return Path(getattr(module, "__file__", None) or next(folders, ""))


def _load_file(file: Path) -> ModuleType:
    """Each version of a file is run once, so an edit in a notebook's lifetime takes effect."""
    source, path = file.read_bytes(), file.resolve()
    name = _PREFIX + sha256(bytes(path) + source).hexdigest()[:16]
    with _importing:
        if name not in sys.modules:
            _enter(path.parent)
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(path)
            try:
                exec(compile(source, module.__file__, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise QABenchError(
                    f"{file} cannot be loaded: {type(error).__name__}: {error}. "
                    "--verbose shows the traceback."
                ) from error
        return sys.modules[name]
