"""Run question-answering and retrieval systems, and compare them fairly.

The names in `__all__` are the public API. They load on first use, so importing this is instant.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.api import (
        ask,
        audit,
        build_index,
        check_system,
        clean,
        compare,
        compare_text,
        convert,
        datasets,
        doctor,
        dry_run,
        evaluate,
        experiment,
        import_run,
        index,
        leaderboard,
        leaderboard_text,
        load_exam,
        load_run,
        report,
        retrieve,
        run,
        run_system,
        runs,
        systems,
    )
    from qa_bench.errors import QABenchError
    from qa_bench.exam import Exam, Option, Question
    from qa_bench.files.options import ReadOptions
    from qa_bench.parts.declaration import Context, Needs
    from qa_bench.retrieval.retriever import Hit, Retriever
    from qa_bench.run import Run, Scored
    from qa_bench.settings import Settings
    from qa_bench.systems.runner import Runner

__all__ = [
    "Context",
    "Exam",
    "Hit",
    "Needs",
    "Option",
    "QABenchError",
    "Question",
    "ReadOptions",
    "Retriever",
    "Run",
    "Runner",
    "Scored",
    "Settings",
    "ask",
    "audit",
    "build_index",
    "check_system",
    "clean",
    "compare",
    "compare_text",
    "convert",
    "datasets",
    "doctor",
    "dry_run",
    "evaluate",
    "experiment",
    "import_run",
    "index",
    "leaderboard",
    "leaderboard_text",
    "load_exam",
    "load_run",
    "report",
    "retrieve",
    "run",
    "run_system",
    "runs",
    "systems",
]

_HOMES = {
    "ReadOptions": "files.options",
    "QABenchError": "errors",
    "Exam": "exam",
    "Option": "exam",
    "Question": "exam",
    "Hit": "retrieval.retriever",
    "Retriever": "retrieval.retriever",
    "Run": "run",
    "Scored": "run",
    "Settings": "settings",
    "Context": "parts.declaration",
    "Needs": "parts.declaration",
    "Runner": "systems.runner",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'qa_bench' has no attribute {name!r}")
        return getattr(import_module(f"qa_bench.{_HOMES.get(name, 'api')}"), name)

    def __setattr__(self, name: str, value: object) -> None:
        """Python binds each submodule here as it loads, so `report/` would hide `report()`."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
