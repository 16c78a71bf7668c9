"""Results as DataFrames that keep what a bare table would lose."""

from collections.abc import Sequence
from typing import Any

from pandas import DataFrame
from pandas.plotting import PlotAccessor

from qa_bench.errors import unknown
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.records import comparison_record, flat_records
from qa_bench.page.plots import interval_figure


class _Plot(PlotAccessor):
    def __init__(self, frame: "LeaderboardFrame") -> None:
        super().__init__(frame)
        self.boards = frame.boards

    def __call__(self, *arguments: Any, exam: str | None = None, **options: Any) -> Any:
        if arguments or options:
            return super().__call__(*arguments, **options)
        boards = {board.title: board for board in self.boards}
        if (title := exam or next(iter(boards), "")) not in boards:
            raise unknown("ranked exam", title, boards)
        return interval_figure(boards[title])


class LeaderboardFrame(DataFrame):
    """`plot()` draws the scores and their intervals, of the mean or else of the first `exam=`."""

    _metadata = ["boards"]  # noqa: RUF012
    boards: Sequence[Board]
    plot = property(_Plot)


def leaderboard_frame(leaderboard: Leaderboard) -> LeaderboardFrame:
    frame = LeaderboardFrame(flat_records(leaderboard))
    frame.boards = [*leaderboard.means, *leaderboard.boards]
    return frame


def comparison_frame(board: Board) -> DataFrame:
    """A row per question, with the paired test in its `attrs`."""
    record = comparison_record(board)
    frame = DataFrame(record.pop("rows"))
    frame.attrs.update(record)
    return frame
