"""The edge, where a name, a line of text, a table, a class or an object becomes a `Part`."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from inspect import get_annotations
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field
from pydantic_core import core_schema

from qa_bench.errors import QABenchError, unknown
from qa_bench.parts.declaration import Declared
from qa_bench.parts.part import Part, Spec, Values, own_settings
from qa_bench.plugins import class_file, entry_point_names, load_class
from qa_bench.settings import Settings, parse_assignments, split_items

MOST_NESTING = 8


class Where(NamedTuple):
    """Where a part was given, which decides what its names and paths mean."""

    runs: Path = Path("runs")
    locate: Callable[[Any], Any] = lambda value: value
    """Turns a value that is a path into the path that is meant, and leaves all others alone."""
    depth: int = 0


HERE = Where()


class Named(NamedTuple):
    name: str
    kind: type[Declared]
    source: str | None
    """The text that names it, if any does."""
    instance: Declared | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Registry:
    """The parts of one role."""

    role: str
    base: type[Declared]
    built_in: Mapping[str, str]
    """`module:Class` by name. Each is imported when it is asked for."""
    unlisted: Mapping[str, str] = field(default_factory=dict)
    """Likewise, for those that no list of this role shows."""
    entry_points: str = ""
    otherwise: Callable[[str, Path], tuple[str, str] | None] = lambda name, runs: None
    """For text that names no class: a `module:Class`, and the value of its `named_by` setting."""
    common: type[Settings] = Settings
    """Settings that every part of this role has."""
    adapt: Callable[[Any], Declared | None] = lambda value: None
    """A part that calls a user's plain function, or another library's object."""

    def names(self) -> list[str]:
        return [
            *self.built_in,
            *sorted(entry_point_names(self.entry_points) - self.built_in.keys()),
        ]

    def part(self, value: Any, where: Where = HERE) -> Part:
        if isinstance(value, Part):
            return value
        if where.depth > MOST_NESTING:
            raise QABenchError(f"Parts may be nested {MOST_NESTING} deep, and these are deeper.")
        target, given = self.read(value)
        name, kind, source, instance = self.find(where.locate(target), where)
        model = self.settings_model(kind)
        if isinstance(own := own_settings(instance), Settings):
            model = _with_common(type(own), self.common)
            given = {**own.model_dump(include=set(own.changed())), **given}
        holders, deeper = _holders(model), where._replace(depth=where.depth + 1)
        given = _nested(name, model, given, where)
        for key, setting in given.items():
            given[key] = (
                holders[key].parts(setting, deeper) if key in holders else where.locate(setting)
            )
        if kind.named_by and (found := self.otherwise(name, where.runs)):
            given[kind.named_by] = found[1]
        members = tuple(key for key, holder in holders.items() if holder.members)
        return Part(name, kind, model.parse(name, given), source, instance, members)

    def read(self, value: Any) -> Spec:
        """From a table with a `name`, from `name key=value …`, or from a name, class or object."""
        if isinstance(value, Spec):
            return value
        if isinstance(value, Part):
            return Spec(value.source or value.instance or value.kind, dict(value.settings))
        if isinstance(value, Mapping):
            return Spec(value.get("name"), {k: v for k, v in value.items() if k != "name"})
        if not isinstance(value, str | Path):
            return Spec(value, {})
        if not (text := str(value).strip()):
            raise QABenchError(f"A {self.role} is empty. Give its name.")
        try:
            first, *rest = shlex.split(text) if text[0] == "'" else text.split(maxsplit=1)
            if (rest or text[0] == "'") and self.names_class(first):
                words = rest if text[0] == "'" else shlex.split(rest[0])
                return Spec(first, parse_assignments(words))
        except ValueError as error:
            raise QABenchError(f'The {self.role} "{text}" cannot be read: {error}.') from None
        return Spec(text, {})

    def names_class(self, word: str) -> bool:
        return word.lower() in self.built_in or bool(class_file(word)) or word in self.names()

    def find(self, target: Any, where: Where = HERE) -> Named:
        if target is None:
            raise QABenchError(f'A {self.role}\'s table needs a name, as in {{ name = "lucene" }}.')
        if not isinstance(target, str | Path):
            return self._apart(self._own(target, None))
        text = str(target)
        if home := self.built_in.get(text.lower()) or self.unlisted.get(text.lower()):
            return Named(text.lower(), _imported(home), text.lower())
        if (found := load_class(text, self.entry_points)) is not None:
            return self._apart(self._own(found, text)._replace(name=text.rpartition(".py:")[2]))
        if other := self.otherwise(text, where.runs):
            return Named(text, _imported(other[0]), text)
        if "=" in text and self.names_class(text.split()[0]):
            raise QABenchError(f'"{text}" is a {self.role} with settings. Give each with --set.')
        error = unknown(self.role, text, self.names())
        raise QABenchError(f"{error} Name your own as path/to/file.py:Class.")

    def settings_model(self, kind: type[Declared]) -> type[Settings]:
        """The class that its `settings` is annotated with, and the settings of its whole role."""
        owner = next((cls for cls in kind.__mro__ if "settings" in get_annotations(cls)), None)
        model = get_annotations(owner)["settings"] if owner else Settings
        if owner and isinstance(model, str):
            # Only this one: the others may name what is imported just for a type checker.
            try:
                model = eval(model, vars(import_module(owner.__module__)), dict(vars(owner)))
            except NameError:
                raise QABenchError(
                    f"{kind.__name__} names {model} as its settings. Define that class at the top "
                    "level of the same file."
                ) from None
        declared = isinstance(model, type) and issubclass(model, Settings)
        return _with_common(model if declared else Settings, self.common)

    def takes(self, value: Any, key: str) -> bool:
        """Whether the part, or its retriever, has this setting."""
        part = self.part(value)
        parts = [part, *[part.held.get("retriever", part)]]
        return any(key.partition(".")[0] in type(each.settings).model_fields for each in parts)

    def _apart(self, own: Named) -> Named:
        """A user's function may have one of our names, by which runs and tables know our parts."""
        taken = own.name in self.built_in or own.name in self.unlisted
        return own._replace(name=f"own-{own.name}") if taken else own

    def _own(self, given: Any, source: str | None) -> Named:
        if isinstance(given, type) and issubclass(given, self.base):
            return Named(given.__name__, given, source)
        built = given if isinstance(given, self.base) else self.adapt(given)
        if built is None or isinstance(given, type):
            raise QABenchError(
                f"{given!r:.80} is not a {self.role}. Give a function, or make its class a "
                f"subclass of qa_bench.{self.base.__name__}."
            )
        name = getattr(given, "__name__", type(given).__name__).strip("<>")
        return Named(name, type(built), source, built)


