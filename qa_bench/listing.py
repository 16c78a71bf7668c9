"""The systems, the retrievers and their settings as tables, straight from their declarations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from inspect import getdoc
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from qa_bench.errors import QABenchError
from qa_bench.parts.declaration import Declared
from qa_bench.parts.registry import Registry
from qa_bench.report.table import Table, make_table
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.settings import setting_text
from qa_bench.systems.registry import SYSTEMS

_NOTES = {
    SYSTEMS: "Needs are those of the default settings. `qa-bench systems NAME` lists the settings.",
    RETRIEVERS: "For `lucene` and `reader`: --set retriever=NAME --set retriever.KEY=VALUE.",
}


def part_tables(names: Sequence[str], *, retrievers: bool) -> list[Table]:
    """The settings of each part named, or else the list of each kind of part."""
    if retrievers:
        return [part_table(RETRIEVERS, name) for name in names] or [_overview(RETRIEVERS)]
    return [*map(_named_table, names)] or [*map(_overview, _NOTES)]


def _overview(registry: Registry) -> Table:
    role = registry.role.title()
    rows = (
        (name, _summary(registry.find(name)[1]), ", ".join(_needs(registry, name)))
        for name in registry.names()
    )
    return make_table(f"{role}s", [role, "What it does", "Needs"], rows, [_NOTES[registry]])


def _named_table(name: str) -> Table:
    """A system's settings, or else a retriever's."""
    try:
        return part_table(SYSTEMS, name)
    except QABenchError as error:
        with suppress(QABenchError):
            return part_table(RETRIEVERS, name)
        raise error from None


def part_table(registry: Registry, name: str) -> Table:
    """With those of its default retriever, if it has one, under their flat keys."""
    name, kind, _ = registry.find(name)
    fields, summary = dict(registry.settings_model(kind).model_fields), _summary(kind)
    if registry is SYSTEMS and (flat_keys := registry.flat_keys.get(name)):
        held = RETRIEVERS.find(fields["retriever"].default)[1]
        inner = {
            f"retriever.{k}": f for k, f in RETRIEVERS.settings_model(held).model_fields.items()
        }
        short = {path: key for key, path in flat_keys.items()}
        fields |= {short.get(path, path): field for path, field in inner.items()}
        summary += " Any setting of its retriever is written `retriever.KEY`."
    return settings_table(name if registry is SYSTEMS else f"retriever={name}", fields, summary)


def settings_table(title: str, fields: Mapping[str, FieldInfo], summary: str) -> Table:
    rows = []
    for name, field in fields.items():
        unset = field.is_required() or field.default is None or field.default_factory
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        meaning = " ".join((field.description or "").split())
        default = "" if unset else setting_text(field.default)
        rows.append((name, default, ", ".join(map(str, choices)), meaning))
    notes = [summary] if rows else [f"{summary} It takes no settings."]
    return make_table(title, ["Setting", "Default", "Choices", "Meaning"], rows, notes)


def _summary(kind: type[Declared]) -> str:
    return " ".join((getdoc(kind) or "").split("\n\n")[0].split())


def _needs(registry: Registry, name: str) -> Iterator[str]:
    try:
        needs = registry.part(name).needs
    except QABenchError:  # it has a setting without a default
        return
    if needs.train:
        yield "training exam (optional)" if needs.train == "optional" else "training exam"
    yield from (name for name in ("index", "seed", "members") if getattr(needs, name))
