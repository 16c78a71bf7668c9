"""An executor by name. The local one is here."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from qa_bench.errors import QABenchError, require_extra, unknown
from qa_bench.experiment.executors.contract import Executor, Outcome, attempt
from qa_bench.runs.batches import LocalScorer
from qa_bench.runs.request import Request
from qa_bench.runs.resolution import ExamCache
from qa_bench.runs.workspace import Workspace


def open_executor(
    workspace: Workspace, name: str | None = None, scheduler: str | None = None
) -> AbstractContextManager[Executor]:
    """`local`, or `dask`, which a scheduler's address implies. Nothing starts before `with`."""
    name = (name or ("dask" if scheduler else "local")).lower()
    if name == "dask":
        require_extra("dask", "--executor dask", "dask", "distributed")
        from qa_bench.experiment.executors.cluster import dask_executor

        return dask_executor(workspace, scheduler)
    if name != "local":
        raise unknown("executor", name, ["local", "dask"])
    if scheduler:
        raise QABenchError("--scheduler is for --executor dask.")
    return nullcontext(partial(_run_here, workspace, ExamCache()))


def _run_here(
    workspace: Workspace, exam_cache: ExamCache, requests: Sequence[Request]
) -> Iterator[tuple[Request, Outcome]]:
    scorer = LocalScorer()
    for request in requests:
        yield request, attempt(workspace, request, scorer.score, exam_cache)
