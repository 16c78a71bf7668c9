"""A board's scores against recall and against cost, as points for the page and for Matplotlib."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from qa_bench.evaluation.leaderboard import Board, Row


@dataclass(frozen=True)
class Scatter:
    name: str
    axis: str
    points: list[tuple[float, Row]]
    ticks: dict[float, str]


def scatters(board: Board) -> Iterator[Scatter]:
    """Recall needs two rows to compare. A row that read no passages found none of the evidence."""
    if any(row.entry.recall is not None for row in board.rows):
        points = _points(board.rows, _recall)
        ticks = {n / 4: f"{25 * n}" for n in range(5)}
        if len(points) > 1:
            yield Scatter("recall", "Recall of the gold evidence (%)", points, ticks)
    if points := _points(board.rows, lambda row: row.entry.cost):
        yield Scatter("cost", "Cost of one run", points, _ticks(max(x for x, _ in points) or 1))


def _points(rows: Sequence[Row], of: Callable[[Row], float | None]) -> list[tuple[float, Row]]:
    return [(x, row) for row in rows if (x := of(row)) is not None]


def _recall(row: Row) -> float | None:
    return 0 if row.entry.manifest.settings.get("retriever") == "none" else row.entry.recall


def _ticks(most: float) -> dict[float, str]:
    unit = 10.0 ** floor(log10(most / 4))
    step = next(unit * times for times in (1, 2, 5, 10) if most <= 5 * unit * times)
    return {n * step: f"{n * step:g}" for n in range(ceil(most / step) + 1)}
