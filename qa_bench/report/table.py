"""A table as a value, whatever format it is shown in."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_EVEN, Decimal
from math import floor, log10

from qa_bench.errors import printable
from qa_bench.evaluation.measures import ACCURACY, Measure
from qa_bench.evaluation.statistics import Interval

Value = str | int | float | bool | None

NOTHING = "–"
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
        names = [column.name for column in self.columns]
        return [dict(zip(names, (cell.value for cell in row), strict=True)) for row in self.rows]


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


def fixed(value: float, places: int, *, signed: bool = False) -> str:
    """The one rounding rule: a half goes to the even digit, whatever dust a sum has left on it."""
    rounded = Decimal(f"{value:.10f}").quantize(Decimal(1).scaleb(-places), ROUND_HALF_EVEN)
    return f"{rounded:{'+' * signed}zf}"


def percent(share: float, places: int = 1) -> str:
    return f"{fixed(100 * share, places)}%"


def share_cell(share: float) -> Cell:
    """A whole percentage that never rounds a few to none, or most to all."""
    text = "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else percent(share, 0)
    return Cell(share, text)


def decimal_cell(value: float | None) -> Cell:
    return Cell(value, NOTHING if value is None else fixed(value, 3))


def p_cell(p: float | None) -> Cell:
    return Cell(p, "<0.001") if p is not None and p < 0.001 else decimal_cell(p)


def about_cell(count: int | None) -> Cell:
    """An estimated count, rounded up to two digits."""
    if count is None:
        return Cell(None, NOTHING)
    step = 10 ** max(len(str(count)) - 2, 0)
    return Cell(count, f"{-(-count // step) * step:,}")


def time_cell(seconds: float) -> Cell:
    if seconds >= 1000:
        return Cell(seconds, f"{seconds / 60:.0f} min")
    if seconds < 0.05:
        return Cell(seconds, "<0.1 s")
    return Cell(seconds, f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s")


def cost_cell(cost: float | None) -> Cell:
    """With three digits where it is small, and no currency, since a price names none."""
    if cost is None:
        return Cell(None, NOTHING)
    return Cell(cost, fixed(cost, max(2, 2 - floor(log10(cost))) if 0 < cost < 1 else 2))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_text(value: float, measure: Measure = ACCURACY, *, signed: bool = False) -> str:
    """A share in percent, and any other measure from 0 to 1 as its official scorers print it."""
    return fixed(100 * value if measure.share else value, 1 if measure.share else 4, signed=signed)


def score_phrase(value: float, measure: Measure) -> str:
    """With its percent sign, where no heading gives the unit."""
    return score_text(value, measure) + "%" * measure.share


def measure_title(measure: Measure) -> str:
    """With its unit, for the middle of a sentence."""
    title = measure.title.lower() if measure.title.istitle() else measure.title
    return title + " (%)" * measure.share


def score_cell(
    value: float | None,
    measure: Measure = ACCURACY,
    interval: Interval | None = None,
    *,
    signed: bool = False,
) -> Cell:
    """A score or, if `signed`, a difference, with its interval in brackets."""
    if value is None:
        return Cell(None, NOTHING)
    text = score_text(value, measure, signed=signed)
    if interval:
        ends = (score_text(end) if measure.share else fixed(end, 3) for end in interval)
        text += f" ({', '.join(ends)})"
    return Cell(value, text)


def excerpt(text: str, length: int = 100) -> Cell:
    return Cell(text, text if len(text) <= length else f"{text[: length - 1].rstrip()}…")
