"""Runs whose scores, or whose key, come from a file."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from qa_bench.data.answers.files import read_answers
from qa_bench.data.answers.keys import read_key_file
from qa_bench.data.exams.draft import quoted
from qa_bench.data.options import NO_OPTIONS, ReadOptions
from qa_bench.exam import Exam, Question
from qa_bench.progress import log
from qa_bench.run import Inputs, Manifest, Run, Scores
from qa_bench.systems.registry import BUILT_IN
from qa_bench.workspace.hashing import digest, digest_all, exam_contents, exam_hash
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.store import default_name, save_run


def import_run(
    workspace: Workspace,
    file: str | Path,
    exam: Exam,
    name: str | None = None,
    force: bool = False,
    *,
    options: ReadOptions = NO_OPTIONS,
    dataset: str | None = None,
) -> Run:
    """Save another system's answers to `exam` as a run.

    `dataset` and `options` are how the exam was named and read, for the command that repeats this.
    """
    answers = read_answers(Path(file), exam, options)
    listed = answers.scores
    scores = {q.id: _all_scores(q, listed[q.id]) for q in exam.questions if q.id in listed}
    if missing := [question.id for question in exam.questions if question.id not in scores]:
        log.warning(
            "%s lacks %d of the %d questions, such as %s. Missing questions count as wrong.",
            *(file, len(missing), len(exam), quoted(missing[0])),
        )
    inputs = Inputs(
        system="import", exam=exam_contents(exam), scores=_scores_hash(scores, answers.ranked)
    )
    words = ["import", str(file), "--dataset", dataset or exam.name]
    words += [*(["--split", exam.split] if exam.split else []), *options.flags()]
    system = name or answers.system
    manifest = Manifest(
        identity=digest(inputs.model_dump()),
        inputs=inputs,
        # It must not pass for the built-in system, which may be the baseline.
        system=f"imported-{system}" if system.lower() in BUILT_IN else system,
        dataset=exam.name,
        split=exam.split,
        exam_hash=exam_hash(exam),
        named=name is not None,
        ranked=answers.ranked,
        caveats=list(answers.caveats),
        commands=[_command(words, name)],
    )
    run = Run(default_name(manifest) if name is None else name, manifest, exam, scores)
    return save_run(workspace, run, force=force)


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
    changes = {"exam": exam_contents(exam), "scores": _scores_hash(run.scores, run.manifest.ranked)}
    inputs = run.manifest.inputs.model_copy(update=changes)
    words = ["evaluate", run.name, "--key", str(key_file), *options.flags()]
    manifest = run.manifest.model_copy(
        update={
            "identity": digest(inputs.model_dump()),
            "inputs": inputs,
            "exam_hash": exam_hash(exam),
            "named": name is not None,
            "created": datetime.now(UTC),
            "commands": [*run.manifest.commands, _command(words, name)],
        }
    )
    keyed = Run(
        default_name(manifest) if name is None else name, manifest, exam, run.scores, run.evidence
    )
    return save_run(workspace, keyed, force=force)


def _all_scores(question: Question, listed: Mapping[str, float]) -> Scores:
    """Options that the file leaves out tie, below all that it lists."""
    lowest = np.float32(min(listed.values(), default=1.0))
    # Taking 1 from a large 32-bit float leaves it unchanged.
    below = min(lowest - np.float32(1), np.nextafter(lowest, np.float32(-np.inf)))
    return np.array([listed.get(label, below) for label in question.labels], np.float32)


def _scores_hash(scores: Mapping[str, Scores], ranked: bool) -> str:
    return digest_all([ranked, *((id_, scores[id_].tolist()) for id_ in sorted(scores))])


def _command(words: list[str], name: str | None) -> str:
    return shlex.join(["qa-bench", *words, *(["--name", name] if name else [])])
