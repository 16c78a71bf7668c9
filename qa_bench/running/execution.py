"""One run from start to finish: resolve it, then reuse it or score and save it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from qa_bench.progress import log
from qa_bench.run import Manifest, Run
from qa_bench.running.batches import LocalScorer, Scorer
from qa_bench.running.exam_cache import ExamCache
from qa_bench.running.job import Job, resolve
from qa_bench.running.members import gather_members, member_request
from qa_bench.running.request import Request
from qa_bench.running.scoring import discard_batches, score_job, unfinished_folder
from qa_bench.systems.runner import Member
from qa_bench.workspace.atomic import atomic_folder
from qa_bench.workspace.layout import Workspace, folder_name
from qa_bench.workspace.manifests import DamagedError
from qa_bench.workspace.run_folder import read_run, write_run
from qa_bench.workspace.store import check_name, default_name, find_run, save_run, stored_manifests


def run_request(
    workspace: Workspace,
    request: Request,
    scorer: Scorer | None = None,
    exam_cache: ExamCache | None = None,
) -> Run:
    """The saved run for a request."""
    if request.name is not None:
        folder_name(request.name)
    job = prepare(workspace, request, scorer, exam_cache)
    with workspace.cache.lock(unfinished_folder(job)):
        if _reusable(job) and (run := _stored_run(workspace, job)):
            discard_batches(job)
            return _reuse(workspace, job, run)
        if request.name is not None and not request.force:
            _check_name_early(workspace, job, request.name)
        run = save_run(
            workspace, score_job(workspace, job, scorer or LocalScorer().score), force=request.force
        )
        discard_batches(job)
    return run


def run_aside(workspace: Workspace, request: Request, scorer: Scorer | None = None) -> Run:
    """A run that belongs on no leaderboard, such as a member's fold. It is kept in the cache."""
    aside = partial(run_aside, workspace, scorer=scorer)
    job = resolve(workspace, request)
    job = job.with_members(gather_members(workspace, job, aside, aside))
    folder = job.context.cache.path("side-runs", job.identity)
    with workspace.cache.lock(unfinished_folder(job)):
        if request.reuse or not job.provenance.opaque:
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

    run = partial(run_request, workspace, scorer=scorer, exam_cache=exam_cache)
    return job.with_members(gather_members(workspace, job, run, aside))


def reusable_manifest(
    workspace: Workspace, request: Request, exam_cache: ExamCache
) -> Manifest | None:
    """That of the run which `run_request` would reuse. Nothing is run, if its index is there."""
    job = exam_cache.resolve(workspace, request)
    members = []
    for spec in job.needs.members:
        member = member_request(request, spec)
        found = (
            reusable_manifest(workspace, member, exam_cache)
            if member
            else find_run(workspace, spec).manifest
        )
        if found is None:
            return None
        members.append((Member(spec, {}), found))
    job = job.with_members(members)
    run = _stored_run(workspace, job) if _reusable(job) else None
    return run.manifest if run else None


def _reusable(job: Job) -> bool:
    return not job.request.force and (job.request.reuse or not job.provenance.opaque)


def _stored_run(workspace: Workspace, job: Job) -> Run | None:
    """The whole run with the job's inputs: the one with the name asked for, or else the newest."""
    wanted = job.request.name and workspace.run_folder(job.request.name)
    matches = [
        (folder == wanted, manifest.dataset == job.exam.name, manifest.created, folder)
        for folder, manifest in stored_manifests(workspace)
        if manifest.inputs.model_copy(update={"scores": None}) == job.inputs
    ]
    for *_, folder in sorted(matches, reverse=True):
        try:
            return workspace.read(folder, read_run)
        except DamagedError:
            log.warning("The run in %s is damaged, so it is not reused.", folder)
    return None


def _reuse(workspace: Workspace, job: Job, run: Run) -> Run:
    """The run itself, or a copy where the user's name for it or for its exam is new."""
    if job.request.name in (None, run.name) and run.exam.title == job.exam.title:
        log.info('Reusing the run "%s", which had the same inputs.', run.name)
        return replace(run, cached=True)
    kept = ("identity", "inputs", "counts", "seconds", "cache")
    manifest = job.manifest.model_copy(update={key: getattr(run.manifest, key) for key in kept})
    name = job.request.name or default_name(manifest)
    copy = save_run(workspace, replace(run, name=name, manifest=manifest, exam=job.exam))
    log.info('Copied the run "%s", which had the same inputs, to "%s".', run.name, name)
    return replace(copy, cached=True)


def _check_name_early(workspace: Workspace, job: Job, name: str) -> None:
    """Refuse a taken name before the work, unless only the scores can show whose it is."""
    folder = workspace.run_folder(name)
    for stored, manifest in stored_manifests(workspace):
        if stored == folder and manifest.inputs.model_copy(update={"scores": None}) == job.inputs:
            return
    check_name(workspace, name, job.identity)
