"""What a user may choose about a table: the rows' order, the columns, its caption and label."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qa_bench.errors import QABenchError, unknown
from qa_bench.report.table import Cell, Table, Value, make_table

if TYPE_CHECKING:
    from qa_bench.evaluation.leaderboard import Row

_ORDERS = ("score", "given")
_COLUMNS = (
    "score ci delta p holm detectable needed accuracy exact map ties mrr time recall ndcg@10 r@1 "
    "r@5 r@10 tokens cost"
)


@dataclass(frozen=True)
class Layout:
    order: str = "score"
    show: Sequence[str] = ()
    """The columns beside the score, perhaps several in one text. `ci` stands for the intervals."""
    caption: str | None = None
    latex_label: str | None = None

    def __post_init__(self) -> None:
        if self.order not in _ORDERS:
            raise unknown("order", self.order, _ORDERS)
        for name in self.names:
            if name not in _COLUMNS.split():
                raise unknown("column", name, _COLUMNS.split())
        if self.latex_label and not re.fullmatch(r"[\w:./+-]+", self.latex_label, re.ASCII):
            raise QABenchError(
                f'"{self.latex_label}" cannot be a LaTeX label. Use letters, digits and : . - _, '
                "as in tab:main."
            )

    @property
    def names(self) -> list[str]:
        return re.findall(r"[^\s,]+", " ".join(self.show).lower())

    @property
    def intervals(self) -> bool:
        return not self.names or "ci" in self.names

    def header(self, name: str) -> str:
        """For a column of figures that have intervals."""
        return name + " (95% CI)" * self.intervals

    def ordered(self, rows: Iterable["Row"]) -> list["Row"]:
        """The rows, given best first."""
        return sorted(rows, key=lambda row: row.given) if self.order == "given" else list(rows)

    def labelled(self, tables: Sequence[Table], suffix: str = "") -> list[Table]:
        label = self.latex_label and self.latex_label + re.sub(r"[^a-z0-9-]", "", suffix)
        return [replace(table, latex_label=label) for table in tables]

    def captioned(self, tables: Sequence[Table]) -> list[Table]:
        """The caption is the first table's. Its title says what was measured, so it is kept."""
        tables = self.labelled(tables)
        if self.caption and tables:
            notes = (f"{tables[0].title}.", *tables[0].notes)
            tables[0] = replace(tables[0], title=self.caption, notes=notes)
        return tables


PLAIN = Layout()


@dataclass(frozen=True)
class _Column:
    header: str
    cells: Sequence[Cell | Value]
    notes: Sequence[str]
    usual: bool


class Columns(dict[str, _Column]):
    """The columns that a table could have, by the names that `Layout.show` takes."""

    def add(
        self,
        name: str,
        header: str,
        cells: Sequence[Cell | Value],
        notes: Sequence[str] = (),
        *,
        usual: bool = True,
    ) -> None:
        """`notes` are shown only with it. Unless it is `usual`, it is shown only on request."""
        self[name] = _Column(header, cells, notes, usual)


def column_table(
    title: str,
    leading: Mapping[str, Sequence[Cell | Value]],
    columns: Columns,
    layout: Layout,
    notes: Iterable[str] = (),
) -> Table:
    """The leading columns, by header, and then those that the layout chooses."""
    names = layout.names or [name for name, column in columns.items() if column.usual]
    shown = [columns[name] for name in dict.fromkeys(names) if name in columns]
    return make_table(
        title,
        [*leading, *(column.header for column in shown)],
        zip(*leading.values(), *(column.cells for column in shown), strict=True),
        dict.fromkeys([*notes, *(note for column in shown for note in column.notes)]),
    )
