"""JSON of the cells' values."""

import json
from collections.abc import Sequence

from qa_bench.report.table import Table, printable


def render_json(tables: Sequence[Table]) -> str:
    """One list, with an object for each row of each table."""
    return json_text([record for table in tables for record in table.records()])


def json_text(value: object, indent: int | None = 2) -> str:
    # `printable` spells a character as JSON does, so the value read back is unchanged.
    return printable(json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)) + "\n"
