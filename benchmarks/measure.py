"""Timing whole processes, and printing figures with their spread."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from statistics import median
from time import perf_counter
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory, with the pages of mapped files."""
    output: str


def python(*words: object, status: int = 0) -> Cost:
    """Run `python -m …` to its end.

    A process's peak memory starts from its parent's, so a small parent is put between.
    """
    command = [sys.executable, "-m", *map(str, words)]
    watcher = [sys.executable, "-m", __name__, *command]
    watched = subprocess.check_output(watcher, cwd=Path(__file__).parents[1])
    ending, notes, *cost = json.loads(watched)
    if ending != status:
        raise SystemExit(f"{' '.join(command)} failed:\n{notes}")
    return Cost(*cost)


def _watch(command: Sequence[str]) -> list[object]:
    start = perf_counter()
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = perf_counter() - start
    peak = getrusage(RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [ended.returncode, ended.stderr, *Cost(seconds, peak / 1e6, ended.stdout)]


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


if __name__ == "__main__":
    print(json.dumps(_watch(sys.argv[1:])))
