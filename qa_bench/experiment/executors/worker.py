"""A job on another machine: what is sent, and how a worker rebuilds the Runner from it."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Self
from uuid import uuid4

from filelock import FileLock, Timeout

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, digest_path
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Spec
from qa_bench.run import Inputs, Manifest
from qa_bench.runs.batches import Batch, LocalScorer
from qa_bench.runs.job import Job
from qa_bench.runs.request import Request
from qa_bench.systems.registry import SYSTEMS

_LIBRARIES = ("numpy", "gensim", "spacy", "pyserini")


@dataclass(frozen=True, repr=False)
class RemoteJob:
    """A job as plain data, with absolute paths. It holds no Runner."""

    id: str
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
        inputs = job.exam, job.train, context, job.members, job.inputs
        return cls(uuid4().hex, session, system, *inputs)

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


class _Worker:
    """A worker process's one job and one Runner, which need not be safe between threads."""

    def __init__(self) -> None:
        self._lock, self._scorer = Lock(), LocalScorer()
        self._last: tuple[RemoteJob, Job] | None = None

    def score(self, remote: RemoteJob, number: int) -> Batch:
        with self._lock:
            if self._last is None or self._last[0].id != remote.id:
                # A worker outlives commands, and unseen inputs may change between them.
                if self._last and self._last[0].session != remote.session:
                    self._scorer = LocalScorer()
                self._last = remote, remote.job()
            return next(self._scorer.score(self._last[1], [number]))


_worker = _Worker()


def receive(remote: RemoteJob) -> RemoteJob:
    """As a task's result, a job reaches each worker once, and again if its worker dies."""
    return remote


def score_remote(remote: RemoteJob, number: int) -> Batch | str:
    """The batch, or the message of a user's mistake, which trying again would not fix."""
    try:
        return _worker.score(remote, number)
    except QABenchError as error:
        return str(error)


def environment() -> dict[str, str]:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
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
