"""LaTeX that needs the booktabs package and nothing else, under any engine."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from qa_bench.report.table import Cell, Table, one_line, panels

# Widths, in characters. Longer text wraps.
_GAP = 2
_WIDEST_LABEL = 30
_WIDEST_COLUMN = 45
_WIDEST_TABLE = 110
_WIDEST_IN_ONE_OF_TWO_COLUMNS = 55

# Only TeX knows the page and the font, so it picks the largest type in which the table fits.
_FIT_MACRO = r"""\providecommand{\qafit}[1]{\setlength{\tabcolsep}{4pt}\sbox0{\small#1}%
  \ifdim\wd0>\linewidth\sbox0{\footnotesize#1}\fi
  \ifdim\wd0>\linewidth\setlength{\tabcolsep}{2pt}\sbox0{\scriptsize#1}\fi
  \ifdim\wd0>\linewidth\sbox0{\ifdefined\resizebox
    \resizebox{\linewidth}{!}{\scriptsize#1}\else\tiny#1\fi}\fi
  \makebox[\linewidth]{\usebox0}}"""
# pdfLaTeX stops at a character that it has no font for, so there the code point stands in for it.
_UNICODE_MACRO = (
    r"\providecommand{\qaunicode}[2]{\ifdefined\Umathchar #1\else\texttt{[U+#2]}\allowbreak\fi}"
)
_SYMBOLS = (
    {character: "\\" + character for character in "#$%&{}"}
    # After a row's end, a bare "[" or "*" would be read as an argument of "\\".
    | {character: "{" + character + "}" for character in "[]*"}
    | {character: rf"\texttt{{\char{ord(character)}}}" for character in '"`^_'}
    | {"\\": r"\textbackslash{}", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"~": r"$\sim$", "†": r"$\dagger$", "‡": r"$\ddagger$", "↓": r"$\downarrow$"}
    | {"±": r"$\pm$", "×": r"$\times$", "≈": r"$\approx$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {"−": "$-$", "°": r"$^\circ$", "Δ": r"$\Delta$", "→": r"$\rightarrow$", "\u00a0": "~"}
    # Filled triangles need amssymb, and a hollow one would pass for Δ.
    | {"▲": r"$\Uparrow$", "▼": r"$\Downarrow$", "§": r"\S{}"}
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
    macros = [_FIT_MACRO, _UNICODE_MACRO] if r"\qaunicode" in body else [_FIT_MACRO]
    needs = r"% Needs \usepackage{booktabs}. With graphicx too, a wide table is scaled to fit."
    return "\n".join([needs, *macros, body])


def _table(table: Table) -> str:
    """Columns that would run off the page go into another tabular below."""
    widths = [
        min(max([len(column.name), *(len(row[place].text) for row in table.rows)]), _widest(place))
        for place, column in enumerate(table.columns)
    ]
    # On a page of one column, the starred float is the same as the plain one.
    narrow = sum(widths) + _GAP * (len(widths) - 1) <= _WIDEST_IN_ONE_OF_TWO_COLUMNS
    environment = "table" if narrow else "table*"
    lines = [rf"\begin{{{environment}}}[htbp]", r"\centering"]
    if table.title:
        lines.append(rf"\caption{{{_escape(table.title)}}}\smallskip")
    tabulars = [_tabular(table, panel) for panel in panels(widths, _GAP, _WIDEST_TABLE)]
    body = "\\\\ \\noalign{\\smallskip}\n".join(tabulars)
    if len(tabulars) > 1:
        body = f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
    lines.append(f"\\qafit{{%\n{body}}}\\par\\smallskip")
    if notes := "\\par\n".join(map(_escape, table.notes)):
        lines.append(rf"\parbox{{\linewidth}}{{\scriptsize\raggedright {notes}\par}}")
    return "\n".join([*lines, rf"\end{{{environment}}}", ""])


def _widest(place: int) -> int:
    return _WIDEST_COLUMN if place else _WIDEST_LABEL


def _tabular(table: Table, panel: Sequence[int]) -> str:
    header = [Cell(column.name, column.name) for column in table.columns]
    lines = [_line(_cell(row[p], _widest(p)) for p in panel) for row in (header, *table.rows)]
    kinds = "".join(_column(table, place) for place in panel)
    opening = [rf"\begin{{tabular}}{{{kinds}}}", r"\toprule", lines[0], r"\midrule"]
    return "\n".join([*opening, *lines[1:], r"\bottomrule", r"\end{tabular}"])


def _column(table: Table, place: int) -> str:
    marks = max((len(row[place].marks) for row in table.rows), default=0)
    kind = "r" if table.columns[place].numeric else "l"
    return kind + (rf"@{{\hspace{{{0.6 + 0.5 * marks:g}em}}}}" if marks else "")


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell, widest: int) -> str:
    text = _escape(cell.text)
    if not isinstance(cell.value, str):
        text = _MINUS.sub("$-$", text)
    if cell.strong:
        text = rf"\textbf{{{text}}}"
    if len(cell.text) > widest:
        text = rf"\parbox[t]{{{0.45 * widest:.0f}em}}{{\raggedright\strut {text}\strut}}"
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
