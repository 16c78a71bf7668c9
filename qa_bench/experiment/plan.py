"""A config as a plan of runs. Every mistake that needs no run to show is found here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any
from uuid import uuid4

from qa_bench.errors import QABenchError, unknown
from qa_bench.experiment.config import Config, SystemSection
from qa_bench.experiment.sources import ExamSplit, Sources
from qa_bench.parts.part import Part, Spec
from qa_bench.parts.registry import Where
from qa_bench.runs.indexes import IndexRequest
from qa_bench.runs.request import Request, all_parts, control_requests
from qa_bench.runs.workspace import folder_name
from qa_bench.settings import setting_text
from qa_bench.systems.registry import SYSTEMS

MAX_POINTS = 10_000
_CONTROL_LABELS = {"none": "No passages", "random": "Random passages", "gold": "Gold evidence"}


@dataclass(frozen=True, eq=False)
class Point:
    """A system with one choice from its grid."""

    choice: Mapping[str, Any]
    requests: Mapping[ExamSplit, Sequence[Request]]
    """One for each seed, or just one if the system uses no seed."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """The points of one system among which one is chosen. With no grid there is one point."""

    label: str
    section: SystemSection
    points: tuple[Point, ...]
    tuning: tuple[ExamSplit, ...]
    """Where every point runs, and the choice is made."""
    rest: tuple[ExamSplit, ...]
    """Where only the chosen point runs."""
    control: str | None = None
    follows: "Sweep | None" = None
    """For a control: the sweep whose choice of point is its own too."""

    @property
    def exam_splits(self) -> tuple[ExamSplit, ...]:
        return self.tuning + self.rest

    def requests(self, point: Point, exam_splits: Sequence[ExamSplit]) -> list[Request]:
        """Seed by seed, so that runs which can share a fitted Runner follow each other."""
        by_seed = zip(*(point.requests[exam_split] for exam_split in exam_splits), strict=True)
        return [request for requests in by_seed for request in requests]


@dataclass(frozen=True)
class Plan:
    config: Config
    indexes: Mapping[str, IndexRequest]
    """Those that its runs need and that it knows how to build, by name."""
    exam_splits: tuple[ExamSplit, ...]
    sweeps: tuple[Sweep, ...]
    pool: tuple[ExamSplit, ...]
    """Those whose questions are also tested together."""

    @property
    def title(self) -> str:
        return self.config.values.title or self.config.name


def make_plan(config: Config, data: Path | None = None, runs: Path = Path("runs")) -> Plan:
    """`data` is the folder that `{data}` stands for, and `runs` that of the stored runs."""
    folder_name(config.name)
    planner = _Planner(Sources(config, data), runs)
    if (published := config.values.published) and published.exam:
        with config.at("published", "exam"):
            planner.exam_splits([published.exam])
    sweeps = [c for number in range(len(config.values.systems)) for c in planner.sweeps(number)]
    if not sweeps:
        raise QABenchError(f"{config.path} has no system for the exams that are there.")
    with config.at("pool"):
        pool = tuple(dict.fromkeys(s for name in config.values.pool for s in planner.final(name)))
    exam_splits = planner.exam_splits([])
    if config.values.audit:
        exam_splits = list(map(planner.audited, exam_splits))
    return Plan(config, planner.indexes, tuple(exam_splits), tuple(sweeps), pool)


def describe(request: Request) -> str:
    """The request's system and settings, as a member is written."""
    return str(request.part)


def _by_seed(request: Request, seeds: Sequence[int]) -> list[Request]:
    seeded = any(part.needs.seed for part in all_parts(request.part))
    return [replace(request, seed=seed) for seed in (seeds if seeded else seeds[:1])]


