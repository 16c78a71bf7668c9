"""Where an experiment's runs are scored."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from qa_bench.errors import QABenchError, require_extra, unknown
from qa_bench.experiment.batches import Scorer, Seat
from qa_bench.experiment.request import Request
from qa_bench.experiment.runs import run_request
from qa_bench.experiment.shelf import Shelf
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.workspace.atomic import explain
from qa_bench.workspace.layout import Workspace

Outcome = Run | str
"""A request's run, or why it failed."""

Executor = Callable[[Sequence[Request]], Iterator[tuple[Request, Outcome]]]
"""Runs the requests, and yields each as it ends, in any order."""


def open_executor(
    workspace: Workspace, name: str | None = None, scheduler: str | None = None
) -> AbstractContextManager[Executor]:
    """`local`, or `dask`, which a scheduler's address implies. Nothing starts before `with`."""
    name = (name or ("dask" if scheduler else "local")).lower()
    if name == "dask":
        require_extra("dask", "--executor dask", "dask", "distributed")
        from qa_bench.experiment.cluster import dask_executor

        return dask_executor(workspace, scheduler)
    if name != "local":
        raise unknown("executor", name, ["local", "dask"])
    if scheduler:
        raise QABenchError("--scheduler is for --executor dask.")
    return nullcontext(partial(_run_here, workspace, Shelf()))


def attempt(workspace: Workspace, request: Request, scorer: Scorer, shelf: Shelf) -> Outcome:
    """Whatever goes wrong in one run must not stop the others."""
    try:
        return run_request(workspace, request, scorer, shelf)
    except Exception as error:
        return failure(error)


def failure(error: Exception) -> str:
    log.debug("Traceback of the failure:", exc_info=error)
    if isinstance(error, QABenchError) or (isinstance(error, OSError) and error.strerror):
        return explain(error)
    hint = "" if log.isEnabledFor(logging.DEBUG) else " (--verbose shows the traceback)"
    return f"{type(error).__name__}: {error}{hint}"


def _run_here(
    workspace: Workspace, shelf: Shelf, requests: Sequence[Request]
) -> Iterator[tuple[Request, Outcome]]:
    seat = Seat()
    for request in requests:
        yield request, attempt(workspace, request, seat.score, shelf)
