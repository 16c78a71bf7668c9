"""A board's plots as SVG and PDF, and the scales that the report's own plots share."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import cycle, product
from math import ceil, floor, log10
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from qa_bench.evaluation.board import Board
from qa_bench.evaluation.measures import RECALL
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import WEAK_POINTS, Slice, standard_slices
from qa_bench.evaluation.statistics import Score
from qa_bench.files.writing import check_output, write_file
from qa_bench.progress import log
from qa_bench.report.columns import MEANINGS, SIGNS, marks
from qa_bench.report.table import NOTHING, counted, one_line, p_cell, score_text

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


@dataclass(frozen=True)
class Scatter:
    name: str
    axis: str
    points: dict[Row, float]
    ticks: dict[float, str]


def scores(board: Board) -> dict[Row, Score]:
    return {row: score for row in board.rows if (score := board.score(row))}


def score_ticks(board: Board) -> dict[float, str]:
    """Round scores that span every interval and chance, with their labels."""
    ends = [100 * end for score in scores(board).values() for end in score.interval]
    ends += [] if board.chance is None else [100 * board.chance]
    step = next((step for step in (1, 2, 5, 10) if max(ends) - min(ends) <= 6 * step), 20)
    first, last = floor(min(ends) / step - 0.1), ceil(max(ends) / step + 0.1)
    ticks = range(max(first * step, 0), min(last * step, max(100, ceil(max(ends)))) + 1, step)
    return {t / 100: str(t) if board.lead.share else f"{t / 100:.2f}" for t in ticks}


def axis_title(board: Board) -> str:
    return f"{board.lead.title}{' (%)' * board.lead.share}, with its 95% interval"


def scatters(board: Board) -> Iterator[Scatter]:
    """Recall needs two rows to compare. A row that read no passages found none of the evidence."""
    recalls = {row: recall for row in board.rows if (recall := row.mean(RECALL)) is not None}
    closed = {row: 0.0 for row in board.rows if row.manifest.settings.get("retriever") == "none"}
    if recalls and len(points := recalls | closed) > 1:
        ticks = {n / 4: f"{25 * n}" for n in range(5)}
        yield Scatter("recall", "Recall of the gold evidence (%)", points, ticks)
    if costs := {row: row.cost for row in board.rows if row.cost is not None}:
        most = max(costs.values()) or 1
        unit = 10.0 ** floor(log10(most / 4))
        step = next(unit * times for times in (1, 2, 5, 10) if most <= 5 * unit * times)
        ticks = {n * step: f"{n * step:g}" for n in range(ceil(most / step) + 1)}
        yield Scatter("cost", "Cost of one run", costs, ticks)


def pair_tiles(board: Board) -> list[list[Tile]]:
    """Each row against each other: wins and losses, then p as it is and as Holm corrects it."""

    def tile(row: Row, other: Row) -> Tile:
        pair = board.pair(row, other)
        detail = f"p {p_cell(pair.p).text}\nHolm {p_cell(pair.p_holm).text}"
        return Tile(f"{pair.wins:,}–{pair.losses:,}", detail, 0.6 * pair.sign)

    return [[Tile("") if a is b else tile(a, b) for b in board.rows] for a in board.rows]


def shown_slices(board: Board) -> list[Slice]:
    """The slices that were asked for, then the standard ones."""
    parts = [*(p for asked in board.slices.values() for p in asked), *standard_slices(board.exam)]
    return list({(part.field, part.name): part for part in parts}.values())


def slice_tiles(board: Board, part: Slice) -> Iterator[Tile]:
    """Each row's score on the slice, shaded by its gap from that row's score on the whole."""
    tests = board.tests(places=part.places)
    for row, whole in scores(board).items():
        if score := board.score(row, places=part.places):
            value, low, high = (score_text(v, board.lead) for v in (score.value, *score.interval))
            sign = SIGNS[tests[row].sign] if row in tests else ""
            shade = max(-1.0, min(1.0, (score.value - whole.value) / FULL_SHADE))
            yield Tile(f"{value} {sign}".strip(), f"{low}–{high}", shade)
        else:
            yield Tile(NOTHING)


def export_plots(boards: Sequence[Board], folder: Path) -> list[Path]:
    """Write `<exam>-<plot>.svg` and `.pdf` for each board, and return the files."""
    from matplotlib import rc_context

    files: dict[Path, BytesIO] = {}
    names: list[str] = []
    with rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for board in boards:
            name = re.sub(r"\W+", "-", board.title.lower())[:50].strip("-") or "exam"
            while name in names:
                name += f"-{len(board.exam)}"
            names.append(name)
            for (kind, figure), format in product(_figures(board), _UNDATED):
                content = files[folder / f"{name}-{kind}.{format}"] = BytesIO()
                figure.savefig(
                    content, format=format, metadata=_UNDATED[format], bbox_inches="tight"
                )
    for file in files:
        # Ours are told from a user's own, even Matplotlib's, by having no date.
        held = file.read_bytes() if file.is_file() else b""
        if b"Matplotlib" not in held or re.search(b"dc:date|CreationDate", held):
            check_output(file, ())
    for file, content in files.items():
        write_file(file, content.getvalue())
    if any("missing from font" in str(warning.message) for warning in caught):
        log.warning(
            "Warning: Matplotlib's font lacks some of the labels' characters, so the PDFs show "
            "boxes. Use the SVGs, or set font.family in a matplotlibrc file."
        )
    return list(files)


def _figures(board: Board) -> Iterator[tuple[str, "Figure"]]:
    labels = list(map(board.short, board.rows))
    yield re.sub(r"\W+", "-", board.lead.name.lower()).strip("-"), _intervals(board)
    if len(labels) > 1:
        caption = (
            "Row's wins–losses against column;\na win may be by part of a mark.\n"
            "Shaded where they can be told apart."
        )
        yield "head-to-head", _heat_map(labels, labels, pair_tiles(board), caption)
    yield from ((scatter.name, _scatter(board, scatter)) for scatter in scatters(board))
    if parts := shown_slices(board):
        if len(parts) > _MOST_SLICES:
            log.info("The plot of %s shows the first %d slices.", board.title, _MOST_SLICES)
            parts = parts[:_MOST_SLICES]
        names = [
            f"{part.field}: ".removeprefix(f"{WEAK_POINTS}: ") + f"{part.name} (n={len(part):,})"
            for part in parts
        ]
        tiles = [list(slice_tiles(board, part)) for part in parts]
        caption = "Each slice's score and 95% interval, shaded\nby its gap from the overall score."
        yield "slices", _heat_map(names, labels, tiles, caption)


def _intervals(board: Board) -> "Figure":
    rows, ticks = board.rows, score_ticks(board)
    labels = [_wrapped(row.label, 40) for row in rows]
    figure, axes = _figure(3.6, _row_height(labels, 0.28) * (len(rows) + 0.4))
    for place, (row, score) in enumerate(scores(board).items()):
        colour, face = (_BLUE, _BLUE) if row in board.with_best else (_GREY, "white")
        axes.plot(score.interval, (place, place), color=colour, linewidth=1.5)
        axes.plot(score.value, place, "o", color=colour, markerfacecolor=face, clip_on=False)
        value = f"{score_text(score.value, board.lead)} {marks(board, row)}"
        axes.text(1.02, place, value, transform=axes.get_yaxis_transform(), va="center")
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
    axes.spines["left"].set_visible(False)
    return figure


def _scatter(board: Board, scatter: Scatter) -> "Figure":
    """Hollow marks of different shapes, so that none hides another."""
    (figure, axes), ticks, scored = _figure(3.6, 2.6), score_ticks(board), scores(board)
    for (row, x), shape in zip(scatter.points.items(), cycle("osD^v<>pX"), strict=False):
        label = f"{_wrapped(board.short(row), 40)} {marks(board, row)}"
        (mark,) = axes.plot(x, scored[row].value, shape, mfc="none", clip_on=False, label=label)
        axes.plot((x, x), scored[row].interval, color=mark.get_color(), lw=1, clip_on=False)
    axes.set_xticks(list(scatter.ticks), list(scatter.ticks.values()))
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlabel=scatter.axis, ylabel=axis_title(board), ylim=(min(ticks), max(ticks)))
    axes.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False, fontsize=8)
    axes.grid(color="#e4e6ea", linewidth=0.6)
    return figure


def _heat_map(
    rows: Sequence[str], columns: Sequence[str], tiles: list[list[Tile]], caption: str
) -> "Figure":
    from matplotlib.patches import Rectangle

    labels = [_wrapped(row, 40) for row in rows]
    height = _row_height(labels, 0.55 if "\n" in tiles[0][-1].detail else 0.4)
    figure, axes = _figure(0.95 * len(columns), height * len(rows))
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


def _figure(width: float, height: float) -> tuple["Figure", Any]:
    """With axes of this size in inches. Their labels lie outside it."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _wrapped(label: str, width: int) -> str:
    return fill(one_line(label), width, max_lines=8, placeholder=" …")


def _row_height(labels: Sequence[str], least: float) -> float:
    """In inches."""
    return max(least, *(0.16 * (label.count("\n") + 1) for label in labels))


def interval_figure(board: Board) -> "Figure":
    """For a notebook, which shows it, and for `savefig`."""
    from matplotlib import rc_context

    def png() -> bytes:
        figure.savefig(content := BytesIO(), format="png", dpi=150)
        return content.getvalue()

    with rc_context(_STYLE):
        figure = _intervals(board)
    vars(figure)["_repr_png_"] = png
    return figure
