"""How each kind of number is written, so that every table writes it the same way."""

from decimal import ROUND_HALF_EVEN, Decimal
from math import floor, log10

from qa_bench.evaluation.metrics import METRIC_NAMES, SHARES, Metric
from qa_bench.evaluation.statistics import Interval
from qa_bench.report.table import NOTHING, Cell


def fixed(value: float, places: int, *, signed: bool = False) -> str:
    """The one rounding rule: a half goes to the even digit, whatever dust a sum has left on it."""
    rounded = Decimal(f"{value:.10f}").quantize(Decimal(1).scaleb(-places), ROUND_HALF_EVEN)
    return f"{rounded:{'+' * signed}zf}"


def percent(share: float, places: int = 1) -> str:
    return f"{fixed(100 * share, places)}%"


def score_text(value: float, metric: Metric = "accuracy", *, signed: bool = False) -> str:
    """A share in percent, and MAP from 0 to 1 as its official scorers print it."""
    scale, places = (100, 1) if metric in SHARES else (1, 4)
    return fixed(scale * value, places, signed=signed)


def metric_title(metric: Metric) -> str:
    """With its unit, for the middle of a sentence."""
    return f"{METRIC_NAMES[metric].lower()} (%)" if metric in SHARES else METRIC_NAMES[metric]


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
        ends = (score_text(end) if metric in SHARES else fixed(end, 3) for end in interval)
        text += f" ({', '.join(ends)})"
    return Cell(value, text)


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
