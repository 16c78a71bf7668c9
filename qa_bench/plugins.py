"""Users' own classes, named as `path/to/file.py:Class` or by an entry point."""

import sys
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from qa_bench.errors import QABenchError, unknown


def class_file(spec: str) -> Path | None:
    """The file that `spec` names, if it has the form `file.py:Class`."""
    file = spec if spec.endswith(".py") else spec.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def entry_point_names(group: str) -> set[str]:
    return entry_points(group=group).names


def load_class(spec: str, group: str) -> type | None:
    """The class that `spec` names, or None if it is neither a file nor in the entry points."""
    file = class_file(spec)
    if file is None:
        return next((point.load() for point in entry_points(group=group, name=spec)), None)
    if not file.is_file():
        raise QABenchError(f"There is no file {file}.")
    module = _load_file(file)
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__
    }
    name = spec.rpartition(":")[2]
    if spec.endswith(".py"):
        # A class comes after those that it uses, such as its settings.
        last = next(reversed(classes), "Class")
        raise QABenchError(f"Name the class too, as in {file}:{last}.")
    if name not in classes:
        raise unknown(f"class in {file} named", name, classes)
    return classes[name]


def _load_file(file: Path) -> ModuleType:
    """Each version of a file is run once, so an edit in a notebook's lifetime takes effect."""
    source = file.read_bytes()
    name = f"qa_bench_plugin_{sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file.resolve())
        # As for a script, the file may import the modules beside it.
        sys.path.append(str(file.resolve().parent))
        try:
            exec(compile(source, module.__file__, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise QABenchError(
                f"{file} cannot be loaded: {type(error).__name__}: {error}. "
                "--verbose shows the traceback."
            ) from error
    return sys.modules[name]
