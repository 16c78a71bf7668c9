"""The table formats, by name, and the three that are a few lines each."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from qa_bench.errors import QABenchError, printable, unknown
from qa_bench.files.writing import check_output, csv_text, opening, write_file
from qa_bench.progress import log
from qa_bench.report.latex import render_latex
from qa_bench.report.table import Cell, Table, Value, one_line, record_table


def format_name(given: str) -> str:
    """The format that a user means, in any letter case."""
    if given.lower() not in FORMATS:
        raise unknown("format", given, FORMATS)
    return given.lower()


def render(tables: Sequence[Table], format: str = "table") -> str:
    """The tables as text that ends in a line break."""
    return FORMATS[format_name(format)](tables)


def export_records(
    records: Sequence[Mapping[str, Value]],
    file: Path,
    inputs: Iterable[str | Path | None] = (),
    headers: Sequence[str] = (),
    *,
    force: bool = False,
) -> None:
    """Write CSV or JSON Lines, by the file's extension. `headers` serve if there is no record.

    Only a file that begins with the same fields is replaced and, but by `force`, loses none.
    """
    table = record_table(records, headers)
    names = [column.name for column in table.columns][:5]
    if file.suffix.lower() == ".csv":
        check_output(file, inputs, ",".join(names))
        # Without a byte-order mark, Excel reads the file in the machine's own code page.
        content = render_csv([table]).encode("utf-8-sig")
        if not force and (lost := sorted(_header(opening(file)) - _header(content))):
            raise QABenchError(f'{file} would lose its column "{lost[0]}". Name another file.')
        write_file(file, content)
    elif file.suffix.lower() == ".jsonl":
        check_output(file, inputs, f', "{names[-1]}": ')
        write_file(file, "".join(json_text(record, None) for record in records))
    else:
        raise QABenchError(f"{file}: name a file that ends in .csv or .jsonl.")
    log.info("Wrote %s.", file)


def _header(content: bytes) -> set[str]:
    return set(next(csv.reader(content.decode("utf-8-sig", "replace").splitlines()), ()))


def _terminal(tables: Sequence[Table]) -> str:
    from qa_bench.report.terminal import render_terminal  # Rich is slow to import

    return render_terminal(tables)


def render_csv(tables: Sequence[Table]) -> str:
    """One table is a header and its rows. Several get their titles, and empty rows between."""
    rows: list[Sequence[Value]] = []
    for table in tables:
        if len(tables) > 1:
            rows += [[], [table.title]] if rows else [[table.title]]
        rows.append([column.name for column in table.columns])
        rows += [[cell.value for cell in row] for row in table.rows]
    return csv_text([printable(v) if isinstance(v, str) else v for v in row] for row in rows)


def render_json(tables: Sequence[Table]) -> str:
    """One list, with an object for each row of each table."""
    return json_text([record for table in tables for record in table.records()])


def json_text(value: object, indent: int | None = 2) -> str:
    # `printable` spells a character as JSON does, so the value read back is unchanged.
    return printable(json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)) + "\n"


# The "<" of "<0.001" and an "_" inside a word start nothing, and read better bare.
_MARKUP = re.compile(r"[\\`*\[\]>|&~$#]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\s*\d*)([-+.)])(?=[\s-]|$)")


def render_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_markdown, tables))


def _markdown(table: Table) -> str:
    lines = [f"**{_escape(table.title)}**", ""] if table.title else []
    lines.append(_line(_escape(column.name) for column in table.columns))
    lines.append(_line("---:" if column.numeric else ":---" for column in table.columns))
    lines += [_line(map(_cell, row)) for row in table.rows]
    if table.notes:
        lines += ["", *("- " + _LIST_MARKER.sub(r"\1\\\2", _escape(n)) for n in table.notes)]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    text = _escape(cell.text)
    return f"{f'**{text}**' if cell.strong and text else text} {_escape(cell.marks)}".rstrip()


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text).strip())


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "table": _terminal,
    "markdown": render_markdown,
    "latex": render_latex,
    "csv": render_csv,
    "json": render_json,
}
