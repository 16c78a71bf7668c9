"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("qa_bench")


@contextmanager
def progress(what: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, shown on a terminal once the work has taken a while."""
    from tqdm import tqdm

    with tqdm(desc=what, total=total, unit=f" {unit}", disable=None, delay=0.5, leave=False) as bar:
        yield bar.update
