"""GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from qa_bench.report.table import Cell, Table, one_line

# The "<" of "<0.001" and an "_" inside a word start nothing, and read better bare.
_MARKUP = re.compile(r"[\\`*\[\]>|&~$#]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\s*\d*)([-+.)])(?=[\s-]|$)")


def render_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_table, tables))


def _table(table: Table) -> str:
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
