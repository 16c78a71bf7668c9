"""The questions that the browser lists, with their evidence. A page of all might not open."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from qa_bench.errors import QABenchError
from qa_bench.page.views import ExamView
from qa_bench.run import Run
from qa_bench.runs.folder import ANSWERS, read_run

MOST_QUESTIONS = 20_000
"""Of one exam."""
MOST_BYTES = 250_000_000
"""Of the runs' answers and evidence, as they are stored. The page is about a tenth of that."""


def excerpts(views: Sequence[ExamView]) -> dict[ExamView, ExamView]:
    """Each exam's first questions: as a rule, all of them."""
    counts = {view: min(len(view.exam), MOST_QUESTIONS) for view in views}
    size = sum(_bytes(run) * counts[view] / len(run.exam) for view in views for run in view.runs)
    share = min(1, MOST_BYTES / (size or 1))
    return {view: _first(view, ceil(count * share)) for view, count in counts.items()}


def _bytes(run: Run) -> int:
    return (run.path / ANSWERS).stat().st_size if run.path else 0


def _first(view: ExamView, count: int) -> ExamView:
    ids = {question.id for question in view.exam.questions[:count]}
    systems = tuple(
        replace(
            system,
            runs=tuple(_with_evidence(run, ids) for run in system.runs),
            values=None if system.values is None else system.values[:count],
        )
        for system in view.systems
    )
    slices = tuple(replace(part, places=part.places[part.places < count]) for part in view.slices)
    return replace(view, exam=view.exam.subset(ids), systems=systems, slices=slices)


def _with_evidence(run: Run, ids: set[str]) -> Run:
    """Tables are made from runs that were read without it."""
    if run.path:
        stored = read_run(run.path, lambda id_, parse, _: parse() if id_ in ids else {})
        if stored.manifest.identity != run.manifest.identity:
            raise QABenchError(f"{run.path} was replaced meanwhile. Make the report again.")
        run = replace(run, evidence=stored.evidence)
    return run if len(ids) == len(run.exam) else replace(run, exam=run.exam.subset(ids))
