"""Timing whole processes, and printing figures with their spread."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from time import perf_counter
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory, with the pages of mapped files."""
    output: str


def python(*words: object, status: int = 0) -> Cost:
    """Run `python -m …` to its end."""
    command = [sys.executable, "-m", *map(str, words)]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as notes:
        start = perf_counter()
        process = subprocess.Popen(
            command, cwd=Path(__file__).parents[1], stdout=output, stderr=notes
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        notes.seek(0)
        if process.returncode != status:
            raise SystemExit(f"{' '.join(command)} failed:\n{notes.read()}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Cost(seconds, usage.ru_maxrss * unit / 1e6, output.read())


def in_turn(rounds: int, *sides: Callable[[], Cost]) -> list[Sequence[Cost]]:
    """Each side's costs. They take turns, so that a drift in the machine falls on all alike."""
    return list(zip(*[[side() for side in sides] for _ in range(rounds)], strict=True))


def show(what: str, figure: str) -> None:
    print(f"  {what:<58}{figure}", flush=True)


def spread(values: Iterable[float], unit: str) -> str:
    ordered = sorted(values)
    bounds = f" [{ordered[0]:.3g}, {ordered[-1]:.3g}]" if len(ordered) > 1 else ""
    return f"{median(ordered):.3g}{unit}{bounds}"


def show_costs(what: str, costs: Sequence[Cost]) -> None:
    peak = max(cost.megabytes for cost in costs)
    show(what, f"{spread((cost.seconds for cost in costs), ' s')}, peak {peak:,.0f} MB")


def show_ratio(what: str, over: Iterable[float], under: Iterable[float]) -> None:
    """The ratio within each round."""
    show(what, spread((a / b for a, b in zip(over, under, strict=True)), "×"))


def times(costs: Iterable[Cost]) -> list[float]:
    return [cost.seconds for cost in costs]
