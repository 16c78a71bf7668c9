"""What a user asks of one run."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa_bench.data.datasets import STARTER
from qa_bench.data.options import ReadOptions
from qa_bench.exam import Exam
from qa_bench.progress import log
from qa_bench.systems.runner import Runner


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `qa-bench run` takes. From Python, systems and exams may also be objects."""

    system: str | type[Runner] | Runner
    settings: Mapping[str, Any] = field(default_factory=dict)
    dataset: str | Path | Exam = STARTER
    split: str | None = None
    train: Sequence[str | Path | Exam] = ()
    """Empty means the dataset's own training split."""
    index: str | None = None
    language: str | None = None
    seed: int = 0
    limit: int | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    name: str | None = None
    force: bool = False
    reuse: bool = False
    """Reuse or resume a run even though its system has inputs that we cannot see."""

    def command(self, flags: Sequence[tuple[str, object]]) -> str | None:
        """The command for this system and dataset with these flags; None if they are objects."""
        exams = [self.dataset, *self.train]
        if not isinstance(self.system, str) or any(isinstance(exam, Exam) for exam in exams):
            return None
        words = ["qa-bench", "run", "--system", self.system, "--dataset", str(self.dataset)]
        for flag, value in [*flags, ("--limit", self.limit), ("--name", self.name)]:
            if value not in (None, ""):
                words += [flag, str(value)]
        return shlex.join([*words, *self.reading.flags()])


def dataset_or_starter(dataset: str | None) -> str:
    """With no data named, every command uses the starter exam, and says so."""
    if dataset is None:
        log.info("Using the starter exam, which is model-written. Name your own with --dataset.")
    return STARTER if dataset is None else dataset
