"""What the page shows at one time: an exam, and the systems that sat it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from qa_bench.evaluation.metrics import Values, measure
from qa_bench.evaluation.slices import Slice, standard_slices
from qa_bench.exam import Exam
from qa_bench.report.leaderboard import Board, Leaderboard
from qa_bench.report.plots import shown_slices
from qa_bench.run import Run


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    runs: tuple[Run, ...]
    """One for each seed."""
    values: Values | None
    """Its score on each question, in the exam's order; None without a key."""


@dataclass(frozen=True, eq=False)
class Sitting:
    title: str
    """Unique in the report, since links name the exam by it."""
    exam: Exam
    candidates: tuple[Candidate, ...]
    slices: tuple[Slice, ...]
    board: Board | None = None
    """None for runs that cannot be ranked, whose answers can still be browsed."""

    @property
    def runs(self) -> list[Run]:
        return [run for candidate in self.candidates for run in candidate.runs]


def sittings(leaderboard: Leaderboard) -> list[Sitting]:
    """One for each board, then one for each exam of the runs that have no rank."""
    unranked = defaultdict(list)
    for run in leaderboard.unranked:
        unranked[run.manifest.exam_hash].append(run)
    found = [*map(_ranked, leaderboard.boards), *map(_unranked, unranked.values())]
    uses = Counter(sitting.title for sitting in found)
    sizes = Counter((sitting.title, len(sitting.exam)) for sitting in found)

    def titled(sitting: Sitting) -> Sitting:
        title, size = sitting.title, len(sitting.exam)
        if sizes[title, size] > 1:
            return replace(sitting, title=f"{title} #{sitting.runs[0].manifest.exam_hash[:6]}")
        return replace(sitting, title=f"{title} (n={size:,})") if uses[title] > 1 else sitting

    return list(map(titled, found))


def _ranked(board: Board) -> Sitting:
    candidates = tuple(Candidate(row.label, row.runs, row.values) for row in board.rows)
    return Sitting(board.title, board.exam, candidates, tuple(shown_slices(board)), board)


def _unranked(runs: list[Run]) -> Sitting:
    exam = runs[0].exam
    ids = [question.id for question in exam.questions]
    candidates = tuple(
        Candidate(run.name, (run,), measure(run, ids).accuracy if exam.key else None)
        for run in runs
    )
    title = f"{exam.title} ({'bare answers' if exam.key else 'no key'})"
    return Sitting(title, exam, candidates, tuple(standard_slices(exam)))
