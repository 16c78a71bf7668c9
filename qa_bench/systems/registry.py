"""Systems by name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from qa_bench.errors import QABenchError
from qa_bench.parts.declaration import Declared
from qa_bench.parts.part import Part, Spec
from qa_bench.parts.registry import Holds, Registry
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.settings import Settings, warn_idle
from qa_bench.systems.runner import Runner

RETRIEVE = "retrieve"

BUILT_IN = {
    "lucene": "systems.lucene:Lucene",
    "mappsent-qa": "systems.mappsent.paper:MappSentQA",
    "mappsent-qqaa": "systems.mappsent.paper:MappSentQQAA",
    "mappsent": "systems.mappsent.paper:MappSent",
    "mappsent-plus": "systems.mappsent.plus:MappSentPlus",
    "ir-plus": "systems.ir_plus.system:IRPlus",
    "dense": "systems.lucene:DenseSolver",
    "hybrid": "systems.lucene:HybridSolver",
    "reader": "systems.reader.system:Reader",
    "fusion": "systems.combining.fusion:Fusion",
    "special-options": "systems.combining.special_options:SpecialOptions",
    "random": "systems.controls:Random",
    "first": "systems.controls:First",
    "longest": "systems.controls:Longest",
    "options-only": "systems.options_only:OptionsOnly",
}

_OF_ENCODERS = ("model", "query_prefix", "passage_prefix", "search", "probes")
_OF_BM25 = ("k1", "b", "engine")
_SETTINGS = (
    *_OF_ENCODERS,
    *_OF_BM25,
    "depth",
    "rank_constant",
    "query",
    "reranker",
    "rerank_depth",
)
_SOLVER = {name: f"retriever.{name}" for name in _SETTINGS}

FLAT_KEYS = {
    **dict.fromkeys(("lucene", "dense", "hybrid", "retrieve"), _SOLVER),
    "reader": {"encoder" if key == "model" else key: path for key, path in _SOLVER.items()},
}


def not_taken(system: str, retriever: str, keys: Mapping[str, tuple[str, Any]]) -> None:
    """Flat keys that this retriever has no use for, each with its setting and value.

    They are left out with a warning. But whoever names an encoder expects it to be used.
    """
    changed = RETRIEVERS.part(Spec("hybrid", dict(keys.values()))).changed()
    for key in (key for key, (setting, _) in keys.items() if setting in changed):
        if keys[key][0] in _OF_ENCODERS:
            raise QABenchError(f"{system}: {key} needs retriever=dense or retriever=hybrid.")
        warn_idle(system, key, f"with retriever={retriever}")


SYSTEMS = Registry(
    role="system",
    base=Runner,
    built_in=BUILT_IN,
    entry_points="qa_bench.systems",
    # It is run as a system is, but it answers nothing, so it is not listed among them.
    otherwise=lambda name, runs: ("systems.retrieve:Retrieve", name) if name == RETRIEVE else None,
    flat_keys=FLAT_KEYS,
    not_taken=not_taken,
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
