"""LaTeX that needs the booktabs package and nothing else, under any engine."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from qa_bench.report.table import Cell, Table, one_line, panels

# Widths, in characters.
_GAP = 2
_WIDEST_COLUMN = 45
_WIDEST_IN_LARGER_TYPE = 84
_WIDEST_TABLE = 120

# pdfLaTeX stops at a character that it has no font for, so there the code point stands in for it.
_UNICODE_MACRO = r"\providecommand{\qaunicode}[2]{\ifdefined\Umathchar #1\else\texttt{[U+#2]}\fi}"
_SYMBOLS = (
    {character: "\\" + character for character in "#$%&{}"}
    # After a row's end, a bare "[" or "*" would be read as an argument of "\\".
    | {character: "{" + character + "}" for character in "[]*"}
    | {character: rf"\texttt{{\char{ord(character)}}}" for character in '"`^_'}
    | {"\\": r"\textbackslash{}", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"~": r"$\sim$", "†": r"$\dagger$", "‡": r"$\ddagger$", "↓": r"$\downarrow$"}
    | {"±": r"$\pm$", "×": r"$\times$", "≈": r"$\approx$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {"−": "$-$", "°": r"$^\circ$", "Δ": r"$\Delta$", "→": r"$\rightarrow$", "\u00a0": "~"}
    | {character: character for character in "–—‘’“”…ßæÆœŒøØłŁ"}
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")


def render_latex(tables: Sequence[Table]) -> str:
    body = "\n".join(map(_table, tables))
    macro = _UNICODE_MACRO + "\n" if r"\qaunicode" in body else ""
    return "% Needs \\usepackage{booktabs}.\n" + macro + body


def _table(table: Table) -> str:
    """Columns that would run off the page go into another tabular below."""
    widths = [
        max([len(column.name), *(len(row[place].text) for row in table.rows)])
        for place, column in enumerate(table.columns)
    ]
    kinds = [_column(table, place, width) for place, width in enumerate(widths)]
    widths = [min(width, _WIDEST_COLUMN) for width in widths]
    narrow = sum(widths) + _GAP * (len(widths) - 1) <= _WIDEST_IN_LARGER_TYPE
    size = r"\footnotesize" if narrow else r"\scriptsize"
    lines = [r"\begin{table}[htbp]", rf"\centering{size}\setlength{{\tabcolsep}}{{4pt}}"]
    if table.title:
        lines.append(rf"\caption{{{_escape(table.title)}}}\smallskip")
    for panel in panels(widths, _GAP, _WIDEST_TABLE):
        lines += [
            # In the box, a table wider than the text spills evenly into both margins.
            r"\makebox[\linewidth]{%",
            rf"\begin{{tabular}}{{{''.join(kinds[place] for place in panel)}}}",
            r"\toprule",
            _line(_escape(table.columns[place].name) for place in panel),
            r"\midrule",
            *(_line(_cell(row[place]) for place in panel) for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}}\par\smallskip",
        ]
    if notes := r"\par ".join(map(_escape, table.notes)):
        lines.append(rf"\parbox{{\linewidth}}{{\scriptsize {notes}}}")
    return "\n".join([*lines, r"\end{table}", ""])


def _column(table: Table, place: int, width: int) -> str:
    kind = "p{18em}" if width > _WIDEST_COLUMN else "r" if table.columns[place].numeric else "l"
    marks = max((len(row[place].marks) for row in table.rows), default=0)
    return kind + (rf"@{{\hspace{{{8 + 5 * marks}pt}}}}" if marks else "")


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = _escape(cell.text)
    if not isinstance(cell.value, str):
        text = _MINUS.sub("$-$", text)
    if cell.strong:
        text = rf"\textbf{{{text}}}"
    # Marks hang outside the cell, so that digits stay in line.
    return text + (rf"\rlap{{\textsuperscript{{{_escape(cell.marks)}}}}}" if cell.marks else "")


def _escape(text: str) -> str:
    composed = unicodedata.normalize("NFC", one_line(text))
    return _LIGATURE.sub(r"\1{}", "".join(map(_character, composed)))


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return rf"\{_ACCENTS[accent]}{{{letter}}}"
    return rf"\qaunicode{{{character}}}{{{ord(character):04X}}}"
