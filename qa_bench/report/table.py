"""A table as a value, whatever format it is shown in."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

Value = str | int | float | bool | None

NOTHING = "–"
# C0 and C1 controls, the overrides that reverse text, and halves of surrogate pairs.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_BREAK = re.compile(r"\r\n|[\r\n\t\u2028\u2029]")


@dataclass(frozen=True)
class Cell:
    """`value` is for programs (CSV and JSON) and `text` for people. Neither holds any markup."""

    value: Value
    text: str
    marks: str = ""
    """Symbols that the table's notes explain."""
    strong: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    numeric: bool = False
    """Numbers stand to the right and are never wrapped."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    notes: tuple[str, ...] = ()
    latex_label: str | None = None
    """By default, it is made from the title."""

    def records(self) -> list[dict[str, Value]]:
        """Each row's values, by column name."""
        return [
            {column.name: cell.value for column, cell in zip(self.columns, row, strict=True)}
            for row in self.rows
        ]


def make_table(
    title: str,
    headers: Sequence[str],
    rows: Iterable[Iterable[Cell | Value]],
    notes: Iterable[str] = (),
) -> Table:
    """A table from cells or plain values. A column is numeric if all its values are numbers."""
    cells = tuple(tuple(map(_cell, row)) for row in rows)
    columns = []
    for place, name in enumerate(headers):
        values = [row[place].value for row in cells if row[place].value is not None]
        numbers = all(isinstance(v, int | float) and not isinstance(v, bool) for v in values)
        columns.append(Column(name, numeric=numbers))
    return Table(title, tuple(columns), cells, tuple(notes))


def record_table(
    records: Sequence[Mapping[str, Cell | Value]],
    headers: Sequence[str] = (),
    title: str = "",
    notes: Iterable[str] = (),
) -> Table:
    """A row for each record, and after `headers` a column for each name that any record has."""
    names = list(dict.fromkeys([*headers, *(name for record in records for name in record)]))
    return make_table(title, names, (map(record.get, names) for record in records), notes)


def notes_once(tables: Iterable[Table]) -> list[Table]:
    """The tables of one output, each without the notes that an earlier one has."""
    said: set[str] = set()
    kept = []
    for table in tables:
        kept.append(replace(table, notes=tuple(note for note in table.notes if note not in said)))
        said.update(table.notes)
    return kept


def transposed(table: Table) -> Table:
    """The table on its side: its first column becomes the header."""
    lines = zip(table.columns, zip(*table.rows, strict=True), strict=True)
    (corner, names), *rest = lines
    headers = [corner.name, *(cell.text for cell in names)]
    return make_table(table.title, headers, ([c.name, *cells] for c, cells in rest), table.notes)


def panels(widths: Sequence[int], gap: int, limit: int) -> Iterator[list[int]]:
    """Groups of columns that fit side by side, each led by the first, which names the rows."""
    panel = [0]
    for place in range(1, len(widths)):
        if len(panel) > 1 and sum(widths[p] + gap for p in panel) + widths[place] > limit:
            yield panel
            panel = [0]
        panel.append(place)
    yield panel


def printable(text: str) -> str:
    """The text with each character that could steer a terminal spelt out, as in `\\u001b`."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """`printable`, with a space for each line break and tab."""
    return printable(_BREAK.sub(" ", text))


def _cell(value: Cell | Value) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, bool):
        return Cell(value, "yes" if value else "no")
    if isinstance(value, int):
        return Cell(value, f"{value:,}")
    if isinstance(value, float):
        return Cell(value, f"{value:g}")
    return Cell(value, NOTHING if value is None else value)
