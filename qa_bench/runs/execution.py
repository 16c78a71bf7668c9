"""One run from start to finish: resolve it, then reuse it or score and save it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from qa_bench.files.manifests import DamagedError
from qa_bench.files.writing import atomic_folder
from qa_bench.parts.declaration import Member
from qa_bench.run import Manifest, Run
from qa_bench.runs.batches import LocalScorer, Scorer
from qa_bench.runs.folder import read_run, write_run
from qa_bench.runs.gold import gold_to_measure, with_gold
from qa_bench.runs.job import Job
from qa_bench.runs.members import gather_members, member_request
from qa_bench.runs.request import Request, control_requests, is_possible, member_parts
from qa_bench.runs.resolution import ExamCache, resolve
from qa_bench.runs.reuse import check_name_early, in_place_of_its_equal, reuse, stored_run
from qa_bench.runs.rotation import with_rotations
from qa_bench.runs.scoring import discard_batches, score_job, unfinished_folder
from qa_bench.runs.store import find_run, save_run
from qa_bench.runs.workspace import Workspace, folder_name
from qa_bench.systems.registry import StoredRun


def run_request(
    workspace: Workspace,
    request: Request,
    scorer: Scorer | None = None,
    exam_cache: ExamCache | None = None,
) -> Run:
    """The saved run for a request."""
    if request.name is not None:
        folder_name(request.name)
    scorer = scorer or LocalScorer().score
    job = prepare(workspace, request, scorer, exam_cache)
    gold = gold_to_measure(job)
    with workspace.cache.lock(unfinished_folder(job)):
        if run := stored_run(workspace, job):
            run = reuse(workspace, job, run, gold)
        else:
            if request.name is not None and not request.force:
                check_name_early(workspace, job, request.name)
            run = with_gold(score_job(workspace, job, scorer), job, gold)
            run = save_run(workspace, in_place_of_its_equal(workspace, run), force=request.force)
        discard_batches(job)
    if request.rotate and not (run.cached and run.manifest.rotation):
        rotated = with_rotations(workspace, job, run, partial(run_aside, workspace, scorer=scorer))
        run = replace(save_run(workspace, rotated), cached=False)
    return run


def run_with_controls(workspace: Workspace, request: Request) -> list[Run]:
    """The request's run, and then those of its controls."""
    controls = control_requests(request)
    runs = [run_request(workspace, request)]
    for name, control in controls.items():
        if is_possible(name, runs[0]):
            runs.append(run_request(workspace, control))
    return runs


def run_aside(workspace: Workspace, request: Request, scorer: Scorer | None = None) -> Run:
    """A run that belongs on no leaderboard, such as a member's fold. It is kept in the cache."""
    aside = partial(run_aside, workspace, scorer=scorer)
    job = resolve(workspace, request)
    job = job.with_members(gather_members(workspace, job, aside, aside))
    folder = job.context.cache.path("side-runs", job.identity)
    with workspace.cache.lock(unfinished_folder(job)):
        if not request.force and (request.reuse or not job.provenance.opaque):
            with suppress(DamagedError):  # or absent
                return read_run(folder)
        run = score_job(workspace, job, scorer or LocalScorer().score)
        with workspace.cache.lock(folder), atomic_folder(folder) as staging:
            write_run(staging, run)
        discard_batches(job)
        return read_run(folder)


def prepare(
    workspace: Workspace,
    request: Request,
    scorer: Scorer | None = None,
    exam_cache: ExamCache | None = None,
) -> Job:
    """The request's job, once its members, if it has any, have been run or reused."""
    job = (exam_cache.resolve if exam_cache else resolve)(workspace, request)

    def aside(member: Request) -> Run:
        run = run_aside(workspace, member, scorer)
        assert run.path is not None
        job.context.cache.use(run.path.relative_to(job.context.cache.root).as_posix())
        return run

    def run(member: Request) -> Run:
        return run_request(workspace, replace(member, rotate=False), scorer, exam_cache)

    return job.with_members(gather_members(workspace, job, run, aside))


def reusable_manifest(
    workspace: Workspace, request: Request, exam_cache: ExamCache
) -> Manifest | None:
    """That of the run which `run_request` would reuse. Nothing is run, if its index is there."""
    job = exam_cache.resolve(workspace, request)
    members = []
    for part in member_parts(job.system):
        found = (
            find_run(workspace, part.name).manifest
            if part.kind is StoredRun
            else reusable_manifest(workspace, member_request(request, part), exam_cache)
        )
        if found is None:
            return None
        members.append((Member(str(part), {}), found))
    job = job.with_members(members)
    run = stored_run(workspace, job)
    return run.manifest if run else None
