"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

log = logging.getLogger("qa_bench")

_LONG, _SETTLED = 30, 5
"""In seconds: a step that is worth a quicker way, and how soon its length can be foreseen."""


_inside = ContextVar("steps under way", default=0)
"""A count, since the steps of two generators may end in either order."""


@contextmanager
def progress(
    what: str, total: int | None, unit: str, quicker: str = ""
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, shown on a terminal once the work has taken a while.

    A long step names the `quicker` way. Where no bar can be drawn, progress is noted in the log.
    """
    from tqdm import tqdm

    start, first, done, due = 0.0, 0, 0, float(_LONG if _inside.get() else _SETTLED)

    def advance(count: int) -> None:
        nonlocal start, first, done, due, quicker
        bar.update(count)
        done += count
        if not first:  # what came before the first step was loading, which will not come again
            start, first = monotonic(), done
        elif first < done != total and (spent := monotonic() - start) > due:
            left = spent * (total - done) / (done - first) if total else 0
            due, hint = spent + _LONG, quicker * (spent + left > _LONG)
            if hint or not drawn:
                state = f"{done:,} {unit}"
                if total:
                    state = f"{done / total:.0%}, {tqdm.format_interval(left)} left"
                bar.clear()
                log.info("%s: %s.%s", what, state, hint and f" Quicker: {hint}.")
                quicker = ""

    drawn = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(None, what, total, False, unit=f" {unit}", disable=not drawn, delay=0.5) as bar:
        _inside.set(_inside.get() + 1)
        try:
            yield advance
        finally:
            _inside.set(max(_inside.get() - 1, 0))
