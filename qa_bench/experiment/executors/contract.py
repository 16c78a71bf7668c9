"""What every executor does: it attempts each run, and one failure stops no other."""

import logging
from collections.abc import Callable, Iterator, Sequence

from qa_bench.errors import QABenchError
from qa_bench.files.writing import explain
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.runs.batches import Scorer
from qa_bench.runs.execution import run_request
from qa_bench.runs.request import Request
from qa_bench.runs.resolution import ExamCache
from qa_bench.runs.workspace import Workspace

Outcome = Run | str
"""A request's run, or why it failed."""

Executor = Callable[[Sequence[Request]], Iterator[tuple[Request, Outcome]]]
"""Runs the requests, and yields each as it ends, in any order."""


def attempt(
    workspace: Workspace, request: Request, scorer: Scorer, exam_cache: ExamCache
) -> Outcome:
    """Whatever goes wrong in one run must not stop the others."""
    try:
        return run_request(workspace, request, scorer, exam_cache)
    except Exception as error:
        return failure(error)


def failure(error: Exception) -> str:
    log.debug("Traceback of the failure:", exc_info=error)
    if isinstance(error, QABenchError) or (isinstance(error, OSError) and error.strerror):
        return explain(error)
    hint = "" if log.isEnabledFor(logging.DEBUG) else " (--verbose shows the traceback)"
    return f"{type(error).__name__}: {error}{hint}"
