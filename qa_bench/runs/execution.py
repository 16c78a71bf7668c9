"""One run from start to finish: resolve it, then reuse it or score and save it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from qa_bench.errors import QABenchError
from qa_bench.files.hashing import exam_hash, gold_hash
from qa_bench.files.manifests import DamagedError
from qa_bench.files.run_folder import open_run, read_run, write_run
from qa_bench.files.writing import atomic_folder, remove_folder
from qa_bench.models.kept_replies import finish_command
from qa_bench.parts.declaration import Member
from qa_bench.passage import locate
from qa_bench.progress import log
from qa_bench.retrieval.retriever import ranking
from qa_bench.retrieval.search import Search
from qa_bench.run import CONTROLS, Manifest, Run
from qa_bench.runs.batches import LocalScorer, Scorer
from qa_bench.runs.gold import with_gold
from qa_bench.runs.gold_places import check_numbered, find_gold
from qa_bench.runs.job import Job
from qa_bench.runs.members import gather_members, member_request
from qa_bench.runs.request import Request, control_requests, is_possible, member_parts
from qa_bench.runs.resolution import ExamCache, resolve
from qa_bench.runs.reuse import check_name_early, in_place_of_its_equal, reuse, stored_run
from qa_bench.runs.rotation import with_rotations
from qa_bench.runs.scoring import discard_batches, score_job, unfinished_folder
from qa_bench.runs.store import find_run, save_run, stored_manifests
from qa_bench.runs.verdicts import with_verdicts
from qa_bench.runs.workspace import Workspace, folder_name
from qa_bench.systems.registry import StoredRun

_DEEPER = 100
"""How far down the gold that a system did not read is looked for."""


def run_request(
    workspace: Workspace,
    request: Request,
    scorer: Scorer | None = None,
    exam_cache: ExamCache | None = None,
) -> Run:
    """The saved run for a request."""
    if request.name is not None:
        folder_name(request.name)
    scorer, system = scorer or LocalScorer().score, request.part
    names = {None, request.name, request.label} if system.provenance.opaque else set()
    tries = [workspace.begun(system.name, name) / uuid4().hex for name in names]
    for mark in tries:  # so that `check` does not pass an older run if this one fails
        mark.mkdir(parents=True)
    job = prepare(workspace, request, scorer, exam_cache)
    _check_gold(workspace, job)
    with workspace.cache.lock(unfinished_folder(job)):
        if run := stored_run(workspace, job):
            run = reuse(workspace, job, run, partial(_judged, job))
        else:
            if request.name is not None:
                check_name_early(workspace, job, request.name)
            run = _judged(job, score_job(workspace, job, scorer))
            run = in_place_of_its_equal(workspace, job, run)
            run = save_run(workspace, run, force=request.force)
        discard_batches(job)
    for mark in tries:
        remove_folder(mark)
    if request.rotate and not (run.cached and run.manifest.rotation):
        rotated = with_rotations(workspace, job, run, partial(run_aside, workspace, scorer=scorer))
        run = replace(save_run(workspace, rotated), cached=False)
    return run


def _check_gold(workspace: Workspace, job: Job) -> None:
    """Gold that cannot be of this index is refused before the work, if the run is judged by it."""
    if not (job.exam.gold and (index := job.context.opened_index)):
        return
    found = find_gold(job.exam, index, job.context.cache)
    if found.mismatch and (job.retrieves or job.request.evidence):
        raise QABenchError(found.mismatch)
    if found.mismatch:
        log.warning("Warning: all of the gold counts as missed. %s", found.mismatch)
    earlier = (
        open_run(folder)
        for folder, other in stored_manifests(workspace)
        if other.gold
        and other.exam_hash == exam_hash(job.exam)
        and other.inputs.index != index.identity
    )
    with suppress(DamagedError):
        check_numbered(job.exam, found, earlier)


def _judged(job: Job, run: Run) -> Run:
    """With the gold and the judge of this request, which are no part of a run's identity."""
    run, index = with_verdicts(run, job.request.judge, job.context.cache), job.context.opened_index
    known, gold = run.manifest.gold, job.exam.gold
    if (known and known.hash) == (gold_hash(gold) if gold else None):
        return run
    run = with_gold(replace(run, exam=replace(run.exam, gold=gold)), index, job.context.cache)
    retriever: Any = job.system.held.get("retriever")
    if job.retrieves or not (index and retriever) or retriever.name in CONTROLS:
        return run
    if retriever.provenance.opaque or retriever.settings.reranks:  # a deeper search would cost
        return run
    unread = {
        id_: set(own) - set(dict(run.rankings.get(id_, ()))) for id_, own in run.qrels.items()
    }
    asked, deeper = [q for q in job.exam.questions if unread.get(q.id)], {}
    search = Search(retriever, job.context)
    for question, found in zip(asked, search.search_options(asked, _DEEPER), strict=True):
        hits = reversed(list(enumerate(ranking(found, _DEEPER), 1)))
        ranks = {id_: rank for rank, hit in hits for id_ in (hit.id, locate(hit.id)[0])}
        deeper[question.id] = {
            id_: ranks[id_] for id_ in sorted(unread[question.id] & ranks.keys())
        }
    return replace(run, deeper=deeper)


def run_command(workspace: Workspace, request: Request, *, with_controls: bool) -> list[Run]:
    """The request's run, and then those of its controls."""
    controls = control_requests(request) if with_controls else {}
    runs = [run_request(workspace, request)]
    for name, control in controls.items():
        if is_possible(name, runs[0]):
            runs.append(run_request(workspace, control))
    finish_command(workspace.cache, request.token)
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
