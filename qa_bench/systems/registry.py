"""Systems by name."""

from dataclasses import replace
from typing import Annotated

from qa_bench.parts.declaration import Declared
from qa_bench.parts.part import Part
from qa_bench.parts.registry import Holds, Registry
from qa_bench.settings import Settings
from qa_bench.systems.runner import Function, Runner

RETRIEVE = "retrieve"

BUILT_IN = {
    "lucene": "systems.lucene:Lucene",
    "mappsent-qa": "systems.mappsent:MappSentQA",
    "mappsent-qqaa": "systems.mappsent:MappSentQQAA",
    "mappsent": "systems.mappsent:MappSent",
    "mappsent-plus": "systems.mappsent_plus:MappSentPlus",
    "ir-plus": "systems.ir_plus:IRPlus",
    "dense": "systems.lucene:DenseSolver",
    "hybrid": "systems.lucene:HybridSolver",
    "reader": "systems.reader:Reader",
    "extractive": "systems.extractive:Extractive",
    "service": "systems.service:Service",
    "fusion": "systems.fusion:Fusion",
    "special-options": "systems.fusion:SpecialOptions",
    "random": "systems.controls:Random",
    "first": "systems.controls:First",
    "longest": "systems.controls:Longest",
    "options-only": "systems.controls:OptionsOnly",
}


SYSTEMS = Registry(
    role="system",
    base=Runner,
    built_in=BUILT_IN,
    unlisted={RETRIEVE: "systems.retrieve:Retrieve"},  # run as a system is, but it answers nothing
    entry_points="qa_bench.systems",
    adapt=lambda value: Function(value) if callable(value) else None,
)


class StoredRunSettings(Settings):
    run: str


class StoredRun(Declared):
    """A member that names no system, but a run in the workspace."""

    settings: StoredRunSettings
    named_by = "run"


MEMBERS = replace(
    SYSTEMS, role="member", otherwise=lambda name, runs: ("systems.registry:StoredRun", name)
)

MemberPart = Annotated[Part, Holds(MEMBERS, members=True)]
MemberParts = Annotated[tuple[Part, ...], Holds(MEMBERS, members=True, many=True)]