def _nested(name: str, model: type[Settings], given: Mapping[str, Any], where: Where) -> Values:
    """With dotted keys moved into their parts. A key that a system lacks goes to its retriever."""
    holders = {key: holder for key, holder in _holders(model).items() if not holder.members}
    own: Values = {}
    inner: dict[str, list[tuple[str, Any]]] = {key: [] for key in holders}
    for key, value in given.items():
        head, _, rest = str(key).partition(".")
        if head in holders and rest:
            inner[head].append((rest, value))
        elif head not in model.model_fields and "retriever" in holders:
            inner["retriever"].append((key, value))
        else:
            own[key] = value
    for setting, pairs in inner.items():
        usual, registry = model.model_fields[setting].default, holders[setting].registry
        target, settings = registry.read(own.get(setting, usual))
        target = where.locate(dict(pairs).get("name", usual if target is None else target))
        kind, merged = registry.find(target, where), dict(settings)
        known = registry.settings_model(kind.kind).model_fields
        for key, value in (pair for pair in pairs if pair[0] != "name"):
            if key in given and key.partition(".")[0] not in known and not kind.instance:
                error = unknown(f"{name} setting", key, {*model.model_fields, *known})
                raise QABenchError(f"{error} Those are with {setting}={kind.name}.")
            if merged.setdefault(key, value) != value:
                raise QABenchError(f"{name} is given {setting}.{key} twice. Keep one.")
        own[setting] = Spec(target, merged)
    return own


@dataclass(frozen=True)
class Holds:
    """Annotates a setting that holds a part, or a list of them."""

    registry: Registry
    members: bool = False
    many: bool = False

    def parts(self, value: Any, where: Where = HERE) -> Part | tuple[Part, ...]:
        if not self.many:
            return self.registry.part(value, where)
        items = split_items(value) if isinstance(value, str) else value
        if isinstance(items, Spec) or not isinstance(items, list | tuple):
            items = [items]
        if not items:
            raise QABenchError(f"Give at least one {self.registry.role}.")
        return tuple(self.registry.part(item, where) for item in items)

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self.parts, serialization=core_schema.plain_serializer_function_ser_schema(self._text)
        )

    def _text(self, value: Any) -> str | list[str]:
        if not self.members:
            return str(value.written)
        return list(map(str, value)) if self.many else str(value)


def default(*names: str) -> Any:
    """The default of a setting that holds parts. They are looked up when it is used."""
    return Field(names if len(names) > 1 else names[0], validate_default=True)


def _holders(model: type[Settings]) -> dict[str, Holds]:
    fields = model.model_fields.items()
    return {key: mark for key, f in fields for mark in f.metadata if isinstance(mark, Holds)}


def _imported(home: str) -> type[Declared]:
    module, _, name = home.partition(":")
    kind: type[Declared] = getattr(import_module(f"qa_bench.{module}"), name)
    return kind


@cache
def _with_common(model: type[Settings], common: type[Settings]) -> type[Settings]:
    if issubclass(model, common) or issubclass(common, model):
        return model if issubclass(model, common) else common
    if taken := model.model_fields.keys() & common.model_fields.keys():
        raise QABenchError(f"{model.__name__}: the setting `{min(taken)}` is ours. Rename yours.")
    return type(model.__name__, (model, common), {"__module__": model.__module__})
