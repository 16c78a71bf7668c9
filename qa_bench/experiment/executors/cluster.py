"""The Dask executor. Workers score batches; this process holds the locks and saves the runs."""

import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from threading import Event
from uuid import uuid4

import dask
from distributed import Client, KilledWorker, LocalCluster, as_completed

from qa_bench.errors import QABenchError
from qa_bench.experiment.executors.contract import Executor, Outcome, attempt
from qa_bench.experiment.executors.worker import (
    RemoteJob,
    environment,
    receive,
    score_remote,
    worker_fault,
)
from qa_bench.progress import log
from qa_bench.report.tables.figures import counted
from qa_bench.retrieval.retriever import cores
from qa_bench.runs.batches import Batch
from qa_bench.runs.job import Job
from qa_bench.runs.request import Request
from qa_bench.runs.resolution import ExamCache
from qa_bench.runs.workspace import Workspace

_LOOPBACK = "127.0.0.1"
_RETRIES = 2
_MOST_LOCAL_WORKERS = 8  # each may hold a JVM and a model
_MOST_OPEN_RUNS = 64  # each keeps a few lock files open
_POLL_SECONDS = 0.05
_STOP_SECONDS = 1
_LOST = "The scheduler was lost, or its batches were cancelled. Repeat the command to go on."
_NEEDS = (
    "Workers and their scheduler need this command's environment, and workers the workspace "
    "{}, writable at that path. See docs/experiments.md."
)


@contextmanager
def dask_executor(workspace: Workspace, scheduler: str | None) -> Iterator[Executor]:
    """On the scheduler at this address, or on workers that are started here for the purpose."""
    if not log.isEnabledFor(logging.DEBUG):
        for handler in logging.getLogger("distributed").handlers:
            handler.setLevel(logging.CRITICAL)  # for good: Dask also logs as Python exits
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler or stack.enter_context(_local_cluster())))
        workers = _check_workers(client, workspace)
        log.info("Scoring on %s.", counted(workers, "Dask worker"))
        # Each open run has a thread here, which only waits: for its members, locks and batches.
        pool = futures.ThreadPoolExecutor(_MOST_OPEN_RUNS)
        session, exam_cache = _Session(client), ExamCache()
        started: list[futures.Future[tuple[Request, Outcome]]] = []

        @stack.callback
        def stop() -> None:
            """Threads end before the client does, but one may be waiting for another's lock."""
            session.stopping.set()
            pool.shutdown(wait=False, cancel_futures=True)
            futures.wait([each for each in started if each.running()], _STOP_SECONDS)

        def run(place: int, request: Request) -> tuple[Request, Outcome]:
            scorer = partial(session.score, -place)
            return request, attempt(workspace, request, scorer, exam_cache)

        def execute(requests: Sequence[Request]) -> Iterator[tuple[Request, Outcome]]:
            these = [pool.submit(run, *each) for each in enumerate(requests)]
            started.extend(these)
            return (future.result() for future in futures.as_completed(these))

        yield execute


@contextmanager
def _local_cluster() -> Iterator[str]:
    """Nothing of it listens beyond this machine. Spawned, since a JVM does not survive a fork."""
    with dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}):
        with _shielding_children():
            cluster = LocalCluster(
                n_workers=min(cores(), _MOST_LOCAL_WORKERS),
                threads_per_worker=1,
                memory_limit=None,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.INFO if log.isEnabledFor(logging.DEBUG) else logging.CRITICAL,
            )
        with cluster:
            yield cluster.scheduler_address


@contextmanager
def _shielding_children() -> Iterator[None]:
    """Ctrl-C is for the command. Threads begun here, and the workers they spawn, never get it."""
    if sys.platform == "win32":
        yield
        return
    # The tracker unblocks the signal in whichever thread starts it. It also warns of the
    # semaphores that it frees after a command has ended abruptly, which is no fault.
    sys.warnoptions.append("ignore")
    resource_tracker.ensure_running()
    sys.warnoptions.pop()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise QABenchError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that the "
            "scheduler prints, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: Client, workspace: Workspace) -> int:
    """How many there are. Those that join later are held to each job's identity instead."""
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
    return len(faults)


class _Session:
    """One command's use of a cluster."""

    def __init__(self, client: Client) -> None:
        self._client, self._id = client, uuid4().hex
        self.stopping = Event()

    def score(self, priority: int, job: Job, numbers: Sequence[int]) -> Iterator[Batch]:
        """A Scorer. Earlier runs go first, so that a worker seldom has to fit a Runner twice."""
        self._check_running()
        submit = partial(self._client.submit, pure=False, priority=priority, retries=_RETRIES)
        remote = submit(receive, RemoteJob.of(job, self._id))
        batches = [submit(score_remote, remote, number) for number in numbers]
        ended = as_completed(batches, loop=self._client.loop)
        try:
            for _ in batches:
                while not ended.has_ready():
                    self.stopping.wait(_POLL_SECONDS)
                    self._check_running()
                if isinstance(batch := next(ended).result(), str):
                    raise QABenchError(batch)
                yield batch
        except KilledWorker as error:
            raise QABenchError(
                "Every worker that took one of its batches died. Give workers more memory or time."
            ) from error
        except futures.CancelledError as error:
            raise QABenchError(_LOST) from error
        finally:
            if self._client.status == "running":
                self._client.cancel(batches)

    def _check_running(self) -> None:
        if self.stopping.is_set() or self._client.status == "closed":
            raise QABenchError(_LOST)
