"""How each kind of number is written, so that every table writes it the same way."""

from qa_bench.evaluation.intervals import Interval
from qa_bench.evaluation.metrics import Metric
from qa_bench.report.table import NOTHING, Cell


def score_text(value: float, metric: Metric = "accuracy", *, signed: bool = False) -> str:
    """Accuracy in percent, and MAP from 0 to 1 as its official scorers print it."""
    sign = "+" if signed else ""
    return f"{value:{sign}z.4f}" if metric == "map" else f"{100 * value:{sign}z.1f}"


def score_cell(
    value: float | None,
    metric: Metric = "accuracy",
    interval: Interval | None = None,
    *,
    signed: bool = False,
) -> Cell:
    """A score or, if `signed`, a difference, with its interval in brackets."""
    if value is None:
        return Cell(None, NOTHING)
    text = score_text(value, metric, signed=signed)
    if interval:
        ends = (f"{end:z.3f}" if metric == "map" else score_text(end) for end in interval)
        text += f" ({', '.join(ends)})"
    return Cell(value, text)


def share_cell(share: float) -> Cell:
    """A whole percentage that never rounds a few to none, or most to all."""
    text = "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
    return Cell(share, text)


def decimal_cell(value: float | None) -> Cell:
    return Cell(value, NOTHING if value is None else f"{value:.3f}")


def p_cell(p: float | None) -> Cell:
    return Cell(p, "<0.001") if p is not None and p < 0.001 else decimal_cell(p)


def time_cell(seconds: float) -> Cell:
    if seconds >= 1000:
        return Cell(seconds, f"{seconds / 60:.0f} min")
    if seconds < 0.05:
        return Cell(seconds, "<0.1 s")
    return Cell(seconds, f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
