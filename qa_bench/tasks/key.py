"""Marking a run by a key that came later."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from qa_bench.data.answers.answers import are_sets
from qa_bench.data.answers.keys import read_key_file
from qa_bench.data.options import NO_OPTIONS, ReadOptions
from qa_bench.evaluation.rotation import rotation_figures
from qa_bench.run import Run
from qa_bench.tasks.imports import named_command, scores_hash
from qa_bench.workspace.hashing import digest, exam_contents, exam_hash
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.store import default_name, save_run


def attach_key(
    workspace: Workspace,
    run: Run,
    key_file: str | Path,
    options: ReadOptions = NO_OPTIONS,
    name: str | None = None,
    force: bool = False,
) -> Run:
    """Save a new run with the same scores and this key. The first run stays as it is."""
    exam = replace(run.exam, key=read_key_file(Path(key_file), run.exam, options))
    changes = {"exam": exam_contents(exam), "scores": scores_hash(run.scores, run.manifest.ranked)}
    inputs = run.manifest.inputs.model_copy(update=changes)
    bare = run.manifest.inputs.system == "import" and not run.manifest.ranked
    words = ["evaluate", run.name, "--key", str(key_file), *options.flags()]
    manifest = run.manifest.model_copy(
        update={
            "identity": digest(inputs.model_dump()),
            "inputs": inputs,
            "exam_hash": exam_hash(exam),
            "named": name is not None,
            "sets": run.manifest.sets or (bare and are_sets(exam, [])),
            "created": datetime.now(UTC),
            "commands": [*run.manifest.commands, named_command(words, name)],
        }
    )
    name = default_name(manifest) if name is None else name
    keyed = Run(name, manifest, exam, run.scores, run.evidence, gold=run.gold)
    if manifest.rotation:
        rotation = rotation_figures(keyed, manifest.rotation.counts)
        keyed = replace(keyed, manifest=manifest.model_copy(update={"rotation": rotation}))
    return save_run(workspace, keyed, force=force)
