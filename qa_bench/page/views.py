"""What the page shows at one time: an exam, and the systems that were run on it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from qa_bench.evaluation.leaderboard import Board, Leaderboard
from qa_bench.evaluation.metrics import Values, is_scored, lead_metric, measure
from qa_bench.evaluation.selection import comparable
from qa_bench.evaluation.slices import Slice, standard_slices
from qa_bench.exam import Exam
from qa_bench.report.plots import shown_slices
from qa_bench.run import Run


@dataclass(frozen=True, eq=False)
class ShownSystem:
    label: str
    runs: tuple[Run, ...]
    """One for each seed."""
    values: Values | None
    """Its score on each question, in the exam's order; None without a key."""


@dataclass(frozen=True, eq=False)
class ExamView:
    title: str
    """Unique in the report, since links name the exam by it."""
    exam: Exam
    systems: tuple[ShownSystem, ...]
    slices: tuple[Slice, ...]
    board: Board | None = None
    """None for runs that cannot be ranked, whose answers can still be browsed."""

    @property
    def runs(self) -> list[Run]:
        return [run for system in self.systems for run in system.runs]

    @property
    def is_retrieval(self) -> bool:
        return self.runs[0].manifest.stage == "retrieval"


def views(leaderboard: Leaderboard) -> list[ExamView]:
    """One for each board, then one for each exam of the runs that have no rank."""
    unranked = defaultdict(list)
    for run in leaderboard.unranked:
        unranked[comparable(run.manifest)].append(run)
    found = [*map(_ranked, leaderboard.boards), *map(_unranked, unranked.values())]
    uses = Counter(view.title for view in found)
    sizes = Counter((view.title, len(view.exam)) for view in found)

    def titled(view: ExamView) -> ExamView:
        title, size = view.title, len(view.exam)
        if sizes[title, size] > 1:
            return replace(view, title=f"{title} #{comparable(view.runs[0].manifest)[:6]}")
        return replace(view, title=f"{title} (n={size:,})") if uses[title] > 1 else view

    return list(map(titled, found))


def _ranked(board: Board) -> ExamView:
    systems = tuple(ShownSystem(row.label, row.runs, row.values) for row in board.rows)
    return ExamView(board.title, board.exam, systems, tuple(shown_slices(board)), board)


def _unranked(runs: list[Run]) -> ExamView:
    exam = runs[0].exam
    ids = [question.id for question in exam.questions]
    labels = [run.manifest.label or run.name for run in runs]
    systems = tuple(
        ShownSystem(
            label if labels.count(label) == 1 else run.name,
            (run,),
            measure(run, ids).of(lead_metric([run])) if is_scored(run) else None,
        )
        for run, label in zip(runs, labels, strict=True)
    )
    title = f"{exam.title} ({'bare answers' if exam.key else 'no key'})"
    if runs[0].manifest.stage == "retrieval":
        title = f"{exam.title} retrieval (no gold passages)"
    return ExamView(title, exam, systems, tuple(standard_slices(exam)))
