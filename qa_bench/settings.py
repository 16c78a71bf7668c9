"""Typed, frozen settings: one declaration gives validation, `--set`, listings and the reference."""

import csv
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from qa_bench.errors import QABenchError, unknown


class Settings(BaseModel):
    """Subclass it with one typed field per setting. A field's docstring is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    NEUTRAL: ClassVar[object] = object()
    """As in `Annotated[int, Settings.NEUTRAL]`: it cannot change a score, so it is no part of a
    run's identity."""

    @classmethod
    def parse(cls, owner: str, given: Mapping[str, Any]) -> Self:
        """Validate the settings that a user gave to `owner`, as typed text or as values."""
        for name in given:
            if not cls.model_fields:
                raise QABenchError(f'{owner} takes no settings, but was given "{name}".')
            if name not in cls.model_fields:
                raise unknown(f"{owner} setting", name, cls.model_fields)
        settings = cls._validated(owner, given)
        for name, why in settings._idle().items():
            if name in settings.changed():
                raise QABenchError(f"`{name}` changes nothing for {owner} {why}. Leave it out.")
        return settings

    @classmethod
    def _validated(cls, owner: str, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
        name = str(fault["loc"][0]) if fault["loc"] else ""
        if isinstance(text := given.get(name), str) and fault["input"] is text:
            if fault["type"] in ("list_type", "tuple_type", "set_type", "frozen_set_type"):
                return cls._validated(owner, {**given, name: split_items(text)})
            if fault["type"] in ("dict_type", "model_type"):
                reason = 'write it as JSON, such as {"key": 1}'
                with suppress(ValueError, RecursionError):
                    return cls._validated(owner, {**given, name: json.loads(text)})
        place = f"{name}={setting_text(given[name])}" if name in given else name
        raise QABenchError(f"{owner} {place}".strip() + f": {reason[0].lower()}{reason[1:]}.")

    def _idle(self) -> dict[str, str]:
        """The settings that can change nothing, as the others stand, each with the reason."""
        return {}

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Read `KEY=VALUE` words."""
    given = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise QABenchError(f'A setting is written KEY=VALUE, as in top=1, not "{assignment}".')
        given[name.strip()] = value.strip()
    return given


def setting_text(value: object) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(_item_text(setting_text(item)) for item in value)
    return json.dumps(value, default=str) if isinstance(value, dict) else str(value)


def split_items(text: str) -> list[str]:
    """The items of a list that `setting_text` wrote."""
    try:
        return next(csv.reader([text.strip().replace("\n", " ")], skipinitialspace=True))
    except csv.Error as error:
        raise QABenchError(f'The list "{text[:80]}" cannot be read: {error}.') from None


def _item_text(text: str) -> str:
    """Quoted as in CSV, so that a comma in an item does not split it."""
    return '"{}"'.format(text.replace('"', '""')) if "," in text or text[:1] == '"' else text
