"""Run question-answering systems on multiple-choice exams and compare them fairly.

The names in `__all__` are the public API. They load on first use, so importing this is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_bench.api import (
        build_index,
        check_system,
        compare,
        evaluate,
        import_run,
        leaderboard,
        leaderboard_text,
        load_exam,
        load_run,
        retrieve,
        run_system,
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
    "build_index",
    "check_system",
    "compare",
    "evaluate",
    "import_run",
    "leaderboard",
    "leaderboard_text",
    "load_exam",
    "load_run",
    "retrieve",
    "run_system",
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


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'qa_bench' has no attribute {name!r}")
    return getattr(import_module(f"qa_bench.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
