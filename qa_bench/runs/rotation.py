"""Scoring every rotation of the options, to see how much a system's answers hang on their order."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from qa_bench.exam import Exam
from qa_bench.models.lettering import lookalikes, reordered
from qa_bench.progress import log
from qa_bench.retrieval.search import Search
from qa_bench.run import Rotation, Run, gives_sets
from qa_bench.runs.batches import batch_numbers, batch_questions
from qa_bench.runs.job import Job
from qa_bench.runs.members import member_request
from qa_bench.runs.request import Request, member_parts
from qa_bench.runs.resolution import request_training, resolve
from qa_bench.runs.workspace import Workspace
from qa_bench.special import rotations
from qa_bench.systems.registry import StoredRun


def with_rotations(
    workspace: Workspace, job: Job, run: Run, run_aside: Callable[[Request], Run]
) -> Run:
    """The run, which is of the given order, with the other orders' scores in its evidence."""
    _keep_rankings(workspace, job)
    exam, index = job.exam, job.context.opened_index
    if alike := [f'"{text}" in {q.id}' for q in exam.questions for text in lookalikes(q)]:
        note = "Options that seem to name things, not other options, stay as written: %d, as %s."
        log.info(note, len(alike), alike[0])
    orders = {question.id: rotations(question) for question in exam.questions}
    scores: dict[str, list[list[float] | None]] = {id_: [] for id_ in orders}
    counts: Counter[str] = Counter()
    used = set(run.manifest.cache)
    train = job.train or (request_training(job.request) if run.manifest.train else None)
    request = replace(
        job.request,
        system=job.system,
        train=[train] if train else job.request.train,
        index=job.request.index or (index.name if index else run.manifest.index),
        limit=None,
        evidence=None,
    )
    for turn in range(1, max(map(len, orders.values()))):
        order = {id_: own[turn] for id_, own in orders.items() if turn < len(own)}
        side = run_aside(replace(request, dataset=_turned(exam, order)))
        counts.update(side.manifest.counts)
        used |= {*side.manifest.cache, "/".join(side.path.parts[-2:] if side.path else ())}
        for id_, origins in order.items():
            row = side.scores.get(id_)
            back = sorted(range(len(origins)), key=origins.__getitem__)
            scores[id_].append(None if row is None else row[back].tolist())
    evidence = {id_: {**run.evidence.get(id_, {}), "rotations": own} for id_, own in scores.items()}
    run = replace(run, evidence=evidence)
    rotation = rotation_figures(run, counts)
    update = {"rotation": rotation, "cache": sorted(used), "commands": job.manifest.commands}
    return replace(run, manifest=run.manifest.model_copy(update=update))


def _turned(exam: Exam, orders: Mapping[str, list[int]]) -> Exam:
    """Just these questions, each in its order, with a key that follows the options."""
    exam, questions, key = exam.subset(orders), [], {}
    for question in exam.questions:
        order, right = orders[question.id], exam.right(question)
        moved = zip(question.labels, order, strict=True)
        key[question.id] = frozenset(label for label, n in moved if question.options[n] in right)
        questions.append(reordered(question, order))
    return replace(exam, questions=tuple(questions), key=exam.key and key)


def _keep_rankings(workspace: Workspace, job: Job) -> None:
    """Those of the given order serve all others. A TREC file knows options by those labels."""
    if job.retrieval:
        search = Search(job.system.held["retriever"], replace(job.context, retrieval=job.retrieval))
        for number in batch_numbers(job):
            search.search_options(batch_questions(job, number), max(1, job.needs.passages))
    for part in member_parts(job.system):
        if part.kind is not StoredRun:
            _keep_rankings(workspace, resolve(workspace, member_request(job.request, part)))


def rotation_figures(run: Run, counts: Mapping[str, int]) -> Rotation:
    """Each question counts once, however many orders it has.

    Ties are broken by one random preference among the options, the same in every order, so a
    system that ignores order never changes its choice. A set counts only as a whole.
    """
    key, sets, figures = run.exam.key or {}, gives_sets(run), []
    positions = np.zeros(max(len(question.options) for question in run.exam.questions))
    for question in run.exam.questions:
        rows = [run.scores.get(question.id), *run.evidence[question.id]["rotations"]]
        none = np.zeros(len(question.options), bool)
        # (rotations, options), in the exam's own order
        top = np.array([none if row is None else np.equal(row, np.max(row)) for row in rows])
        chances = top / np.maximum(top.sum(axis=1, keepdims=True), 1)
        right = np.array([label in key.get(question.id, ()) for label in question.labels])
        always, ever = top.all(axis=0), top.any(axis=0)
        if sets:
            scores = (top == right).all(axis=1)
            figures.append((scores.mean(), scores.all(), ever.any() and (always == ever).all()))
        else:
            scores, size = chances @ right, max(ever.sum(), 1)
            all_right = 1 if np.allclose(scores, 1) else (always & right).sum() / size
            figures.append((scores.mean(), all_right, always.sum() / size))
        for order, row in zip(rotations(question), chances, strict=True):
            positions[: len(order)] += row[order] / len(rows)
    mean, all_right, same_choice = np.mean(figures, axis=0).tolist()
    return Rotation(
        mean=mean if key else None,
        all_right=all_right if key else None,
        same_choice=same_choice,
        positions=(positions / (positions.sum() or 1)).tolist(),
        counts=dict(counts),
    )
