"""An experiment's exams, each read once however many runs use it."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock

from qa_bench.exam import Exam
from qa_bench.running.job import Job
from qa_bench.running.request import Request
from qa_bench.running.resolution import request_exam, request_training, resolve
from qa_bench.workspace.layout import Workspace


class ExamCache:
    """It does not see a file change, so it must not outlive the command."""

    def __init__(self) -> None:
        self._exams: dict[object, Exam | None] = {}
        self._lock = Lock()

    def resolve(self, workspace: Workspace, request: Request) -> Job:
        if any(isinstance(exam, Exam) for exam in (request.dataset, *request.train)):
            return resolve(workspace, request)
        needs = request.part.needs
        exam = self._once(request_exam, request, request.split, request.limit, request.evidence)
        details = (needs.examples, *request.train)
        train = self._once(request_training, request, *details) if needs.train else None
        assert exam is not None
        loaded = replace(
            request,
            system=request.part,
            dataset=exam,
            limit=None,
            evidence=None,
            train=[train] if train else [],
        )
        return replace(resolve(workspace, loaded), request=request)

    def _once(
        self, load: Callable[[Request], Exam | None], request: Request, *details: object
    ) -> Exam | None:
        key = (load, request.dataset, request.reading, *details)
        with self._lock:
            if key not in self._exams:
                self._exams[key] = load(request)
            return self._exams[key]
