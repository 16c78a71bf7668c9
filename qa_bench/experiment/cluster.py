"""The Dask executor. Workers score batches; this process holds the locks and saves the runs."""

import logging
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

import dask
from distributed import Client, KilledWorker, LocalCluster, as_completed

from qa_bench.errors import QABenchError
from qa_bench.experiment.batches import Batch
from qa_bench.experiment.executors import Executor, Outcome, attempt
from qa_bench.experiment.job import Job
from qa_bench.experiment.request import Request
from qa_bench.experiment.shelf import Shelf
from qa_bench.experiment.worker import Ticket, environment, receive, score_ticket, worker_fault
from qa_bench.progress import log
from qa_bench.report.figures import counted
from qa_bench.retrieval.retriever import cores
from qa_bench.workspace.layout import Workspace

_LOOPBACK = "127.0.0.1"
_RETRIES = 2
_MOST_LOCAL_WORKERS = 8  # each may hold a JVM and a model
_MOST_OPEN_RUNS = 128  # each keeps a few lock files open
_NEEDS = (
    "Workers and their scheduler need this command's environment, and workers the workspace "
    "{}, writable at that path. See docs/experiments.md."
)


@contextmanager
def dask_executor(workspace: Workspace, scheduler: str | None) -> Iterator[Executor]:
    """On the scheduler at this address, or on workers that are started here for the purpose."""
    with ExitStack() as stack:
        if not log.isEnabledFor(logging.DEBUG):
            stack.callback(logging.getLogger("distributed").setLevel, logging.WARNING)
            logging.getLogger("distributed").setLevel(logging.CRITICAL)
        client = stack.enter_context(_connect(scheduler or stack.enter_context(_local_cluster())))
        _check_workers(client, workspace)
        yield partial(_run_on, client, workspace, uuid4().hex)


@contextmanager
def _local_cluster() -> Iterator[str]:
    """Nothing of it listens beyond this machine. Spawned, since a JVM does not survive a fork."""
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}),
        LocalCluster(
            n_workers=min(cores(), _MOST_LOCAL_WORKERS),
            threads_per_worker=1,
            memory_limit=None,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.INFO if log.isEnabledFor(logging.DEBUG) else logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster.scheduler_address


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise QABenchError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that the "
            "scheduler prints, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: Client, workspace: Workspace) -> None:
    """Those that join later are held to each job's identity instead."""
    if not client.nthreads():
        log.info("Waiting for a worker to join %s.", client.scheduler.address)
        client.wait_for_workers(1)
    cache, needs = workspace.cache, _NEEDS.format(workspace.root.absolute())
    try:
        faults = client.run(worker_fault, cache.hold(Path("cluster")), environment())
    except Exception as error:
        raise QABenchError(f"The cluster cannot run qa-bench: {error!r}. {needs}") from error
    for worker, fault in faults.items():
        if fault:
            raise QABenchError(f"The worker {worker} {fault}. {needs}")
    log.info("Scoring on %s.", counted(len(faults), "Dask worker"))


def _run_on(
    client: Client, workspace: Workspace, session: str, requests: Sequence[Request]
) -> Iterator[tuple[Request, Outcome]]:
    """Each open run has a thread here, which only waits: for its members, locks and batches."""
    open_runs = min(max(4 * sum(client.nthreads().values()), 32), _MOST_OPEN_RUNS)
    pool, shelf = futures.ThreadPoolExecutor(open_runs), Shelf()

    def run(place: int, request: Request) -> tuple[Request, Outcome]:
        scorer = partial(_score_on, client, session, -place)
        return request, attempt(workspace, request, scorer, shelf)

    try:
        for future in futures.as_completed(pool.submit(run, *each) for each in enumerate(requests)):
            yield future.result()
    finally:
        # After Ctrl-C the threads end once the client closes, which cancels their batches.
        pool.shutdown(wait=False, cancel_futures=True)


def _score_on(
    client: Client, session: str, priority: int, job: Job, numbers: Sequence[int]
) -> Iterator[Batch]:
    """Earlier runs go first, so that a worker seldom has to fit a Runner twice."""
    submit = partial(client.submit, pure=False, priority=priority, retries=_RETRIES)
    ticket = submit(receive, Ticket.of(job, session))
    batches = [submit(score_ticket, ticket, number) for number in numbers]
    try:
        for future in as_completed(batches, loop=client.loop):
            if isinstance(batch := future.result(), str):
                raise QABenchError(batch)
            yield batch
    except KilledWorker as error:
        raise QABenchError(
            "Every worker that took one of its batches died. Give workers more memory or time."
        ) from error
    finally:
        if client.status == "running":
            client.cancel(batches)
