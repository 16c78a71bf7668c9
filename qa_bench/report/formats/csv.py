"""CSV of the cells' values, at full precision."""

from collections.abc import Sequence

from qa_bench.files.writing import csv_text
from qa_bench.report.table import Table, Value, printable


def render_csv(tables: Sequence[Table]) -> str:
    """One table is a header and its rows. Several get their titles, and empty rows between."""
    rows: list[Sequence[Value]] = []
    for table in tables:
        if len(tables) > 1:
            rows += [[], [table.title]] if rows else [[table.title]]
        rows.append([column.name for column in table.columns])
        rows += [[cell.value for cell in row] for row in table.rows]
    return csv_text([printable(v) if isinstance(v, str) else v for v in row] for row in rows)
