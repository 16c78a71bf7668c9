"""Flags of the commands that compare stored runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qa_bench.cli.options import RunsArgument, WorkspaceFlag

if TYPE_CHECKING:
    from qa_bench.evaluation.leaderboard import Leaderboard

Format = Annotated[
    str, Option("--format", metavar="FORMAT", help="table, markdown, latex, csv or json.")
]
Baseline = Annotated[
    str | None,
    Option(
        "--baseline",
        metavar="RUN",
        help="The row to test the others against. Default: lucene if there is one such row, else "
        "the best.",
    ),
]
By = Annotated[
    list[str] | None,
    Option(
        "--by",
        metavar="FIELD",
        help="Also score by a metadata field such as subject, or by weak-points: short-answer, "
        "numeric-answer, all-or-none and negated-stem. Repeat it for several.",
    ),
]
Common = Annotated[
    bool,
    Option(
        "--common",
        help="Compare on the questions that the runs share, as for a --limit run and a full one.",
    ),
]
Systems = Annotated[
    list[str] | None,
    Option("--system", metavar="NAME", help="Only this system's runs. Repeat it, or give a glob."),
]
Datasets = Annotated[
    list[str] | None, Option("--dataset", metavar="NAME", help="Only runs on this dataset.")
]
Splits = Annotated[
    list[str] | None, Option("--split", metavar="SPLIT", help="Only runs on this split.")
]


@dataclass(frozen=True)
class Ranking:
    """The flags that say which runs to rank, and how."""

    runs: RunsArgument = None
    baseline: Baseline = None
    by: By = None
    common: Common = False
    systems: Systems = None
    datasets: Datasets = None
    splits: Splits = None
    workspace: WorkspaceFlag = Path()

    def load(self) -> "Leaderboard":
        from qa_bench.evaluation.leaderboard import LeaderboardOptions, load_leaderboard
        from qa_bench.evaluation.selection import Filters
        from qa_bench.runs.workspace import Workspace

        filters = Filters(self.systems or (), self.datasets or (), self.splits or ())
        options = LeaderboardOptions(self.baseline, self.by or (), self.common)
        return load_leaderboard(Workspace(self.workspace), self.runs or (), filters, options)
