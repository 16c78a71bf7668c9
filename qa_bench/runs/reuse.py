"""Finding the stored run that has a job's inputs, and what it takes over from the new request."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_bench.files.hashing import digest, gold_hash
from qa_bench.files.manifests import DamagedError
from qa_bench.files.run_folder import loaded, open_run, repair_predictions
from qa_bench.progress import log
from qa_bench.run import Manifest, Run
from qa_bench.runs.job import Job
from qa_bench.runs.recipes import is_on_own_corpus, is_unseen
from qa_bench.runs.store import check_name, default_name, save_run, stored_manifests
from qa_bench.runs.workspace import Workspace

_FIGURES = (
    *("identity", "inputs", "counts", "caveats", "seconds", "cache", "gold", "rotation", "judge"),
    *("approximate_recall", "latency", "sets"),
)
"""The fields of a manifest that came of the work, and so go with a copy."""


def stored_run(workspace: Workspace, job: Job) -> Run | None:
    """The whole run to reuse: the one with the name asked for, or else the newest."""
    if job.request.force or (job.provenance.opaque and not job.request.reuse):
        return None
    wanted = job.request.name and workspace.run_folder(job.request.name)
    names = job.system.name, job.exam.name
    matches = [
        (
            *(folder == wanted, (manifest.system, manifest.dataset) == names),
            *(not _has_other_qrels(job, manifest), manifest.created, folder),
        )
        for folder, manifest in _with_its_inputs(workspace, job)
    ]
    for *_, folder in sorted(matches, reverse=True):
        try:
            if not (run := workspace.read(folder, open_run)).manifest.outdated:
                return run
        except DamagedError:
            log.warning("The run in %s is damaged, so it is not reused.", folder)
    return None


def reuse(workspace: Workspace, job: Job, stored: Run, judged: Callable[[Run], Run]) -> Run:
    """The run itself, or a copy where its name, its system's, its exam's or its qrels are new."""
    run, old, new = judged(_cited_anew(job, stored)), stored.manifest, job.manifest
    same = (run.exam.title, old.system) == (job.exam.title, new.system)
    if same and job.request.name in (None, run.name) and not _has_other_qrels(job, old):
        log.debug('Reusing the run "%s", which had the same inputs.', run.name)
        judged_anew = (run.manifest.gold, run.manifest.judge) != (old.gold, old.judge)
        updates = _updates(workspace, old, new)
        if judged_anew:
            updates |= {"commands": new.commands, "gold_files": new.gold_files}
        manifest = run.manifest.model_copy(update=updates)
        if manifest != old:
            run = save_run(workspace, replace(run, manifest=manifest))
        repair_predictions(run)
        return replace(run, cached=True)
    manifest = new.model_copy(update={name: getattr(run.manifest, name) for name in _FIGURES})
    name = _clear_of_others(workspace, job, job.request.name or default_name(manifest))
    copy = save_run(workspace, replace(run, name=name, manifest=manifest, exam=job.exam))
    log.info('Copied the run "%s", which had the same inputs, to "%s".', run.name, name)
    return replace(copy, cached=True)


def in_place_of_its_equal(workspace: Workspace, job: Job, run: Run) -> Run:
    """A run that was scored again keeps what the user and experiments had said of it."""
    run = replace(run, name=_clear_of_others(workspace, job, run.name))
    folder, new = workspace.run_folder(run.name), run.manifest
    for stored, old in stored_manifests(workspace):
        if stored == folder and old.identity == new.identity:
            said = {"label": new.label or old.label, "origin": new.origin or old.origin}
            return replace(run, manifest=new.model_copy(update=said))
    return run


def _has_other_qrels(job: Job, stored: Manifest) -> bool:
    """Whether to judge it anew would lose a result. Qrels edited in place are the same."""
    if job.request.name or not (job.retrieves and stored.gold):
        return False
    edited = stored.gold_files == job.manifest.gold_files != []
    return not edited and stored.gold.hash != gold_hash(job.exam.gold)


def _clear_of_others(workspace: Workspace, job: Job, name: str) -> str:
    """The same answers are another result under other qrels, or from another system's label."""
    if job.request.name or not (job.retrieves or job.provenance.opaque):
        return name
    held, new = dict(stored_manifests(workspace)).get(workspace.run_folder(name)), job.manifest
    if held is None:
        return name
    if _has_other_qrels(job, held):
        mark = digest([new.gold_files, gold_hash(job.exam.gold)])
    elif job.provenance.opaque and held.label and new.label not in (None, held.label):
        mark = digest(new.label)
    else:
        return name
    return _clear_of_others(workspace, job, f"{name}-{mark[:6]}")


def check_name_early(workspace: Workspace, job: Job, name: str) -> None:
    """Refuse a taken name before the work, unless only the scores can show whose it is."""
    same_inputs = workspace.run_folder(name) in dict(_with_its_inputs(workspace, job))
    if not (same_inputs and job.manifest.repeatable):
        check_name(workspace, name, job.identity, job.request.force)


def _with_its_inputs(workspace: Workspace, job: Job) -> Iterator[tuple[Path, Manifest]]:
    for folder, manifest in stored_manifests(workspace):
        if manifest.inputs.model_copy(update={"scores": None}) == job.inputs:
            yield folder, manifest


def _updates(workspace: Workspace, old: Manifest, new: Manifest) -> dict[str, Any]:
    """What the request says of the run that is no part of its identity."""
    updates: dict[str, Any] = {"label": new.label or old.label, "index_sources": new.index_sources}
    # Those that change no score, such as a price. Paths stay as the run was first given them.
    neutral = (k for k in new.settings if k not in new.inputs.settings and k not in new.changed)
    given = {key: new.settings[key] for key in neutral}
    updates["settings"] = old.settings | {k: v for k, v in given.items() if v is not None}
    updates |= {"member_usage": new.member_usage, "sample": old.sample and new.sample}
    if is_unseen(old):
        updates["origin"] = new.origin or old.origin
    # Code, an exam's metadata or its corpus that was changed back is the latest again.
    if any(
        (
            (other.system == old.system and other.inputs.code != old.inputs.code)
            or (other.exam_hash == old.exam_hash and other.inputs.exam != old.inputs.exam)
            or (
                (other.dataset == old.dataset and other.inputs.index != old.inputs.index)
                and all(map(is_on_own_corpus, (other, old)))
            )
        )
        and other.latest > old.latest
        for _, other in stored_manifests(workspace)
    ):
        updates["used"] = new.created
    return updates


def _cited_anew(job: Job, run: Run) -> Run:
    """With the titles that the index gives its passages today."""
    if run.manifest.index_sources == job.manifest.index_sources:
        return run
    run = loaded(run)
    cited = [
        passage
        for evidence in run.evidence.values()
        if isinstance(passages := evidence.get("passages"), list)
        for passage in passages
        if isinstance(passage, dict) and "source" in passage and "id" in passage
    ]
    held = job.context.index.find(str(passage["id"]) for passage in cited)
    for passage in cited:
        if (found := held.get(passage["id"])) and found.text == passage.get("text"):
            passage["source"] = found.source
    return run
