"""The scores that a system such as `fusion` needs from other systems."""

from collections.abc import Callable
from dataclasses import replace

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.parts.declaration import Member
from qa_bench.parts.part import Part
from qa_bench.run import Manifest, Run, Scores
from qa_bench.runs.job import Job
from qa_bench.runs.request import Request, all_parts, member_parts
from qa_bench.runs.resolution import request_training
from qa_bench.runs.store import find_run
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import StoredRun

FOLDS = 5

Running = Callable[[Request], Run]


def gather_members(
    workspace: Workspace, job: Job, run: Running, run_aside: Running
) -> list[tuple[Member, Manifest]]:
    """`run` gives members' scores on the exam, and `run_aside` those on training questions."""
    parts = member_parts(job.system)
    # A misspelt name is refused before any member has cost time.
    stored = {
        p.name: _stored_member(workspace, p.name, job.exam) for p in parts if p.kind is StoredRun
    }
    members: list[tuple[Member, Manifest]] = []
    for given, part in zip(job.needs.members, parts, strict=True):
        training = None
        if part.kind is StoredRun:
            member = stored[part.name]
        else:
            request = member_request(job.request, part)
            member = run(request)
            if job.needs.member_training and job.train and not _saw_exams(part):
                training = _training_scores(job, request, member.manifest, run_aside)
        name = given if isinstance(given, str) else str(part)
        # Objects of one class are written alike, and each needs a name of its own in the evidence.
        name += f" #{len(members) + 1}" * any(name == other.name for other, _ in members)
        members.append((Member(name, member.scores, training), member.manifest))
    return members


def member_request(parent: Request, member: Part) -> Request:
    return replace(parent, system=member, settings={}, name=None, label=None, force=False)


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


def _saw_exams(member: Part) -> bool:
    return any(part.kind is StoredRun or part.provenance.saw_exams for part in all_parts(member))


def _training_scores(
    job: Job, request: Request, member: Manifest, run_aside: Running
) -> dict[str, Scores]:
    """A member that learns is fitted again for each fold, without the questions that it scores."""
    train = request_training(job.request)
    assert train is not None
    sample = train.sample(job.needs.member_training)
    request = replace(request, limit=None, evidence=None, index=request.index or member.index)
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
