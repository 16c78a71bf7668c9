"""What was read from another system's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from qa_bench.exam import Exam

Listed = Mapping[str, Mapping[str, float | Decimal]]
"""The scores that a file lists, by question id and label."""


@dataclass(frozen=True)
class Answers:
    system: str
    exam: Exam
    """For a log, just the questions that it covers."""
    epochs: Sequence[Listed]
    """One, unless a log asked its questions several times."""
    ranked: bool = True
    settings: Mapping[str, str] = field(default_factory=dict)
    caveats: Sequence[str] = ()


def are_sets(exam: Exam, picks: Sequence[int]) -> bool:
    """Whether bare answers, which name this many options each, are sets rather than one pick."""
    return max([*picks, *map(len, (exam.key or {}).values())], default=0) > 1
