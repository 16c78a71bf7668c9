"""What an evaluation tool logged about one task, whichever tool it was."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.exams.draft import Draft, quoted
from qa_bench.exams.keys import read_key
from qa_bench.files.options import ReadOptions

_READINGS = (ReadOptions(answer_as="label"), ReadOptions(answer_as="text"))


@dataclass(frozen=True, slots=True)
class Sample:
    """One question in the log's own words and labels, and how it was answered."""

    place: str
    question: Question
    texts: Sequence[str]
    """Wherever else an exam's stem or reading passage may stand."""
    scores: Mapping[str, float]
    """Empty where the reply gave no answer."""
    right: frozenset[str] | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    epoch: int = 1


@dataclass(frozen=True)
class Log:
    path: Path
    tool: str
    task: str
    model: str
    samples: Sequence[Sample]
    ranked: bool
    accuracy: float | None
    """As the tool reports it."""
    size: int
    """The questions in the task's whole dataset; 0 if the log does not say."""
    figures: Sequence[str]
    """The names that the log offers to `--take`, the one that was taken first."""
    caveats: Sequence[str] = ()


def named_by(text: str, question: Question) -> frozenset[str]:
    """The labels that an extracted answer names, by letter or by text; none if it is neither."""
    if not (text := text.strip()) or text in question.labels:
        return frozenset([text] if text else [])
    draft = Draft("", None, "", question.options, text, labelled=True)
    for reading in _READINGS[text.isdecimal() :]:
        try:
            return read_key([draft], "", reading)[0]
        except QABenchError:
            continue
    return frozenset()


def taken_first(take: str | None, offered: Sequence[str], path: Path) -> list[str]:
    first = offered[0] if take is None else check_take(take, offered, path)
    return list(dict.fromkeys([first, *offered]))


def check_take(take: str, known: Collection[str], path: Path) -> str:
    if take not in known:
        raise QABenchError(
            f"{path} has no {quoted(take)} to --take. Choose from: {', '.join(map(quoted, known))}."
        )
    return take
