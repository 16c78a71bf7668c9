"""Flags that several commands share, declared once as the fields of a dataclass."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields, after the command's own flags."""
    parameters = signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }
    fields = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{field: arguments.pop(field) for field in fields[name]})
        command(**arguments)

    own = [parameter for parameter in parameters if parameter.name not in groups]
    shared = [field for group in fields.values() for field in group.values()]
    return declare(gathered, own + shared)


def declare(command: Callable[..., None], flags: list[Parameter]) -> Callable[..., None]:
    """Make these the parameters that Typer sees."""
    named = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags]
    command.__signature__ = signature(command).replace(parameters=named)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return command
