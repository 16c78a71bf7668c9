"""A board's plots as SVG and PDF, and the scales that the report's own plots share."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from math import ceil, floor
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from qa_bench.evaluation.leaderboard import Board, Row
from qa_bench.evaluation.slices import WEAK_POINTS, Slice, standard_slices
from qa_bench.evaluation.statistics import ALPHA
from qa_bench.files.writing import write_file
from qa_bench.progress import log
from qa_bench.report.scatter import Scatter, scatters
from qa_bench.report.table import NOTHING, one_line
from qa_bench.report.tables.figures import counted, metric_title, p_cell, score_text
from qa_bench.report.tables.marks import MEANINGS, marks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FULL_SHADE = 0.2
"""The gap from a system's overall score at which a slice's colour is strongest."""

# Okabe and Ito's blue and vermilion, which colour-blind readers can tell apart.
_BLUE, _VERMILION, _GREY = "#0072b2", "#d55e00", "#5c6470"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "qa-bench",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MOST_SLICES = 200


@dataclass(frozen=True)
class Tile:
    """A cell of a heat map. `shade` runs from -1 (worse) to 1 (better)."""

    text: str
    detail: str = ""
    shade: float = 0.0


def score_ticks(board: Board) -> dict[float, str]:
    """Round scores that span every interval and chance, with their labels."""
    ends = [100 * end for row in board.rows for end in row.interval]
    ends += [] if board.chance is None else [100 * board.chance]
    step = next(step for step in (1, 2, 5, 10, 20) if max(ends) - min(ends) <= 6 * step)
    first, last = floor(min(ends) / step - 0.1), ceil(max(ends) / step + 0.1)
    ticks = range(max(first * step, 0), min(last * step, 100) + 1, step)
    return {t / 100: f"{t / 100:.2f}" if board.metric == "map" else str(t) for t in ticks}


def axis_title(board: Board) -> str:
    title = metric_title(board.metric)
    return f"{title[0].upper()}{title[1:]}, with its 95% interval"


def pair_tiles(board: Board) -> list[list[Tile]]:
    """Each row against each other: wins and losses, then p as it is and as Holm corrects it."""

    def tile(i: int, j: int) -> Tile:
        if i == j:
            return Tile("")
        pair, holm = board.pairs[i, j], board.pairs.holm[i, j]
        shade = 0.0 if holm > ALPHA else 0.6 if pair.delta > 0 else -0.6
        detail = f"p {p_cell(pair.p).text}\nHolm {p_cell(holm).text}"
        return Tile(f"{pair.wins:,}–{pair.losses:,}", detail, shade)

    places = range(len(board.rows))
    return [[tile(i, j) for j in places] for i in places]


def shown_slices(board: Board) -> list[Slice]:
    """The slices that were asked for, then the standard ones."""
    parts = [*(p for asked in board.slices.values() for p in asked), *standard_slices(board.exam)]
    return list({(part.field, part.name): part for part in parts}.values())


def slice_tiles(board: Board, part: Slice) -> list[Tile]:
    """Each row's score on the slice, shaded by its gap from that row's score on the whole."""
    if not len(part):
        return [Tile(NOTHING) for _ in board.rows]
    tiles = []
    for row in board.rows:
        score = float(row.values[part.places].mean())
        gap = score - row.score
        texts = score_text(score, board.metric), score_text(gap, board.metric, signed=True)
        tiles.append(Tile(*texts, max(-1.0, min(1.0, gap / FULL_SHADE))))
    return tiles


def export_plots(boards: Sequence[Board], folder: Path) -> list[Path]:
    """Write `<exam>-<plot>.svg` and `.pdf` for each board, and return the files."""
    from matplotlib import rc_context

    files: list[Path] = []
    names: list[str] = []
    with rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for board in boards:
            name = re.sub(r"\W+", "-", board.title.lower())[:50].strip("-") or "exam"
            while name in names:
                name += f"-{len(board.exam)}"
            names.append(name)
            for kind, figure in _figures(board).items():
                for format, metadata in _UNDATED.items():
                    content = BytesIO()
                    figure.savefig(content, format=format, metadata=metadata, bbox_inches="tight")
                    files.append(folder / f"{name}-{kind}.{format}")
                    write_file(files[-1], content.getvalue())
    if any("missing from font" in str(warning.message) for warning in caught):
        log.warning(
            "Warning: Matplotlib's font lacks some of the labels' characters, so the PDFs show "
            "boxes. Use the SVGs, or set font.family in a matplotlibrc file."
        )
    return files


def _figures(board: Board) -> dict[str, "Figure"]:
    labels = [row.label for row in board.rows]
    plots: dict[str, Figure] = {board.metric: _intervals(board)}
    if len(labels) > 1:
        caption = (
            "Row's wins–losses against column;\na win may be by part of a mark.\n"
            f"Shaded where Holm's p is {ALPHA:g} or less."
        )
        plots["head-to-head"] = _heat_map(labels, labels, pair_tiles(board), caption)
    plots |= {scatter.name: _scatter(board, scatter) for scatter in scatters(board)}
    if parts := shown_slices(board):
        if len(parts) > _MOST_SLICES:
            log.info("The plot of %s shows the first %d slices.", board.title, _MOST_SLICES)
            parts = parts[:_MOST_SLICES]
        names = [
            f"{part.field}: ".removeprefix(f"{WEAK_POINTS}: ") + f"{part.name} (n={len(part):,})"
            for part in parts
        ]
        tiles = [slice_tiles(board, part) for part in parts]
        caption = "Each slice's score, and its gap\nfrom the system's overall score."
        plots["slices"] = _heat_map(names, labels, tiles, caption)
    return plots


def _intervals(board: Board) -> "Figure":
    from matplotlib.figure import Figure

    rows, ticks = board.rows, score_ticks(board)
    labels = [_wrapped(row.label, 40) for row in rows]
    figure = Figure(figsize=(3.6, _row_height(labels, 0.28) * (len(rows) + 0.4)))
    axes = figure.add_axes((0, 0, 1, 1))
    for place, row in enumerate(rows):
        colour, face = (_BLUE, _BLUE) if row.with_best else (_GREY, "white")
        axes.plot(row.interval, (place, place), color=colour, linewidth=1.5)
        axes.plot(row.score, place, "o", color=colour, markerfacecolor=face, clip_on=False)
        axes.text(
            1.02, place, _value(board, row), transform=axes.get_yaxis_transform(), va="center"
        )
    if (chance := board.chance) is not None:
        axes.axvline(chance, color=_VERMILION, linestyle="--", linewidth=1)
        top = axes.get_xaxis_transform()
        axes.text(chance, 1.01, "chance", color=_VERMILION, ha="center", va="bottom", transform=top)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(min(ticks), max(ticks)), ylim=(len(rows) - 0.3, -0.7))
    exam = f"{one_line(board.title)}, {counted(len(board.exam), 'question')}"
    axes.set_xlabel(f"{axis_title(board)}\n{exam}")
    used = "".join(marks(board, row) for row in rows)
    legend = "\n".join(f"{mark} {text}" for mark, text in MEANINGS.items() if mark in used)
    axes.annotate(legend, (0, 0), (0, -46), "axes fraction", "offset points", va="top", fontsize=7)
    axes.grid(axis="x", color="#e4e6ea", linewidth=0.6)
    axes.tick_params(length=0, pad=5)
    axes.spines[["left", "top", "right"]].set_visible(False)
    return figure


def _scatter(board: Board, scatter: Scatter) -> "Figure":
    from matplotlib.figure import Figure

    figure, ticks = Figure(figsize=(3.6, 2.6)), score_ticks(board)
    axes = figure.add_axes((0, 0, 1, 1))
    for number, (x, row) in enumerate(scatter.points, 1):
        colour = _BLUE if row.with_best else _GREY
        axes.plot((x, x), row.interval, color=colour, linewidth=1, clip_on=False)
        label = f"{number}  {_wrapped(row.label, 40)} {marks(board, row)}"
        axes.plot(x, row.score, "o", color=colour, clip_on=False, label=label)
        axes.annotate(str(number), (x, row.score), (5, 3), textcoords="offset points")
    axes.set_xticks(list(scatter.ticks), list(scatter.ticks.values()))
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlabel=scatter.axis, ylabel=axis_title(board), ylim=(min(ticks), max(ticks)))
    axes.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False, fontsize=8)
    axes.grid(color="#e4e6ea", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _value(board: Board, row: Row) -> str:
    return f"{score_text(row.score, board.metric)} {marks(board, row)}".strip()


def _heat_map(
    rows: Sequence[str], columns: Sequence[str], tiles: list[list[Tile]], caption: str
) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    labels = [_wrapped(row, 40) for row in rows]
    height = _row_height(labels, 0.55 if "\n" in tiles[0][-1].detail else 0.4)
    figure = Figure(figsize=(0.95 * len(columns), height * len(rows)))
    axes = figure.add_axes((0, 0, 1, 1))
    for y, line in enumerate(tiles):
        for x, tile in enumerate(line):
            colour = _GREY if not tile.shade else _BLUE if tile.shade > 0 else _VERMILION
            tint = (colour, 0.05 + 0.5 * abs(tile.shade))
            axes.add_artist(Rectangle((x - 0.48, y - 0.47), 0.96, 0.94, facecolor=tint))
            split = y - 0.08 * tile.detail.count("\n")
            axes.text(x, split, tile.text, ha="center", va="bottom")
            axes.text(x, split + 0.05, tile.detail, ha="center", va="top", fontsize=7)
    axes.set_xticks(range(len(columns)), [_wrapped(column, 13) for column in columns], fontsize=8)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(caption, fontsize=8)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def _wrapped(label: str, width: int) -> str:
    return fill(one_line(label), width, max_lines=8, placeholder=" …")


def _row_height(labels: Sequence[str], least: float) -> float:
    """In inches."""
    return max(least, *(0.16 * (label.count("\n") + 1) for label in labels))
