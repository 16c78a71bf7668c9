"""Scoring a whole job, going on from the last finished batch of an interrupted one."""

import json
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from pydantic_core import from_json

from qa_bench.files.hashing import digest
from qa_bench.files.writing import remove_folder, write_file
from qa_bench.progress import log, progress
from qa_bench.retrieval.search import Search
from qa_bench.run import FAILED, RESUMED, UNANSWERED, Run, Seconds, flat, shown_passages
from qa_bench.runs.batches import Batch, Scorer, as_stored, batch_numbers
from qa_bench.runs.identity import note_use
from qa_bench.runs.indexes import check_unchanged
from qa_bench.runs.job import Job
from qa_bench.runs.store import default_name
from qa_bench.runs.workspace import Workspace

FORMAT = 2
_WORTH_KEEPING = 2
"""Seconds of work. To write down a plain search takes nearly as long as to repeat it."""


def unfinished_folder(job: Job) -> Path:
    """Where the job's finished batches wait until its run is saved. Its lock guards the job."""
    return Workspace(job.context.cache.root.parent).unfinished(job.identity)


def score_job(workspace: Workspace, job: Job, scorer: Scorer) -> Run:
    """The job's run, not yet saved. Hold the lock of `unfinished_folder(job)`."""
    try:
        return _score(workspace, job, scorer)
    finally:
        note_use(job.system)


def _score(workspace: Workspace, job: Job, scorer: Scorer) -> Run:
    unfinished_folder(job).mkdir(parents=True, exist_ok=True)
    batches = _finished_batches(job)
    resumed = bool(batches)
    if resumed and job.provenance.opaque and not job.request.reuse:
        # Its unseen inputs may have changed since, so it must first give one batch's scores again.
        number = min(batches)
        (again,) = scorer(job, [number])
        again = as_stored(job.system.name, again)[1]
        if _answered(again) != _answered(batches[number]):
            log.info("%s now scores otherwise than before, so it starts afresh.", job.system.name)
            discard_batches(job)
            batches, resumed = {number: _keep(job, again)}, False
        elif RESUMED in again.counts:
            batches[number] = again
    done = sum(len(batch.scores) for batch in batches.values())
    if resumed:
        log.info("Going on from an interrupted run, which scored %s questions.", f"{done:,}")
    plain = job.runner.plain_evidence and all(part.is_ours for part in job.system.walk())
    unkept: list[Batch] = []
    if remaining := [number for number in batch_numbers(job) if number not in batches]:
        with progress(job.system.name, len(job.exam) - done, "questions") as advance:
            for batch in scorer(job, remaining):
                if job.context.opened_index:
                    check_unchanged(workspace, job.context.opened_index)
                for entry in batch.cache:
                    job.context.cache.use(entry)
                batches[batch.number] = batch
                unkept.append(batch)
                if not plain or sum(each.score_seconds for each in unkept) > _WORTH_KEEPING:
                    batches |= {each.number: _keep(job, each) for each in unkept}
                    unkept.clear()
                advance(len(batch.scores))
    return _assemble(job, [batches[number] for number in batch_numbers(job)])


def _answered(batch: Batch) -> object:
    """What a system said, and what it read."""
    read = [[passage[:2] for passage in shown_passages(each)] for each in batch.evidence]
    return [batch.scores, batch.texts, batch.rankings, read]


def discard_batches(job: Job) -> None:
    remove_folder(unfinished_folder(job))


def _keep(job: Job, batch: Batch) -> Batch:
    """Write the batch, and return it as it would be read."""
    body, batch = as_stored(job.system.name, batch)
    write_file(_batch_file(job, batch.number), _heading(job, batch.number, body) + b"\n" + body)
    return batch


def _finished_batches(job: Job) -> dict[int, Batch]:
    """One that is damaged, or of another format, is scored again."""
    batches = {}
    for number in batch_numbers(job):
        with suppress(OSError):
            heading, _, body = _batch_file(job, number).read_bytes().partition(b"\n")
            if heading == _heading(job, number, body):
                batches[number] = Batch(**from_json(body))
    return batches


def _batch_file(job: Job, number: int) -> Path:
    return unfinished_folder(job) / f"{number}.jsonl"


def _heading(job: Job, number: int, body: bytes) -> bytes:
    size = job.runner.batch_size
    fields = {"format": FORMAT, "first": number * size, "size": size, "crc32": crc32(body)}
    return json.dumps(fields).encode()


def _assemble(job: Job, batches: list[Batch]) -> Run:
    def joined(name: str) -> dict[str, Any]:
        values = zip(flat(job.exam).ids, chain(*(getattr(b, name) for b in batches)), strict=True)
        return {id_: value for id_, value in values if value is not None}

    scores = {id_: np.array(row, np.float32) for id_, row in joined("scores").items()}
    texts, evidence = joined("texts"), joined("evidence")
    hits = {id_: list(map(tuple, ranked)) for id_, ranked in joined("rankings").items()}
    counts = sum((Counter(batch.counts) for batch in batches), Counter[str]())
    waits = [each["seconds"] for each in evidence.values()] if job.system.name == "service" else []
    # A system's time includes its members': that is what its answers cost.
    seconds = Seconds(
        fit=max(batch.fit_seconds for batch in batches) + sum(m.seconds.fit for m in job.members),
        score=sum(b.score_seconds for b in batches) + sum(m.seconds.score for m in job.members),
    )
    recall, caveats = _approximate_recall(job), _unanswered(job, counts[UNANSWERED], len(scores))
    if counts[FAILED]:
        caveats.append(f"{counts[FAILED]:,} of its requests failed.")
    if counts[RESUMED]:
        caveats.append("Some of its replies are from an earlier try, which was interrupted.")
    if recall is not None:
        caveats.append(f"Its search is approximate: recall@10 was {recall:.3f} on a sample.")
    used = job.context.cache.used.union(
        *(b.cache for b in batches), *(m.cache for m in job.members)
    )
    named = all("reply" in evidence[id_] and {*row} <= {0, 1} for id_, row in scores.items())
    inputs = job.inputs
    if job.provenance.opaque:
        inputs = inputs.model_copy(update={"scores": digest(list(map(_answered, batches)))})
    manifest = job.manifest.model_copy(
        update={
            "identity": digest(inputs.model_dump()),
            "inputs": inputs,
            "counts": dict(counts),
            "sets": job.context.sets or (job.exam.answering == "set" and bool(scores) and named),
            "caveats": [*job.manifest.caveats, *caveats],
            "approximate_recall": recall,
            "seconds": seconds,
            "latency": tuple(np.percentile(waits, [50, 95]).tolist()) if waits else None,
            "cache": sorted(used),
        }
    )
    name = job.request.name or default_name(manifest)
    return Run(name, manifest, job.exam, scores, evidence, texts=texts, hits=hits)


def _approximate_recall(job: Job) -> float | None:
    retriever = job.system.held.get("retriever")
    return Search(retriever, job.context).approximate_recall(job.exam, 10) if retriever else None


def _unanswered(job: Job, count: int, scored: int) -> list[str]:
    counted = "wrong" if scored < len(job.exam) else "a tie of all options"
    total = f"{count:,} of {len(job.exam):,} questions"
    return [f"It left {total} unanswered, each counted as {counted}."] if count else []
