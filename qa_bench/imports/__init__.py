"""Runs whose answers, or whose key, come from a file."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.evaluation.questions import verdict_records
from qa_bench.exam import Exam
from qa_bench.exams.catalogue import STARTER
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.draft import quoted
from qa_bench.exams.folders import split_named
from qa_bench.exams.trec import with_evidence
from qa_bench.files.hashing import digest, digest_all, exam_contents, exam_hash
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.trec_files import GOLD_TAG, KEY_TAG
from qa_bench.imports.answers import Answers, are_sets
from qa_bench.imports.logs import log_answers, read_logs
from qa_bench.imports.sheets import read_answers, read_key_file
from qa_bench.imports.written import read_verdicts
from qa_bench.progress import log
from qa_bench.report.render import export_records
from qa_bench.run import UNANSWERED, Inputs, Manifest, Run, Scores
from qa_bench.runs.gold import with_gold
from qa_bench.runs.indexes import resolve_index
from qa_bench.runs.rotation import rotation_figures
from qa_bench.runs.store import check_name, default_name, save_run
from qa_bench.runs.verdicts import judge_name, with_verdicts
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import BUILT_IN


def import_runs(
    workspace: Workspace,
    file: Path,
    dataset: str | Path | Exam | None = None,
    *,
    split: str | None = None,
    reading: ReadOptions = NO_OPTIONS,
    evidence: str | Path | None = None,
    take: str | None = None,
    name: str | None = None,
    label: str | None = None,
    force: bool = False,
    index: str | None = None,
    judge: str | None = None,
) -> list[Run]:
    """Save a run for each system in a file, or a log's epochs as runs that differ in seed.

    With no `dataset`, the exam is the one that a log holds, or else the starter exam.
    """
    exam, systems = _read(file, dataset, split, reading, evidence, take)
    if len(systems) > 1 and (name or label):
        raise QABenchError(
            f"{file} holds {len(systems)} systems, each named after its column. Leave out --name "
            f"and --label, or choose one, as in --take {shlex.quote(systems[0].system)}."
        )
    if (evidence or index) and not (systems[0].hits or systems[0].evidence):
        raise QABenchError(f"{file} ranks no passages, so leave out --evidence and --index.")
    flags = {
        "--dataset": dataset.name if isinstance(dataset, Exam) else dataset,
        "--split": exam.split,
        "--evidence": evidence,
        "--take": take,
        "--index": index,
        "--judge": judge and judge_name(judge),
        "--label": label,
    }
    words = [str(word) for flag in flags.items() if flag[1] for word in flag]
    shared = Manifest(
        identity="",
        inputs=Inputs(system="import", exam=exam_contents(exam)),
        system="",
        dataset=exam.name,
        split=exam.split,
        exam_hash=exam_hash(exam),
        label=label,
        commands=[_command(["import", str(file), *words, *reading.flags()], name)],
    )
    runs = [run for answers in systems for run in _runs(answers, exam, shared, name)]
    for run in runs:
        check_name(workspace, run.name, run.manifest.identity, force)
    opened = resolve_index(workspace, index) if index else None
    runs = [with_gold(r, opened, workspace.cache) if r.hits or r.evidence else r for r in runs]
    if systems[0].hits:
        _check_judged(runs[0], file)
    judged = (with_verdicts(run, judge, workspace.cache) for run in runs)
    return [save_run(workspace, run, force=force) for run in judged]


def _check_judged(run: Run, file: Path) -> None:
    ranked = [doc for ranking in run.rankings.values() for doc, _ in ranking]
    judged = [doc for grades in run.qrels.values() for doc in grades]
    if judged and set(judged).isdisjoint(ranked):
        raise QABenchError(
            f"{file} ranks no passage that is judged: its ids are like {quoted(ranked[0])}, and "
            f"the gold's like {quoted(judged[0])}. Give --index the corpus that was searched."
        )


def attach_key(
    workspace: Workspace,
    run: Run,
    key: Path,
    *,
    reading: ReadOptions = NO_OPTIONS,
    name: str | None = None,
    force: bool = False,
) -> Run:
    """Save a new run with the same answers and this key. The first run stays as it is."""
    if run.task != "choice":
        raise QABenchError(f"{run.name} chooses no options, so a key cannot mark it.")
    exam = replace(run.exam, key=read_key_file(key, run.exam, reading), answering="")
    manifest = run.manifest
    changes = {"exam": exam_contents(exam), "scores": _hash(run.scores, manifest.ranked)}
    inputs = manifest.inputs.model_copy(update=changes)
    bare = inputs.system == "import" and not manifest.ranked
    words = ["evaluate", run.name, "--key", str(key), *reading.flags()]
    update = {
        "identity": digest(inputs.model_dump()),
        "inputs": inputs,
        "exam_hash": exam_hash(exam),
        "named": name is not None,
        "sets": manifest.sets or (bare and are_sets(exam, [])),
        "created": datetime.now(UTC),
        "commands": [*manifest.commands, _command(words, name)],
    }
    keyed = replace(run, exam=exam, cached=False, companions=())
    if manifest.rotation:
        update["rotation"] = rotation_figures(keyed, manifest.rotation.counts)
    manifest = manifest.model_copy(update=update)
    keyed = replace(keyed, manifest=manifest, name=default_name(manifest) if name is None else name)
    return save_run(workspace, keyed, force=force)


def _read(
    file: Path,
    dataset: str | Path | Exam | None,
    split: str | None,
    reading: ReadOptions,
    evidence: str | Path | None,
    take: str | None,
) -> tuple[Exam, list[Answers]]:
    logs = read_logs(file, reading.encoding, take)
    if logs and dataset is None:
        if unused := replace(reading, encoding=None).flags():
            raise QABenchError(f"{unused[0]} is for reading a --dataset, and none was given.")
        exam, answers = log_answers(logs, None)
        return replace(exam, split=split_named(split) if split else ""), [answers]
    if dataset is None:
        log.info("No --dataset was given, so the answers are taken to be for the starter exam.")
    exam = load_exam(STARTER if dataset is None else dataset, split, reading)
    if logs:
        exam, answers = log_answers(logs, exam)
        return exam, [answers]
    exam = with_evidence(exam, evidence) if evidence else exam
    return exam, read_answers(file, exam, reading, take)


def _runs(answers: Answers, exam: Exam, shared: Manifest, name: str | None) -> Iterator[Run]:
    system, settings = name or answers.system, dict(answers.settings)
    hits, texts = answers.hits, answers.texts
    epochs = [
        {q.id: _scores(q.labels, *own.items()) for q in exam.questions if (own := listed.get(q.id))}
        for listed in answers.epochs
    ]
    if hits or texts:
        hashes = [digest([hits or answers.evidence, texts])]
    else:
        hashes = [_hash(scores, answers.ranked) for scores in epochs]
    several = len(epochs) > 1
    for epoch, (listed, scores) in enumerate(zip(answers.epochs, epochs, strict=True), 1):
        # Two systems of one sheet may give the same answers, and are two rows all the same.
        apart = {"epochs": digest(hashes)} if several else {"column": answers.column}
        inputs = Inputs(
            system="import",
            exam=shared.inputs.exam,
            settings=settings | {key: value for key, value in apart.items() if value},
            seed=epoch if several else None,
            scores=hashes[epoch - 1],
        )
        refused = len(listed) - len(scores)
        update = {
            "identity": digest(inputs.model_dump()),
            "inputs": inputs,
            # It must not pass for the built-in system, which may be the baseline.
            "system": f"imported-{system}" if system.lower() in BUILT_IN else system,
            "settings": settings,
            "changed": settings,
            "named": name is not None and epoch == 1,
            "origin": digest(hashes) if several else None,  # the epochs of one log are averaged
            "sets": not answers.ranked and are_sets(exam, answers.epochs),
            "ranked": answers.ranked,
            "unseen": bool(answers.evidence),
            "ceiling": answers.system.endswith(GOLD_TAG),
            "used_key": answers.system.endswith(KEY_TAG),
            "stage": "retrieval" if hits else "answers",
            "caveats": list(answers.caveats),
            "counts": {UNANSWERED: refused} if refused else {},
        }
        manifest, suffix = shared.model_copy(update=update), f"-epoch{epoch}" * (epoch > 1)
        own_name = default_name(manifest) if name is None else name + suffix
        yield Run(own_name, manifest, exam, scores, answers.evidence, texts=texts, hits=hits)


@lru_cache(maxsize=1024)
def _scores(labels: Sequence[str], *listed: tuple[str, float | Decimal]) -> Scores:
    """32-bit scores in the listed order. Options that the file leaves out tie, below the rest.

    Bare answers come out in few ways, so a large sheet shares a few arrays.
    """
    stored: dict[float | Decimal, np.float32] = {}
    last = None
    for value in sorted({value for _, value in listed}):
        score = np.float32(value)
        if last is not None and score <= last:
            # Some libraries switch the processor to read subnormal numbers as 0.
            score = last + max(abs(np.spacing(last)), np.finfo(np.float32).tiny)
        stored[value] = last = score
    lowest, by_label = min(stored.values()), {label: stored[value] for label, value in listed}
    # Taking 1 from a large 32-bit float leaves it unchanged.
    below = min(lowest - np.float32(1), np.nextafter(lowest, np.float32(-np.inf)))
    row = np.array([by_label.get(label, below) for label in labels], np.float32)
    row.flags.writeable = False
    return row


def _hash(scores: Mapping[str, Scores], ranked: bool) -> str:
    return digest_all([ranked, *((id_, scores[id_].tolist()) for id_ in sorted(scores))])


def _command(words: list[str], name: str | None) -> str:
    return shlex.join(["qa-bench", *words, *(["--name", name] if name else [])])


def judged_again(
    workspace: Workspace, run: Run, judge: str | None = None, verdicts: Path | None = None
) -> Run:
    """Under another judge, as a new run; and with its verdicts written to a sheet, or read back."""
    if judge and judge_name(judge) != run.manifest.judge:
        judged = with_verdicts(run, judge, workspace.cache)
        name = f"{run.name}-judge-{digest(judged.manifest.judge)[:6]}"
        manifest = judged.manifest.model_copy(update={"named": False})
        run = save_run(workspace, replace(judged, name=name, manifest=manifest), force=True)
    if verdicts is None:
        return run
    if run.task != "text":
        raise QABenchError(f"--verdicts is for written answers, and {run.name} has none.")
    if verdicts.exists() and (corrections := read_verdicts(verdicts, run)):
        log.info("Taking your %s verdicts from %s.", f"{len(corrections):,}", verdicts)
        return save_run(workspace, replace(run, corrections=corrections))
    export_records(verdict_records(run), verdicts)
    return run
