"""The runs in a workspace, from their manifests alone, which is quick however large they are."""

from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.progress import log
from qa_bench.report.table import Cell, Table, Value, make_table
from qa_bench.run import Manifest
from qa_bench.runs.folder import read_run_manifest
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text


def run_list(workspace: Workspace) -> Table:
    """Oldest first. A run that cannot be read is named in a warning."""
    manifests = {}
    for folder in workspace.finished(workspace.runs):
        try:
            manifests[unquote(folder.name)] = read_run_manifest(folder)
        except QABenchError as error:
            log.warning("%s", error)
    names = sorted(manifests, key=lambda name: manifests[name].created)
    headers = ["Run", "Date", "System", "Exam", "Index", "Seed", "Changed settings"]
    return make_table("", headers, ([name, *_cells(manifests[name])] for name in names))


def _cells(manifest: Manifest) -> list[Cell | Value]:
    seed = manifest.inputs.seed
    changed = (f"{name}={setting_text(value)}" for name, value in manifest.changed.items())
    return [
        Cell(manifest.created.isoformat(), f"{manifest.created.astimezone():%Y-%m-%d %H:%M}"),
        f"{manifest.label} ({manifest.system})" if manifest.label else manifest.system,
        f"{manifest.dataset} {manifest.split}".strip(),
        manifest.index,
        None if seed is None else Cell(seed, str(seed)),
        " ".join(changed) or None,
    ]
