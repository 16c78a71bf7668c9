"""LaTeX that needs the booktabs package and nothing else, under any engine."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from qa_bench.report.table import Cell, Table, one_line, panels

# In points: the line of the plain `article` class, which few are shorter than, and half a page's.
_LINE, _HALF_LINE = 345, 215
# Sizes of type, each with the width of its em in a document of 10 points, and the columns' gap.
_SIZES = [("small", 9.25, 8), ("footnotesize", 8.5, 8), ("scriptsize", 8, 8), ("scriptsize", 8, 4)]
# Computer Modern's widths, in ems. Other small letters and digits are about half of one.
_WIDTHS = {
    character: width
    for width, characters in {0.3: "fijl.,:;!' ", 0.39: "Irst()", 0.8: "mw%+-<=>", 1: "MW"}.items()
    for character in characters
}
# In ems. Longer text wraps.
_WIDEST_LABEL, _WIDEST_COLUMN = 16, 22

# pdfLaTeX stops at a character that it has no font for, so there the code point stands in for it.
_UNICODE_MACRO = (
    r"\providecommand{\qaunicode}[2]{\ifdefined\Umathchar #1\else\texttt{[U+#2]}\allowbreak\fi}"
)
_SYMBOLS = (
    {character: "\\" + character for character in "#$%&{}"}
    | {character: rf"\texttt{{\char{ord(character)}}}" for character in '"`^_'}
    | {"\\": r"\textbackslash{}", "<": "$<$", ">": "$>$", "|": r"\textbar{}"}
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
    body = "\n".join(map(_table, tables, _labels(tables)))
    macros = [_UNICODE_MACRO] if r"\qaunicode" in body else []
    return "\n".join([r"% Needs \usepackage{booktabs}.", *macros, body])


def _labels(tables: Sequence[Table]) -> Iterator[str]:
    """A label that is taken gets a number."""
    uses: Counter[str] = Counter()
    for table in tables:
        words = re.findall(r"[a-z0-9]+", table.title.partition(":")[0].lower())
        label = table.latex_label or f"tab:{'-'.join(words[:6]) or 'results'}"
        uses[label] += 1
        yield label + f"-{uses[label]}" * (uses[label] > 1)


def _table(table: Table, label: str) -> str:
    """In the largest type that takes the fewest tabulars. Columns that do not fit go below."""
    rows = [*_header(table), *table.rows]
    ems = [
        min(max(map(_width, cells)), _widest(place)) + _overhang(cells)
        for place, cells in enumerate(zip(*rows, strict=True))
    ]
    size, points, gap, fit = min(
        (
            (size, points, gap, list(panels([round(em * points) for em in ems], gap, _LINE)))
            for size, points, gap in _SIZES
        ),
        key=lambda choice: len(choice[-1]),
    )
    # On a page of one column, the starred float is the same as the plain one.
    narrow = sum(ems) * points + gap * (len(ems) - 1) <= _HALF_LINE
    environment = "table" if narrow else "table*"
    lines = [r"\centering"]
    if table.title:
        lines += [rf"\caption{{{_escape(table.title)}}}", rf"\label{{{label}}}", r"\smallskip"]
    lines += [f"\\{size}", rf"\setlength{{\tabcolsep}}{{{gap // 2}pt}}"]
    for panel in fit:
        lines += [*_tabular(table, rows, panel), r"\par\smallskip"]
    if table.notes:
        lines += [r"\raggedright\scriptsize", *(rf"{_escape(note)}\par" for note in table.notes)]
    body = "".join(f"  {line}\n" for line in lines)
    return f"\\begin{{{environment}}}[htbp]\n{body}\\end{{{environment}}}\n"


def _header(table: Table) -> list[tuple[Cell, ...]]:
    """The columns' names and, in a row below them, any counts, as in `dev (n=570)`."""
    parts = (column.name.partition(" (n=") for column in table.columns)
    rows = zip(*((name, (opening + rest).lstrip()) for name, opening, rest in parts), strict=True)
    names, counts = (tuple(Cell(text, text) for text in row) for row in rows)
    return [names, counts] if any(cell.text for cell in counts) else [names]


def _widest(place: int) -> int:
    return _WIDEST_COLUMN if place else _WIDEST_LABEL


def _width(cell: Cell) -> float:
    """About how many ems the text takes."""

    def of(character: str) -> float:
        if r"\qaunicode" in _character(character):
            return 4.2
        return _WIDTHS.get(character, 0.52 if character.islower() or character.isdigit() else 0.76)

    return sum(map(of, one_line(cell.text))) * (1.15 if cell.strong else 1)


def _overhang(cells: Sequence[Cell]) -> float:
    """The ems that a column's marks take."""
    return max(len(cell.marks) for cell in cells) / 2


def _tabular(table: Table, rows: Sequence[Sequence[Cell]], panel: Sequence[int]) -> list[str]:
    kinds, columns = "", []
    for place in panel:
        cells = [row[place] for row in rows]
        kinds += "r" if table.columns[place].numeric else "l"
        if overhang := _overhang(cells):
            kinds += rf"@{{\hspace{{{overhang + 0.75:g}em}}}}"
        texts = [_cell(cell, _widest(place)) for cell in cells]
        columns.append([text.ljust(min(max(map(len, texts)), 70)) for text in texts])
    lines = ["  " + " & ".join(line) + r" \\" for line in zip(*columns, strict=True)]
    lines.insert(len(rows) - len(table.rows), r"  \midrule")
    opening = rf"\begin{{tabular}}{{@{{}}{kinds}{'' if overhang else '@{}'}}}"
    return [opening, r"  \toprule", *lines, r"  \bottomrule", r"\end{tabular}"]


def _cell(cell: Cell, widest: int) -> str:
    text = _escape(cell.text)
    if not isinstance(cell.value, str):
        text = _MINUS.sub("$-$", text)
    if cell.strong:
        text = rf"\textbf{{{text}}}"
    if _width(cell) > widest:
        text = rf"\parbox[t]{{{widest}em}}{{\raggedright\strut {text}\strut}}"
    # After a row's end, a bare "[" or "*" would be read as an argument of "\\".
    text = "{}" * text.lstrip().startswith(("[", "*")) + text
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