def _assignments(settings: Mapping[str, Any], within: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{within}{key}.")
        else:
            yield f"{(within + key).removesuffix('.name')}={setting_text(value)}"


class _Planner:
    def __init__(self, sources: Sources, runs: Path) -> None:
        self._runs = runs
        self.sources, self.config = sources, sources.config
        self.indexes: dict[str, IndexRequest] = {}
        self._origin = uuid4().hex
        self._corpus = cache(sources.corpus)
        self._by_exam = sources.exam_splits

    def exam_splits(self, exams: Sequence[str]) -> list[ExamSplit]:
        for name in exams:
            if name not in self._by_exam:
                raise unknown("entry in [exams]", name, self._by_exam)
        return list(
            dict.fromkeys(s for name in exams or self._by_exam for s in self._by_exam[name])
        )

    def final(self, exam: str) -> list[ExamSplit]:
        """The exam's test split, or else its dev. None if the exam is left out."""
        order = {"test": 0, "dev": 1}
        return sorted(self.exam_splits([exam]), key=lambda s: order.get(s.request.split or "", 2))[
            :1
        ]

    def audited(self, exam_split: ExamSplit) -> ExamSplit:
        request = replace(exam_split.request, index=exam_split.request.index or self._only_corpus())
        return replace(exam_split, request=self.indexed(request))

    def indexed(self, request: Request) -> Request:
        """The request with its index's final name. That index becomes part of the plan."""
        if request.index is None:
            return request
        corpus = self._corpus(request.index)
        if corpus is None:
            return replace(request, index=self.sources.locate_setting(request.index))
        self.indexes[corpus.index_name] = corpus
        return replace(request, index=corpus.index_name)

    def sweeps(self, number: int) -> Iterator[Sweep]:
        for sweep in self._own_sweeps(number):
            yield sweep
            if sweep.section.controls:
                with self.config.at("systems", number, "controls"):
                    yield from self._controls(sweep)

    def _controls(self, sweep: Sweep) -> Iterator[Sweep]:
        seeds, splits = self._seeds(sweep.section), sweep.exam_splits
        found = [{s: control_requests(p.requests[s][0]) for s in splits} for p in sweep.points]
        for name, label in _CONTROL_LABELS.items():
            if all(name in own for by_split in found for own in by_split.values()):
                points = tuple(
                    Point({}, {s: _by_seed(own[name], seeds) for s, own in by_split.items()})
                    for by_split in found
                )
                section = SystemSection(system=sweep.section.system, label=label)
                yield Sweep(label, section, points, (), splits, name, sweep)

    def _seeds(self, section: SystemSection) -> list[int]:
        return list(dict.fromkeys(section.seeds or self.config.values.seeds))

    def _own_sweeps(self, number: int) -> Iterator[Sweep]:
        section = self.config.values.systems[number]
        with self.config.at("systems", number, "exams"):
            exam_splits = self.exam_splits(section.exams)
        with self.config.at("systems", number, "published"):
            if section.published and not self.config.values.published:
                raise QABenchError("Say where these figures are from, in a [published] table.")
        with self.config.at("systems", number, "tune_on"):
            tune_on = self.exam_splits(section.tune_on) if section.tune_on else []
            if section.tune_on and not (section.grid and tune_on):
                raise QABenchError("`tune_on` needs a grid, and an exam that is there.")
        if not exam_splits:
            return
        points = tuple(self._points(number, list(dict.fromkeys(tune_on + exam_splits))))
        label = section.label or " ".join([section.system, *_assignments(section.settings)])
        if len(points) == 1:
            yield Sweep(label, section, points, (), tuple(exam_splits))
            return
        exams = [[s for s in exam_splits if s.exam == e] for e in {s.exam: 0 for s in exam_splits}]
        for judges, group in (
            [(tune_on, exam_splits)] if tune_on else zip(exams, exams, strict=True)
        ):
            tuning = tuple(s for s in judges if s.request.split == "dev")
            if lacking := {s.exam for s in judges} - {s.exam for s in tuning}:
                with self.config.at("systems", number, "grid"):
                    raise QABenchError(
                        f"A grid is chosen on dev, which is not among the splits of {min(lacking)}."
                        " Add it to `splits`, or name an exam that has one in `tune_on`."
                    )
            yield Sweep(label, section, points, tuning, tuple(s for s in group if s not in tuning))

    def _points(self, number: int, exam_splits: Sequence[ExamSplit]) -> Iterator[Point]:
        section, locate = self.config.values.systems[number], self.sources.locate_setting
        with self.config.at("systems", number, "system"):
            SYSTEMS.find(locate(section.system))
        with self.config.at("systems", number, "grid"):
            if both := section.grid.keys() & section.settings.keys():
                raise QABenchError(f'"{min(both)}" is in both `settings` and `grid`. Keep one.')
            if (size := prod(map(len, section.grid.values()))) > MAX_POINTS:
                raise QABenchError(
                    f"The grid has {size:,} points, and the limit is {MAX_POINTS:,}."
                )
        for values in product(*section.grid.values()):
            choice = dict(zip(section.grid, values, strict=True))
            part = self._part(number, choice)
            with self.config.at("systems", number, "settings"):
                needs = [each.needs for each in all_parts(part)]
            requests = {}
            for exam_split in exam_splits:
                index = section.index or exam_split.request.index or self._only_corpus()
                request = replace(
                    exam_split.request,
                    system=part,
                    index=None,
                    origin=self._origin,
                    token=self._origin,
                    runs=self._runs,
                )
                request = replace(request, rotate=section.rotate)
                if any(each.index for each in needs):
                    request = self.indexed(replace(request, index=index))
                requests[exam_split] = _by_seed(request, self._seeds(section))
            yield Point(choice, requests)

    def _part(self, number: int, choice: Mapping[str, Any]) -> Part:
        """A mistake is the grid's, unless the fixed settings make the same one by themselves."""
        section = self.config.values.systems[number]

        def made(more: Mapping[str, Any]) -> Part:
            spec = Spec(section.system, {**section.settings, **more})
            return SYSTEMS.part(spec, Where(self._runs, self.sources.locate_setting))

        try:
            return made(choice)
        except QABenchError as error:
            key = "grid"
            try:
                made({})
            except QABenchError as alone:
                key = "settings" if section.settings and str(alone) == str(error) else key
            with self.config.at("systems", number, key):
                raise error from None

    def _only_corpus(self) -> str | None:
        corpora = self.config.values.corpora
        names = corpora.keys() - {corpus.otherwise for corpus in corpora.values()}
        return names.pop() if len(names) == 1 else None
