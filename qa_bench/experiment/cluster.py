"""The Dask executor. Workers score batches; this process holds the locks and saves the runs."""

import logging
import platform
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.metadata import version
from multiprocessing import resource_tracker
from pathlib import Path
from threading import Event, Lock
from typing import Self
from uuid import uuid4

import dask
from distributed import Client, KilledWorker, LocalCluster, as_completed
from filelock import FileLock, Timeout

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, digest_path
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Spec
from qa_bench.progress import log
from qa_bench.report.table import counted
from qa_bench.retrieval.retriever import cores
from qa_bench.run import Inputs, Manifest, Run
from qa_bench.runs.batches import Batch, LocalScorer, Scorer
from qa_bench.runs.job import Job
from qa_bench.runs.request import Request
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import SYSTEMS

_LOOPBACK = "127.0.0.1"
_LIBRARIES = ("numpy", "gensim", "spacy", "pyserini")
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
def dask_executor(
    workspace: Workspace, scheduler: str | None, attempt: Callable[[Request, Scorer], Run | str]
) -> Iterator[Callable[[Sequence[Request]], Iterator[tuple[Request, Run | str]]]]:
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
        session = _Session(client)
        started: dict[futures.Future[Run | str], Request] = {}

        @stack.callback
        def stop() -> None:
            """Threads end before the client does, but one may be waiting for another's lock."""
            session.stopping.set()
            pool.shutdown(wait=False, cancel_futures=True)
            futures.wait([each for each in started if each.running()], _STOP_SECONDS)

        def execute(requests: Sequence[Request]) -> Iterator[tuple[Request, Run | str]]:
            scorers = (partial(session.score, -place) for place in range(len(requests)))
            these = {pool.submit(attempt, request, next(scorers)): request for request in requests}
            started.update(these)
            return ((these[future], future.result()) for future in futures.as_completed(these))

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


@dataclass(frozen=True, repr=False, eq=False)
class RemoteJob:
    """A job as plain data, with absolute paths. It holds no Runner."""

    session: str
    system: Spec
    exam: Exam
    train: Exam | None
    context: Context
    members: tuple[Manifest, ...]
    inputs: Inputs

    @classmethod
    def of(cls, job: Job, session: str) -> Self:
        system, index = job.system.portable(), job.context.opened_index
        context = replace(
            job.context,
            cache=Cache(job.context.cache.root.absolute()),
            opened_index=index and replace(index, path=index.path.absolute()),
        )
        return cls(session, system, job.exam, job.train, context, job.members, job.inputs)

    def job(self) -> Job:
        """Refused unless this machine would do just what the one that sent it would."""
        system = SYSTEMS.part(self.system)
        context = replace(self.context, cache=Cache(self.context.cache.root))
        job = Job(Request(system=system), system, self.exam, self.train, context, self.members)
        if others := [name for name, value in job.inputs if value != getattr(self.inputs, name)]:
            raise QABenchError(
                f"On the worker {platform.node()}, {system.name} differs in its "
                f"{' and '.join(others)}. Give every worker the same environment and files."
            )
        return job


_scoring = Lock()
"""A worker process has one job and one Runner, which need not be safe between threads."""
_job = lru_cache(maxsize=1)(RemoteJob.job)


@lru_cache(maxsize=1)
def _scorer(session: str) -> LocalScorer:
    """A worker outlives commands, and unseen inputs may change between them."""
    return LocalScorer()


def receive(remote: RemoteJob) -> RemoteJob:
    """As a task's result, a job reaches each worker once, and again if its worker dies."""
    return remote


def score_remote(remote: RemoteJob, number: int) -> Batch | str:
    """The batch, or the message of a user's mistake, which trying again would not fix."""
    try:
        with _scoring:
            return next(_scorer(remote.session).score(_job(remote), [number]))
    except QABenchError as error:
        return str(error)


def environment() -> dict[str, str]:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "qa-bench": f"{version('qa-bench')} ({digest(list(map(digest_path, sources)))[:8]})",
        **{name: version(name) for name in _LIBRARIES},
    }


def worker_fault(held: Path, expected: Mapping[str, str]) -> str | None:
    """What this worker does not share with the command that has locked the file `held`."""
    for name, found in environment().items():
        if found != expected[name]:
            return f"has {name} {found}, and this command has {expected[name]}"
    if not held.exists():
        return "does not see the workspace at the same path"
    try:
        with FileLock(held).acquire(blocking=False):
            return "does not see this command's file locks: mount the workspace with locking"
    except Timeout:
        return None
    except OSError as error:
        return f"cannot write to the workspace ({error.strerror})"
