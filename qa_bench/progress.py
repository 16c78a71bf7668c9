"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

log = logging.getLogger("qa_bench")

_LONG, _SETTLED = 60, 10
"""In seconds: a step that is worth a word, and how soon its length can be foreseen."""


@contextmanager
def progress(
    what: str, total: int | None, unit: str, quicker: str = ""
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, shown on a terminal once the work has taken a while.

    A long step names the `quicker` way and, where no bar can be drawn, notes its progress each
    minute.
    """
    from tqdm import tqdm

    start, first, done, due = 0.0, 0, 0, float(_SETTLED)

    def advance(count: int) -> None:
        nonlocal start, first, done, due, quicker
        bar.update(count)
        done += count
        if not first:  # what came before the first step was loading, which will not come again
            start, first = monotonic(), done
        elif first < done != total and (spent := monotonic() - start) > due:
            left = spent * (total - done) / (done - first) if total else 0
            due = spent + (_LONG if spent + left > _LONG else _SETTLED)
            if spent + left > _LONG and (quicker or not sys.stderr.isatty()):
                state = f"{done:,} {unit}"
                if total:
                    state = f"{done / total:.0%}, {tqdm.format_interval(left)} left"
                bar.clear()
                log.info("%s: %s.%s", what, state, quicker and f" Quicker: {quicker}.")
                quicker = ""

    with tqdm(desc=what, total=total, unit=f" {unit}", disable=None, delay=0.5, leave=False) as bar:
        yield advance
