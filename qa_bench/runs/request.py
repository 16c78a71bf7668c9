"""What a user asks of one run."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.catalogue import STARTER
from qa_bench.files.options import ReadOptions
from qa_bench.parts.part import Part, Spec
from qa_bench.parts.registry import Where
from qa_bench.progress import log
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.run import CONTROLS, Run
from qa_bench.runs.verdicts import judge_name
from qa_bench.settings import parse_assignments, setting_text
from qa_bench.systems.registry import MEMBERS, RETRIEVE, SYSTEMS


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `qa-bench run` takes. From Python, systems and exams may also be objects."""

    system: Any
    """A name, a table, a Runner's class or object, or a `Part`, which has its settings."""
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
    evidence: str | Path | None = None
    """Qrels that take the place of the exam's own gold evidence."""
    rotate: bool = False
    judge: str | None = None
    """A language model that marks written answers."""
    name: str | None = None
    label: str | None = None
    origin: str | None = None
    """Equal for the requests of one experiment."""
    force: bool = False
    reuse: bool = False
    """Reuse or resume a run even though its system has inputs that we cannot see."""
    passages: int = 0
    """The most passages that any run of its experiment asks of a retriever."""
    runs: Path = Path("runs")
    """Where a stored retrieval that it names is looked for."""
    token: str = field(default_factory=lambda: uuid4().hex, repr=False)
    """Equal for the requests of one command."""

    @cached_property
    def part(self) -> Part:
        if isinstance(self.system, Part):
            return self.system
        name, own = (self.system, {}) if isinstance(self.system, str) else SYSTEMS.read(self.system)
        return SYSTEMS.part(Spec(name, {**own, **self.settings}), Where(self.runs))

    @property
    def gold_files(self) -> list[str]:
        if isinstance(self.dataset, Exam):
            return []
        return [str(place) for place in (self.dataset, self.evidence) if place]

    def command(self, flags: Sequence[tuple[str, object]]) -> str | None:
        """The command that repeats it, with these flags; None if text cannot say what was asked."""
        settings = [f"{k}={setting_text(v)}" for k, v in self.part.changed(neutral=True).items()]
        exams = [self.dataset, *self.train]
        if any(isinstance(exam, Exam) for exam in exams) or not self._reads_back(settings):
            return None
        words = ["run", "--system", self.part.written]
        if self.part.name == RETRIEVE:
            values = self.part.values()
            words = [RETRIEVE, "--retriever", values["retriever"], "--hits", str(values["hits"])]
            settings = [each for each in settings if not each.startswith(("retriever=", "hits="))]
        given = [("--dataset", self.dataset), ("--split", self.split), *flags]
        given += [*(("--set", each) for each in settings), ("--evidence", self.evidence)]
        given += [("--limit", self.limit), ("--name", self.name), ("--label", self.label)]
        given += [("--judge", self.judge and judge_name(self.judge))]
        words += [str(word) for flag in given if flag[1] not in (None, "") for word in flag]
        return shlex.join(["qa-bench", *words, *["--rotate"] * self.rotate, *self.reading.flags()])

    def _reads_back(self, settings: Sequence[str]) -> bool:
        if any(part.source is None for part in all_parts(self.part)):
            return False
        try:
            again = SYSTEMS.part(
                Spec(self.part.source, parse_assignments(settings)), Where(self.runs)
            )
        except QABenchError:
            return False
        return again.values() == self.part.values()


def member_parts(part: Part) -> list[Part]:
    return [MEMBERS.part(member) for member in part.needs.members]


def all_parts(part: Part) -> Iterator[Part]:
    """The part, those that it holds, its members, and theirs."""
    yield from part.walk()
    for member in member_parts(part):
        yield from all_parts(member)


def reads_passages(system: Part) -> bool:
    """A solver that only adds up a retriever's scores can do nothing with a control's passages."""
    return "retriever" in system.held and "passages" in type(system.settings).model_fields


def with_retriever(system: Part, name: str) -> Part:
    update: dict[str, object] = {"retriever": RETRIEVERS.part(name)}
    if name == "none":  # so that all closed-book controls are one run
        update["passages"] = type(system.settings).model_fields["passages"].default
    return replace(system, settings=system.settings.model_copy(update=update))


def control_requests(request: Request) -> dict[str, Request]:
    """By the control's name. Random and gold passages need an index to come from."""
    system = request.part
    if not reads_passages(system):
        raise QABenchError(
            f"Controls are for a system that reads passages, and {system.name} does not. Use "
            "--system reader with a retriever."
        )
    retriever = system.held["retriever"]
    if retriever.name in CONTROLS:
        raise QABenchError(
            f"Controls are compared with a real retriever, and this run's is {retriever.name}. "
            "Name one, as in --set retriever=lucene."
        )
    index = request.index or retriever.needs.index_name
    plain = replace(request, settings={}, index=index, name=None, label=None, rotate=False)
    names = CONTROLS if retriever.needs.index or index else CONTROLS[:1]
    return {name: replace(plain, system=with_retriever(system, name)) for name in names}


def is_possible(control: str, run: Run) -> bool:
    if control == "gold" and not run.gold:
        log.warning(
            "Warning: the corpus holds no gold evidence for %s, so the gold control is left out.",
            run.exam.title,
        )
    return control != "gold" or bool(run.gold)
