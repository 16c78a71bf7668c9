"""The systems, the retrievers and their settings as tables, straight from their declarations."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import getdoc, getsource
from itertools import pairwise
from textwrap import dedent
from typing import Literal, get_args, get_origin
from urllib.parse import unquote

from rich.filesize import decimal

from qa_bench.errors import QABenchError
from qa_bench.files.run_folder import read_run_manifest
from qa_bench.parts.declaration import Declared
from qa_bench.parts.registry import Registry
from qa_bench.progress import log
from qa_bench.report.table import Cell, Table, Value, counted, make_table
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.runs.clean import Leftover
from qa_bench.runs.store import run_folders
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import Settings, setting_text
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
    name, kind, *_ = registry.find(name)
    models, summary = [registry.settings_model(kind)], _summary(kind)
    if registry is SYSTEMS and (held := models[0].model_fields.get("retriever")):
        models.append(RETRIEVERS.settings_model(RETRIEVERS.find(held.default).kind))
        summary += " A key that it lacks goes to its retriever, as does `retriever.KEY`."
    return settings_table(name if registry is SYSTEMS else f"retriever={name}", summary, *models)


def settings_table(title: str, summary: str, *models: type[Settings]) -> Table:
    """A part's settings, and then its retriever's."""
    rows: dict[str, tuple[str, ...]] = {}
    for model in models:
        said = field_docstrings(model)
        for name, field in model.model_fields.items():
            unset = field.is_required() or field.default is None or field.default_factory
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            meaning = " ".join((field.description or said.get(name, "")).split())
            default = "" if unset else setting_text(field.default)
            key = f"retriever.{name}" if name in rows else name
            rows[key] = key, default, ", ".join(map(str, choices)), meaning
    notes = [summary] if rows else [f"{summary} It takes no settings."]
    return make_table(title, ["Setting", "Default", "Choices", "Meaning"], rows.values(), notes)


def field_docstrings(model: type) -> dict[str, str]:
    """Inherited ones first. Pydantic would read them as each class loads, slowing every command."""
    found = {}
    for kind in reversed(model.__mro__):
        with suppress(OSError, TypeError, SyntaxError):  # it has no source
            (definition,) = ast.parse(dedent(getsource(kind))).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found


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


def run_list(workspace: Workspace) -> Table:
    """Oldest first, from the manifests alone. One that cannot be read is named in a warning."""
    rows: list[list[Cell | Value]] = []
    for folder in run_folders(workspace):
        try:
            run = read_run_manifest(folder)
        except QABenchError as error:
            log.warning("%s", error)
            continue
        date = Cell(run.created.isoformat(), f"{run.created.astimezone():%Y-%m-%d %H:%M}")
        system = f"{run.label} ({run.system})" if run.label else run.system
        seed = None if run.inputs.seed is None else Cell(run.inputs.seed, str(run.inputs.seed))
        changed = " ".join(f"{name}={setting_text(value)}" for name, value in run.changed.items())
        exam = f"{run.dataset} {run.split}".strip()
        rows.append([unquote(folder.name), date, system, exam, run.index, seed, changed or None])
    headers = ["Run", "Date", "System", "Exam", "Index", "Seed", "Changed settings"]
    return make_table("", headers, sorted(rows, key=lambda row: str(row[1])))


def leftover_table(found: Sequence[Leftover], *, removed: bool) -> Table:
    total = decimal(sum(leftover.size for leftover in found))
    return make_table(
        f"{'Removed' if removed else 'Not needed'}: {counted(len(found), 'item')}, {total}",
        ["Path", "What", "Size"],
        ([str(each.path), each.what, Cell(each.size, decimal(each.size))] for each in found),
        ["Nothing was deleted."] * (not removed),
    )
