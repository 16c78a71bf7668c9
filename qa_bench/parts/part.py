"""A part: a system, a retriever or a member, with its typed settings, which may hold others."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

from qa_bench.files.hashing import digest
from qa_bench.parts.declaration import Context, Declared, Needs, Provenance
from qa_bench.plugins import class_file, enter_folder
from qa_bench.settings import Settings, setting_text

Values = dict[str, Any]

_OWN, _GIVEN = "_qa_bench_own_settings", "_qa_bench_given_settings"
_SECRET = re.compile(
    r"(?i)(?:(?:api|access)_?key|secret|password|(?:^|api_|auth_|access_|hf_)token)$"
)


class Spec(NamedTuple):
    """A part as a user gave it: its name, class or object, and settings that are yet unchecked."""

    name: Any
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Part:
    name: str
    kind: type[Declared]
    settings: Settings
    source: str | None
    """The text that names it again. A class or an object that was given in Python has none."""
    instance: Declared | None = None
    members: tuple[str, ...] = field(default=(), repr=False)
    """The settings that hold members, which are run by themselves."""

    def __str__(self) -> str:
        """As a member is written: `name key=value …`."""
        words = (f"{key}={setting_text(value)}" for key, value in self.changed().items())
        if self.kind.named_by:
            return self.written
        return " ".join(map(_quoted, [self.written, *words]))

    @property
    def written(self) -> str:
        return self.source or self.name

    @property
    def is_ours(self) -> bool:
        """Whether no user's code is at work in it, leaving aside the parts that it holds."""
        return self.instance is None and self.kind.__module__.startswith("qa_bench.")

    @cached_property
    def held(self) -> dict[str, "Part"]:
        """The parts that work inside this one, by setting."""
        return {k: v for k, v in self.settings if isinstance(v, Part) and k not in self.members}

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.held.values():
            yield from part.walk()

    @cached_property
    def needs(self) -> Needs:
        """Its own, and those of the parts that it holds."""
        return reduce(or_, (part.kind.needs(part.settings) for part in self.walk()))

    @cached_property
    def provenance(self) -> Provenance:
        held = (part.provenance for part in self.held.values())
        return reduce(or_, held, self.kind.provenance(self.settings))

    def flatten(self, own: Callable[["Part"], Values]) -> Values:
        """What `own` says of its settings and of its parts', under the keys that `--set` takes."""
        flat = {k: v if self.is_ours else _hidden(k, v) for k, v in own(self).items()}
        for setting, part in self.held.items():
            for key, value in part.flatten(own).items():
                bare = setting == "retriever" and key not in type(self.settings).model_fields
                if key != part.kind.named_by:
                    flat[key if bare else f"{setting}.{key}"] = value
        return flat

    def values(self) -> Values:
        return self.flatten(lambda part: part.settings.model_dump(mode="json"))

    def changed(self, *, neutral: bool = False) -> Values:
        """The settings that differ from their defaults; those that change no score on request."""
        return self.flatten(
            lambda part: {k: v for k, v in part._changed().items() if neutral or part.counts(k)}
        )

    def counts(self, setting: str) -> bool:
        """Whether one of its own settings can change a score."""
        declared = type(self.settings).model_fields.get(setting)
        return declared is None or Settings.NEUTRAL not in declared.metadata

    def portable(self) -> Spec:
        """Plain data with absolute paths, from which another process makes the same part."""
        settings = self._changed()
        for key in self.provenance.files.keys() & settings.keys():
            settings[key] = str(self.provenance.files[key].absolute())
        for key, value in self.settings:
            if isinstance(value, Part):
                settings[key] = value.portable()
            elif key in self.members:
                settings[key] = [member.portable() for member in value]
        name = settings.pop(self.kind.named_by) if self.kind.named_by else self.written
        return Spec(str(Path(name).absolute()) if class_file(name) else name, settings)

    def build(self, context: Context, *arguments: Any) -> Any:
        """The object that does the work. It has its settings and context before `__init__` runs."""
        enter_folder(self.kind)
        built: Any = self.kind.__new__(self.kind) if self.instance is None else self.instance
        if self.instance is not None:
            vars(built).update({_OWN: own_settings(built), _GIVEN: self.settings})
        for name, value in {"settings": self.settings, "context": context}.items():
            # A user's object that declares no settings may use either name for something else.
            if isinstance(getattr(built, name, value), Settings | Context):
                vars(built)[name] = value
        if self.instance is None:
            built.__init__(*arguments)
        return built

    def _changed(self) -> Values:
        fields = type(self.settings).model_fields
        return {
            key: value
            for key, value in self.settings.changed().items()
            # A part's default is declared as text.
            if (key not in self.held and key not in self.members)
            or setting_text(value) != setting_text(fields[key].default)
        }


def own_settings(instance: object) -> object:
    """Those that the user gave an object, and not those that an earlier run set on it."""
    now = getattr(instance, "settings", None)
    return vars(instance)[_OWN] if now is getattr(instance, _GIVEN, ()) else now


def _hidden(name: str, value: Any) -> Any:
    """A few digits of a secret's hash keep runs apart, and are too few to guess it from."""
    is_secret = value and isinstance(value, str) and _SECRET.search(name)
    return f"${{SECRET_{digest(value)[:4].upper()}}}" if is_secret else value


def _quoted(word: str) -> str:
    """Only where `shlex.split` would change it, which keeps labels plain."""
    return shlex.quote(word) if any(c.isspace() or c in "'\"\\" for c in word) else word
