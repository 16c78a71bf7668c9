"""Scoring every rotation of the options, to see how much a system's answers hang on their order."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from qa_bench.evaluation.rotation import rotation_figures
from qa_bench.run import Run
from qa_bench.running.job import Job
from qa_bench.running.request import Request
from qa_bench.special import moved_options, rotations


def with_rotations(job: Job, run: Run, run_aside: Callable[[Request], Run]) -> Run:
    """The run, which is of the given order, with the other orders' scores in its evidence."""
    exam, index = job.exam, job.context.opened_index
    orders = {question.id: rotations(question) for question in exam.questions}
    scores: dict[str, list[list[float] | None]] = {id_: [] for id_ in orders}
    counts: Counter[str] = Counter()
    used = set(run.manifest.cache)
    request = replace(
        job.request,
        system=job.system,
        train=[job.train] if job.train else job.request.train,
        index=job.request.index or (index.name if index else run.manifest.index),
        limit=None,
        evidence=None,
    )
    for turn in range(1, max(map(len, orders.values()))):
        order = {id_: own[turn] for id_, own in orders.items() if turn < len(own)}
        moved = {q.id: moved_options(q, order[q.id]) for q in exam.questions if q.id in order}
        key = exam.key and {
            q.id: frozenset(
                label
                for label, origin in zip(q.labels, order[q.id], strict=True)
                if q.labels[origin] in exam.key[q.id]
            )
            for q in moved.values()
        }
        turned = replace(exam.subset(order), questions=tuple(moved.values()), key=key)
        side = run_aside(replace(request, dataset=turned))
        counts.update(side.manifest.counts)
        used |= {*side.manifest.cache, "/".join(side.path.parts[-2:] if side.path else ())}
        for id_, origins in order.items():
            row = side.scores.get(id_)
            back = sorted(range(len(origins)), key=origins.__getitem__)
            scores[id_].append(None if row is None else row[back].tolist())
    evidence = {id_: {**run.evidence.get(id_, {}), "rotations": own} for id_, own in scores.items()}
    run = replace(run, evidence=evidence)
    rotation = rotation_figures(run).model_copy(update={"counts": dict(counts)})
    update = {"rotation": rotation, "cache": sorted(used), "commands": job.manifest.commands}
    return replace(run, manifest=run.manifest.model_copy(update=update))
