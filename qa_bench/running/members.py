"""The scores that a system such as `fusion` needs from other systems."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.run import Manifest, Run, Scores
from qa_bench.running.job import Job, request_training
from qa_bench.running.request import Request
from qa_bench.settings import parse_assignments
from qa_bench.systems.registry import find_system, names_system
from qa_bench.systems.runner import Member
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.store import find_run

FOLDS = 5

Running = Callable[[Request], Run]


def gather_members(
    workspace: Workspace, job: Job, run: Running, run_aside: Running
) -> list[tuple[Member, Manifest]]:
    """`run` gives members' scores on the exam, and `run_aside` those on training questions."""
    specs = job.needs.members
    # A misspelt name is refused before any member has cost time.
    stored = {s: _stored_member(workspace, s, job.exam) for s in specs if not names_system(s)}
    members = []
    for spec in specs:
        request = member_request(job.request, spec)
        training = None
        if request is None:
            member = stored[spec]
        else:
            member = run(request)
            if job.needs.member_training and job.train and not _saw_exams(request):
                training = _training_scores(job, request, member.manifest, run_aside)
        members.append((Member(spec, member.scores, training), member.manifest))
    return members


def member_request(parent: Request, spec: str) -> Request | None:
    """The request for a member written as `system key=value …`; None if `spec` names a run."""
    if not names_system(spec):
        return None
    try:
        settings = parse_assignments(shlex.split(spec)[1:])
    except ValueError as error:
        raise QABenchError(f'The member "{spec}" cannot be read: {error}.') from None
    return replace(parent, system=spec.split()[0], settings=settings, name=None, force=False)


def _stored_member(workspace: Workspace, name: str, exam: Exam) -> Run:
    try:
        run = find_run(workspace, name)
    except QABenchError as error:
        if "=" in name.split()[0]:
            raise QABenchError(
                f'The member "{name}" names no system. Commas go between members, and spaces '
                'between one member\'s settings: "first, lucene top=1 k1=1.2".'
            ) from None
        raise QABenchError(
            f"A member is a system (see `qa-bench systems`) or a run. {error}"
        ) from None
    if not set(exam.questions) <= set(run.exam.questions):
        raise QABenchError(f'The member "{name}" is a run on other questions than {exam.title}.')
    return run


def _saw_exams(request: Request) -> bool:
    system = find_system(request.system)
    settings = system.settings(dict(request.settings))
    nested = (member_request(request, spec) for spec in system.needs(settings).members)
    return system.provenance(settings).saw_exams or any(
        member is None or _saw_exams(member) for member in nested
    )


def _training_scores(
    job: Job, request: Request, member: Manifest, run_aside: Running
) -> dict[str, Scores]:
    """A member that learns is fitted again for each fold, without the questions that it scores."""
    train = request_training(job.request)
    assert train is not None
    sample = train.sample(job.needs.member_training)
    request = replace(request, limit=None, index=request.index or member.index)
    if member.train is None:
        return dict(run_aside(replace(request, dataset=sample, train=())).scores)
    scores: dict[str, Scores] = {}
    ids = [question.id for question in sample.questions]
    for fold in range(min(FOLDS, len(ids))):
        held_out = set(ids[fold::FOLDS])
        rest = train.subset(q.id for q in train.questions if q.id not in held_out)
        if not rest.questions:
            raise QABenchError(f"{job.system.name} needs more than one training question.")
        scores |= run_aside(replace(request, dataset=train.subset(held_out), train=(rest,))).scores
    return scores
