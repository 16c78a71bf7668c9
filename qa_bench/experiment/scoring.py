"""Scoring a whole job, going on from the last finished batch of an interrupted one."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np

from qa_bench.experiment.batches import (
    Batch,
    Scorer,
    batch_json,
    batch_numbers,
    batch_questions,
    score_here,
)
from qa_bench.experiment.job import Job
from qa_bench.progress import log, progress
from qa_bench.run import Run, Seconds
from qa_bench.workspace.atomic import write_file
from qa_bench.workspace.hashing import digest
from qa_bench.workspace.store import default_name

UNFINISHED = "unfinished"


def unfinished_folder(job: Job) -> Path:
    """Where the job's finished batches wait until its run is saved. Its lock guards the job."""
    return job.context.cache.root / UNFINISHED / job.identity[:32]


def score_job(job: Job, scorer: Scorer = score_here) -> Run:
    """The job's run, not yet saved. Hold the lock of `unfinished_folder(job)`."""
    folder = unfinished_folder(job)
    if job.provenance.opaque and not job.request.reuse:
        discard_batches(job)
    batches = _finished_batches(folder)
    done = sum(len(batch.scores) for batch in batches.values())
    if done:
        log.info("Going on from an interrupted run, which scored %s questions.", f"{done:,}")
    if remaining := [number for number in batch_numbers(job) if number not in batches]:
        with progress(job.system.name, len(job.exam) - done, "questions") as advance:
            for batch in scorer(job, remaining):
                text = batch_json(job.system.name, batch)
                write_file(folder / f"{batch.number}.json", text)
                batches[batch.number] = Batch(**json.loads(text))
                advance(len(batch.scores))
    return _assemble(job, [batches[number] for number in batch_numbers(job)])


def discard_batches(job: Job) -> None:
    shutil.rmtree(unfinished_folder(job), ignore_errors=True)


def _finished_batches(folder: Path) -> dict[int, Batch]:
    batches = {}
    for file in folder.glob("*.json"):
        try:
            batch = Batch(**json.loads(file.read_bytes()))
        except (ValueError, TypeError):
            continue  # it will be scored again
        batches[batch.number] = batch
    return batches


def _assemble(job: Job, batches: list[Batch]) -> Run:
    scores, evidence = {}, {}
    counts: Counter[str] = Counter()
    for batch in batches:
        counts.update(batch.counts)
        questions = batch_questions(job, batch.number)
        for question, row, shown in zip(questions, batch.scores, batch.evidence, strict=True):
            scores[question.id] = np.array(row, np.float32)
            evidence[question.id] = shown
    # A system's time includes its members': that is what its answers cost.
    seconds = Seconds(
        fit=max(batch.fit_seconds for batch in batches) + sum(m.seconds.fit for m in job.members),
        score=sum(b.score_seconds for b in batches) + sum(m.seconds.score for m in job.members),
    )
    used = job.context.cache.used.union(
        *(b.cache for b in batches), *(m.cache for m in job.members)
    )
    inputs = job.inputs
    if job.provenance.opaque:
        inputs = inputs.model_copy(update={"scores": digest([b.scores for b in batches])})
    manifest = job.manifest.model_copy(
        update={
            "identity": digest(inputs.model_dump()),
            "inputs": inputs,
            "counts": dict(counts),
            "seconds": seconds,
            "cache": sorted(used),
        }
    )
    return Run(job.request.name or default_name(manifest), manifest, job.exam, scores, evidence)
