"""Saving runs in a workspace, and finding them again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from qa_bench.errors import QABenchError, unknown
from qa_bench.files.manifests import MANIFEST, DamagedError, has_our_manifest
from qa_bench.files.run_folder import (
    TUNED,
    corrected_at,
    loaded,
    mark_tuned,
    open_run,
    our_files,
    read_run,
    read_run_manifest,
    repair_predictions,
    write_run,
)
from qa_bench.files.writing import atomic_folder, restore
from qa_bench.progress import log
from qa_bench.run import Manifest, Run, called
from qa_bench.runs.workspace import Workspace


def default_name(manifest: Manifest) -> str:
    """`<system>-<dataset>-<split>-<8 digits of the identity>`."""
    retriever = Path(str(manifest.settings.get("retriever", ""))).name.rpartition(".py:")[2]
    named = manifest.stage == "retrieval" or "retriever" in manifest.changed
    parts = (
        f"{manifest.system} {retriever * named}",
        manifest.dataset,
        manifest.split,
        manifest.identity[:8],
    )
    words = (re.sub(r"[^\w.]+", "-", part).strip("-.").encode()[:60] for part in parts)
    return "-".join(word.decode(errors="ignore") for word in words if word)


def check_name(workspace: Workspace, name: str, identity: str, force: bool = False) -> None:
    """Refuse a name that holds something other than the run with this identity."""
    folder = workspace.run_folder(name)
    if not folder.exists() or (our_files(folder) is None and not any(folder.iterdir())):
        return
    if our_files(folder) is None:
        raise QABenchError(f"{folder} holds files that are no run of ours. Choose another --name.")
    if force:
        return
    try:
        held = read_run_manifest(folder).identity
    except DamagedError:
        if name.endswith(identity[:8]):
            return
        raise
    if held != identity:
        raise QABenchError(
            f'The name "{name}" holds another run. Choose another --name, or replace that run '
            "with --force."
        )


def save_run(workspace: Workspace, run: Run, *, force: bool = False) -> Run:
    """Write the run under its name, whole or not at all."""
    folder = workspace.run_folder(run.name)
    run = loaded(run) if run.path else run
    run = replace(run, tuned=any((twin / TUNED).exists() for twin in _twins(workspace, run)))
    with workspace.cache.lock(folder):
        restore(folder)
        check_name(workspace, run.name, run.manifest.identity, force)
        if run.texts and not run.corrections:
            run = _with_earlier_corrections(workspace, run)
        with atomic_folder(folder, our_files(folder) or ()) as staging:
            write_run(staging, run)
    return replace(run, path=folder)


def _with_earlier_corrections(workspace: Workspace, run: Run) -> Run:
    """The user's verdicts on a system's runs hold where it says the same again.

    Otherwise a system that had not changed would seem worse, or better, than it was. Those given
    under the run's own label win, and then the latest.
    """

    def answers(own: Run) -> dict[str, object]:
        asked = (q for q in own.exam.questions if q.id in own.texts)
        references = own.exam.references
        return {q.id: (q.stem, q.context, references.get(q.id), own.texts[q.id]) for q in asked}

    corrected = [
        (other.label == run.manifest.label, saved, folder)
        for folder, other in stored_manifests(workspace)
        if other.system == run.manifest.system and (saved := corrected_at(folder))
    ]
    verdicts: dict[object, float] = {}
    for *_, folder in sorted(corrected):
        with suppress(DamagedError):
            said = answers(old := open_run(folder))
            verdicts |= {said[id_]: verdict for id_, verdict in old.corrections.items()}
    held = {id_: verdicts[answer] for id_, answer in answers(run).items() if answer in verdicts}
    return replace(run, corrections=held)


def record_tuning(workspace: Workspace, run: Run) -> None:
    """Settings were chosen by this run's score, and so by that of each copy of it."""
    for folder in _twins(workspace, run):
        mark_tuned(folder)


def _twins(workspace: Workspace, run: Run) -> list[Path]:
    """The folders of the runs with the same questions, key and inputs."""
    made = run.manifest.inputs.model_dump(exclude={"exam"})
    return [
        folder
        for folder, other in stored_manifests(workspace)
        if other.exam_hash == run.manifest.exam_hash
        and other.inputs.settings == made["settings"]
        and other.inputs.model_dump(exclude={"exam"}) == made
    ]


def stored_manifests(workspace: Workspace) -> Iterator[tuple[Path, Manifest]]:
    """The folder and manifest of each run whose manifest can be read."""
    for folder in workspace.finished(workspace.runs):
        try:
            status = (folder / MANIFEST).stat()
            yield folder, _manifest(folder.absolute(), status.st_ino, status.st_ctime_ns)
        except (QABenchError, OSError):
            continue


def find_runs(workspace: Workspace, selectors: Sequence[str] = (), alone: bool = True) -> list[Run]:
    """The runs that names, globs, folders or systems' names pick out; all, if there are none.

    A run that cannot be read is named and left out, unless it was the only one asked for.
    """
    folders = [folder for selector in selectors for folder in _select(workspace, selector)]
    folders = list(dict.fromkeys(folders)) or run_folders(workspace)
    runs = []
    for folder in folders:
        try:
            runs.append(workspace.read(folder, open_run))
        except QABenchError as error:
            if alone and selectors and len(folders) == 1:
                raise
            log.warning("%s", error)
    return runs


def run_folders(workspace: Workspace) -> list[Path]:
    """People keep other folders in runs/ too, such as a training job's."""
    folders = workspace.finished(workspace.runs)
    return [folder for folder in folders if has_our_manifest(folder) or our_files(folder)]


def find_run(workspace: Workspace, selector: str, *, newest: bool = False) -> Run:
    """The one run that a selector picks out or, if that will do, the `newest` of several."""
    folders = _select(workspace, selector)
    if newest and folders[1:]:
        folders = [max(folders, key=lambda folder: read_run_manifest(folder).latest)]
        log.info('"%s" matches several runs. The newest is %s.', selector, folders[0].name)
    if len(folders) > 1:
        names = ", ".join(unquote(folder.name) for folder in folders)
        raise QABenchError(f'"{selector}" matches {len(folders)} runs. Name one of: {names}.')
    run = workspace.read(folders[0], read_run)
    with suppress(PermissionError):
        repair_predictions(run)
    return run


@lru_cache(maxsize=20_000)
def _manifest(folder: Path, *version: int) -> Manifest:
    """Each run of a sweep looks at all the others, so each version of a file is parsed once."""
    return read_run_manifest(folder)


def _select(workspace: Workspace, selector: str) -> list[Path]:
    folders = {unquote(folder.name): folder for folder in workspace.finished(workspace.runs)}
    if selector in folders:
        return [folders[selector]]
    if (Path(selector) / MANIFEST).is_file():
        return [Path(selector)]
    stored = dict(stored_manifests(workspace))
    labels = {folder: (manifest.label or "").split(" / ") for folder, manifest in stored.items()}
    if selector and (found := [folder for folder in stored if selector in labels[folder]]):
        return found
    systems = {folder: manifest.system for folder, manifest in stored.items()}
    found = [
        folder
        for name, folder in folders.items()
        if systems.get(folder) == selector or fnmatchcase(name, selector)
    ]
    found = found or [folder for folder in stored if called(stored[folder]) == selector]
    if not found:
        raise unknown("run", selector, {*folders, *systems.values()})
    return found
