"""Runs whose scores, or whose key, come from a file."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from qa_bench.evaluation.metrics import measure
from qa_bench.evaluation.rotation import rotation_figures
from qa_bench.evaluation.statistics import clusters, score_interval
from qa_bench.evaluation.summary import summarise
from qa_bench.exam import Exam, Question
from qa_bench.exams.datasets import STARTER, load_exam
from qa_bench.exams.draft import quoted
from qa_bench.exams.folders import split_named
from qa_bench.files.hashing import digest, digest_all, exam_contents, exam_hash
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.imports.answers import Answers, are_sets
from qa_bench.imports.files import read_answers
from qa_bench.imports.keys import read_key_file
from qa_bench.imports.log_answers import log_answers
from qa_bench.imports.logs import read_logs
from qa_bench.progress import log
from qa_bench.run import Inputs, Manifest, Run, Scores
from qa_bench.runs.store import check_name, default_name, save_run
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import BUILT_IN


def import_run(
    workspace: Workspace,
    file: str | Path,
    exam: Exam | None = None,
    name: str | None = None,
    force: bool = False,
    **more: Any,
) -> Run:
    """As `import_runs`, returning the run of a log's first epoch."""
    return import_runs(workspace, file, exam, name, force, **more)[0]


def import_runs(
    workspace: Workspace,
    file: str | Path,
    exam: Exam | None = None,
    name: str | None = None,
    force: bool = False,
    *,
    options: ReadOptions = NO_OPTIONS,
    dataset: str | None = None,
    split: str | None = None,
    take: str | None = None,
    label: str | None = None,
) -> list[Run]:
    """Save another system's answers as a run, or a log's epochs as runs that differ in seed.

    With no `exam`, it is `dataset`, or else the one that a log holds, or else the starter exam.
    With one, `dataset` and `options` are how it was named and read, for the command to repeat.
    """
    logs = read_logs(Path(file), options.encoding, take)
    if exam is None and dataset is None and not logs:
        log.info("No --dataset was given, so the answers are taken to be for the starter exam.")
        dataset = STARTER
    if exam is None and dataset is not None:
        exam = load_exam(dataset, split, options)
    if logs or exam is None:
        answers = log_answers(logs, exam)
    else:
        answers = read_answers(Path(file), exam, options, take)
        if missing := [q.id for q in exam.questions if q.id not in answers.epochs[0]]:
            log.warning(
                "%s lacks %d of the %d questions, such as %s. Missing questions count as wrong.",
                *(file, len(missing), len(exam), quoted(missing[0])),
            )
    if exam is None and split:
        answers = replace(answers, exam=replace(answers.exam, split=split_named(split)))
    flags = {
        "--dataset": None if exam is None else dataset or exam.name,
        "--split": answers.exam.split,
        "--take": take,
        "--label": label,
    }
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    command = named_command(["import", str(file), *words, *options.flags()], name)
    runs = list(_runs(answers, name, label, command))
    for run in () if force else runs:
        check_name(workspace, run.name, run.manifest.identity)
    return [save_run(workspace, run, force=force) for run in runs]


def epoch_figures(runs: Sequence[Run]) -> dict[str, Any]:
    """The mean of each figure over a log's epochs, and under `epochs` each one's own."""
    each = [summarise(run) for run in runs]
    names = [name for name, value in each[0].items() if isinstance(value, float)]
    means = {name: np.mean([figures[name] for figures in each]).item() for name in names}
    if each[0]["ci"]:
        metric, units = each[0]["metric"], clusters(runs[0].exam.questions)
        values = np.mean([measure(run).of(metric) for run in runs], axis=0)
        means["ci"] = list(score_interval(values, metric, units))
    return {**means, "epochs": each}


def _runs(answers: Answers, name: str | None, label: str | None, command: str) -> Iterator[Run]:
    exam, system, settings = answers.exam, name or answers.system, dict(answers.settings)
    epochs = [
        {q.id: _all_scores(q, listed[q.id]) for q in exam.questions if q.id in listed}
        for listed in answers.epochs
    ]
    hashes = [scores_hash(scores, answers.ranked) for scores in epochs]
    several = len(epochs) > 1
    sets = not answers.ranked and _are_sets(exam, epochs)
    for epoch, scores in enumerate(epochs, 1):
        inputs = Inputs(
            system="import",
            exam=exam_contents(exam),
            settings=settings | ({"epochs": digest(hashes)} if several else {}),
            seed=epoch if several else None,
            scores=hashes[epoch - 1],
        )
        manifest = Manifest(
            identity=digest(inputs.model_dump()),
            inputs=inputs,
            # It must not pass for the built-in system, which may be the baseline.
            system=f"imported-{system}" if system.lower() in BUILT_IN else system,
            dataset=exam.name,
            split=exam.split,
            exam_hash=exam_hash(exam),
            settings=settings,
            changed=settings,
            named=name is not None and epoch == 1,
            label=label,
            origin=digest(hashes) if several else None,  # the epochs of one log are averaged
            sets=sets,
            ranked=answers.ranked,
            caveats=list(answers.caveats),
            commands=[command],
        )
        suffix = f"-epoch{epoch}" * (epoch > 1)
        yield Run(default_name(manifest) if name is None else name + suffix, manifest, exam, scores)


def _all_scores(question: Question, listed: Mapping[str, float | Decimal]) -> Scores:
    """32-bit scores in the listed order. Options that the file leaves out tie, below the rest."""
    stored: dict[float | Decimal, np.float32] = {}
    last = None
    for value in sorted(set(listed.values())):
        score = np.float32(value)
        if last is not None and score <= last:
            # Some libraries switch the processor to read subnormal numbers as 0.
            score = last + max(abs(np.spacing(last)), np.finfo(np.float32).tiny)
        stored[value] = last = score
    lowest = min(stored.values())
    # Taking 1 from a large 32-bit float leaves it unchanged.
    below = min(lowest - np.float32(1), np.nextafter(lowest, np.float32(-np.inf)))
    row = [stored[listed[label]] if label in listed else below for label in question.labels]
    return np.array(row, np.float32)


def _are_sets(exam: Exam, epochs: Sequence[Mapping[str, Scores]]) -> bool:
    rows = (row for scores in epochs for row in scores.values())
    return are_sets(exam, [int((row == row.max()).sum()) for row in rows])


def scores_hash(scores: Mapping[str, Scores], ranked: bool) -> str:
    return digest_all([ranked, *((id_, scores[id_].tolist()) for id_ in sorted(scores))])


def named_command(words: list[str], name: str | None) -> str:
    return shlex.join(["qa-bench", *words, *(["--name", name] if name else [])])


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
