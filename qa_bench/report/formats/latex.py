"""LaTeX that needs the booktabs package and nothing else, under any engine."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from qa_bench.report.table import Cell, Table, one_line

_LONGEST_UNWRAPPED = 45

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
    notes = " ".join(map(_escape, table.notes))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        *([rf"\caption{{{_escape(table.title)}}}\smallskip"] if table.title else []),
        rf"\begin{{tabular}}{{@{{}}{_alignment(table)}@{{}}}}",
        r"\toprule",
        _line(_escape(column.name) for column in table.columns),
        r"\midrule",
        *(_line(map(_cell, row)) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        *([rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {notes}}}"] if notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _alignment(table: Table) -> str:
    long = [
        any(len(row[place].text) > _LONGEST_UNWRAPPED for row in table.rows)
        for place in range(len(table.columns))
    ]
    wrapped = rf"p{{{0.55 / max(sum(long), 1.5):.2f}\linewidth}}"
    return "".join(
        "r" if column.numeric else wrapped if is_long else "l"
        for column, is_long in zip(table.columns, long, strict=True)
    )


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
