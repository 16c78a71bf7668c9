"""Run question-answering and retrieval systems, and compare them fairly.

The names in `__all__` are the public API. They load on first use, so importing this is instant.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.api.comparing import *  # noqa: F403
    from qa_bench.api.examining import *  # noqa: F403
    from qa_bench.api.running import *  # noqa: F403
    from qa_bench.errors import QABenchError as QABenchError
    from qa_bench.exam import Exam as Exam
    from qa_bench.exam import Option as Option
    from qa_bench.exam import Question as Question
    from qa_bench.files.options import ReadOptions as ReadOptions
    from qa_bench.parts.declaration import Context as Context
    from qa_bench.parts.declaration import Needs as Needs
    from qa_bench.retrieval.retriever import Hit as Hit
    from qa_bench.retrieval.retriever import Retriever as Retriever
    from qa_bench.run import Run as Run
    from qa_bench.run import Scored as Scored
    from qa_bench.settings import Settings as Settings
    from qa_bench.systems.runner import Runner as Runner

_NAMES = {
    "qa_bench.api.comparing": """
        check compare compare_text evaluate leaderboard leaderboard_text load_run report results
        show
    """,
    "qa_bench.api.examining": """
        audit clean convert datasets doctor items load_exam runs shorten systems
    """,
    "qa_bench.api.running": """
        ask build_index check_system dry_run experiment generate import_run index retrieve run
        run_system search
    """,
    "qa_bench.errors": "QABenchError",
    "qa_bench.exam": "Exam Option Question",
    "qa_bench.files.options": "ReadOptions",
    "qa_bench.parts.declaration": "Context Needs",
    "qa_bench.retrieval.retriever": "Hit Retriever",
    "qa_bench.run": "Run Scored",
    "qa_bench.settings": "Settings",
    "qa_bench.systems.runner": "Runner",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'qa_bench' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __setattr__(self, name: str, value: object) -> None:
        """Python binds each submodule here as it loads, so `report/` would hide `report()`."""
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted(_HOMES)


sys.modules[__name__].__class__ = _Package
