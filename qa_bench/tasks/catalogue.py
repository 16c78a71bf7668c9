"""The systems and their settings as tables, straight from their declarations."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from qa_bench.report.table import Table, make_table
from qa_bench.settings import Settings, setting_text
from qa_bench.systems.registry import System, find_system, system_names


def systems_table() -> Table:
    systems = [find_system(name) for name in system_names()]
    rows = [(system.name, system.summary, ", ".join(_needs(system))) for system in systems]
    note = "Needs are those of the default settings. `qa-bench systems NAME` lists the settings."
    return make_table("Systems", ["System", "What it does", "Needs"], rows, [note])


def system_table(name: str) -> Table:
    system = find_system(name)
    return settings_table(system.name, system.settings_model, system.summary)


def settings_table(title: str, model: type[Settings], summary: str) -> Table:
    rows = []
    for name, field in model.model_fields.items():
        default = (
            "" if field.is_required() or field.default is None else setting_text(field.default)
        )
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        meaning = " ".join((field.description or "").split())
        rows.append((name, default, ", ".join(map(str, choices)), meaning))
    notes = [summary] if rows else [f"{summary} It takes no settings."]
    return make_table(title, ["Setting", "Default", "Choices", "Meaning"], rows, notes)


def _needs(system: System) -> Iterator[str]:
    needs = system.needs(system.settings_model.model_construct())
    if needs.train:
        yield "training exam (optional)" if needs.train == "optional" else "training exam"
    yield from (name for name in ("index", "seed", "members") if getattr(needs, name))
