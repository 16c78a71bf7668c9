"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that would be taken for a formula gets the customary leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row]
        for row in rows
    )
    return out.getvalue()


def unguard(cell: str) -> str:
    """The text that `csv_text` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
