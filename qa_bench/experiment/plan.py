"""A config as a plan of runs. Every mistake that needs no run to show is found here."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

from qa_bench.errors import QABenchError
from qa_bench.evaluation.measures import check_measures, hits_for
from qa_bench.exams.datasets import corpus_of
from qa_bench.experiment.config import Config, SystemSection
from qa_bench.experiment.sources import Cutting, ExamSplit, Sources
from qa_bench.parts.part import Part, Spec
from qa_bench.parts.registry import Where
from qa_bench.progress import log
from qa_bench.report.columns import Layout
from qa_bench.runs.indexes import IndexRequest
from qa_bench.runs.request import Request, all_parts, control_requests
from qa_bench.runs.workspace import folder_name
from qa_bench.settings import setting_text
from qa_bench.systems.registry import RETRIEVE, SYSTEMS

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

    section: SystemSection
    seeds: Sequence[int]
    points: Sequence[Point]
    tuning: Sequence[ExamSplit]
    """Where every point runs, and the choice is made."""
    rest: Sequence[ExamSplit]
    """Where only the chosen point runs."""

    @property
    def label(self) -> str:
        section = self.section
        return section.label or " ".join([section.system, *assignments(section.settings)])

    @property
    def exam_splits(self) -> list[ExamSplit]:
        return [*self.tuning, *self.rest]

    def requests(
        self, point: Point, splits: Sequence[ExamSplit]
    ) -> list[tuple[ExamSplit, Request]]:
        """Seed by seed, so that runs which can share a fitted Runner follow each other."""
        by_seed = zip(*(point.requests[split] for split in splits), strict=True)
        return [pair for requests in by_seed for pair in zip(splits, requests, strict=True)]

    def controls(self, point: Point) -> dict[str, "Sweep"]:
        """The point's controls by name, if the config asks for them."""
        splits = self.exam_splits if self.section.controls else []
        found: dict[str, dict[ExamSplit, list[Request]]] = {}
        for split in splits:
            for name, request in control_requests(point.requests[split][0]).items():
                found.setdefault(name, {})[split] = _by_seed(request, self.seeds)
        sections = {n: SystemSection(system=n, label=_CONTROL_LABELS[n]) for n in found}
        return {n: Sweep(sections[n], self.seeds, [Point({}, found[n])], (), splits) for n in found}


class Plan:
    """`data` is the folder that `{data}` stands for, and `runs` that of the stored runs."""

    def __init__(
        self,
        config: Config,
        data: Path | None = None,
        runs: Path = Path("runs"),
        *,
        force: bool = False,
        reuse: bool = False,
    ) -> None:
        folder_name(config.name)
        self.config, self.sources = config, Sources(config, data)
        self.title, self.force = config.values.title or config.name, force
        self.indexes: dict[str, IndexRequest] = {}
        """Those that its runs need and that it knows how to build, by name."""
        self._corpus, self.token = cache(self.sources.corpus), uuid4().hex
        self._shared: dict[str, Any] = {"runs": runs, "force": force, "reuse": reuse}
        self._shared |= {"origin": self.token, "token": self.token}
        for key, value in config.values.table:
            with config.at("table", key):
                Layout(**{key: value})
        with config.at("measures"):
            check_measures(config.values.measures)
        self.exam_splits = self._exam_splits([])
        self.sweeps = [s for n in range(len(config.values.systems)) for s in self._all_sweeps(n)]
        if not self.sweeps:
            raise QABenchError(f"{config.path} has no system for the exams that are there.")
        self.pool = list(dict.fromkeys(s for name in config.values.pool for s in self._final(name)))
        """The splits whose questions are also tested together."""
        self.audits = {s: self._indexed(s.request) for s in self.exam_splits if config.values.audit}
        entries: list[Any] = [*config.exams.values(), *config.values.systems]
        for name in sorted(self.sources.corpora - {entry.index for entry in entries}):
            if not (self.indexes and len(self.sources.corpora) == 1):
                log.warning("Warning: no system searches the corpus %s.", name)

    def inputs(self) -> Iterator[Path]:
        """Whatever it names that may be a file or a folder to read."""
        named: list[Any] = [path for corpus in self.indexes.values() for path in corpus.paths]
        for request in (split.request for split in self.exam_splits):
            named += [request.dataset, request.evidence, *request.train]
        for point in (point for sweep in self.sweeps for point in sweep.points):
            parts = all_parts(next(iter(point.requests.values()))[0].part)
            named += [value for part in parts for value in vars(part.settings).values()]
        return (Path(n) for n in named if isinstance(n, str | Path) and os.path.exists(n))  # noqa: PTH110

    def _exam_splits(self, exams: Sequence[str]) -> list[ExamSplit]:
        by_exam = self.sources.exam_splits
        return list(dict.fromkeys(split for name in exams or by_exam for split in by_exam[name]))

    def _final(self, exam: str) -> list[ExamSplit]:
        """The exam's test split, or else its dev. None if the exam is left out."""
        splits = self._exam_splits([exam])
        return sorted(splits, key=lambda s: (s.request.split != "test", s.request.split != "dev"))[
            :1
        ]

    def _indexed(self, request: Request, cutting: Cutting = ()) -> Request:
        """The request with its index's final name. That index becomes part of the plan."""
        if corpus := request.index and self._corpus(request.index, cutting):
            self.indexes[corpus.index_name] = replace(corpus, force=self._shared["force"])
            return replace(request, index=corpus.index_name)
        return replace(request, index=self.sources.locate_setting(request.index))

    def _all_sweeps(self, number: int) -> Iterator[Sweep]:
        """A system that searches a corpus with a grid is a row for each way of cutting it."""
        section, by_cutting = self.config.values.systems[number], defaultdict(list)
        with self.config.at("systems", number, "system"):
            SYSTEMS.find(self.sources.locate_setting(section.system))
        first = self._part(number, {key: values[0] for key, values in section.grid.items()})
        with self.config.at("systems", number, "settings"):
            searches = any(part.needs.index for part in all_parts(first))
        for split in self._exam_splits(section.exams):
            for cutting in self.sources.cuttings(
                (searches and (section.index or split.request.index)) or None
            ):
                by_cutting[cutting].append(split)
        for cutting, splits in by_cutting.items():
            yield from self._sweeps(number, splits, cutting)

    def _sweeps(self, number: int, splits: list[ExamSplit], cutting: Cutting) -> Iterator[Sweep]:
        """One for each exam that chooses its own point, or one for all."""
        section, here, tune_on = self.config.values.systems[number], ("systems", number), []
        if cutting and section.label:
            label = " ".join([section.label, *assignments(dict(cutting))])
            section = section.model_copy(update={"label": label})
        if section.tune_on and not (tune_on := self._exam_splits(section.tune_on)):
            raise self.config.mistake("`tune_on` needs an exam that is there.", *here, "tune_on")

        seeds = list(dict.fromkeys(section.seeds or self.config.values.seeds))
        points = list(self._points(number, list(dict.fromkeys(tune_on + splits)), seeds, cutting))
        exams = [[s for s in splits if s.exam == exam] for exam in {s.exam: 0 for s in splits}]
        groups = [(own, own) for own in exams] if not tune_on else [(tune_on, splits)]
        for judges, group in groups if len(points) > 1 else [([], splits)]:
            tuning = [s for s in judges if s.request.split == "dev"]
            if lacking := {s.exam for s in judges} - {s.exam for s in tuning}:
                cause = (
                    f"A grid is chosen on dev, which is not among the splits of {min(lacking)}. "
                    "Add it to `splits`, or name an exam that has one in `tune_on`."
                )
                raise self.config.mistake(cause, *here, "grid")
            sweep = Sweep(section, seeds, points, tuning, [s for s in group if s not in tuning])
            with self.config.at(*here, "controls"):
                for point in points:
                    sweep.controls(point)
            yield sweep

    def _points(
        self, number: int, splits: Sequence[ExamSplit], seeds: list[int], cutting: Cutting
    ) -> Iterator[Point]:
        section, here = self.config.values.systems[number], ("systems", number)
        used = {"seeds"} if section.controls else set()
        for values in product(*section.grid.values()):
            choice = dict(zip(section.grid, values, strict=True))
            part = self._part(number, choice)
            with self.config.at(*here, "settings"):
                needs = [each.needs for each in all_parts(part)]
            searches = any(each.index for each in needs)
            used |= {*["index"] * searches, *(["seeds"] * any(each.seed for each in needs))}
            requests = {}
            for split in splits:
                index = (section.index or split.request.index) if searches else None
                named = index or part.needs.index_name or corpus_of(split.request.dataset)
                if searches and self.sources.corpora and not named:
                    cause = (
                        f"Give {split.exam} or this system an `index`: there are several corpora."
                    )
                    raise self.config.mistake(cause, *here)
                own = replace(split.request, system=part, index=index, rotate=section.rotate)
                judge = None if part.name == RETRIEVE else self.config.values.judge
                own = replace(own, judge=judge, **self._shared)
                requests[split] = _by_seed(self._indexed(own, cutting), seeds)
            yield Point(choice, requests)
        for key in {"index", "seeds"} & section.model_fields_set - used:
            raise self.config.mistake(f"{section.system} has no use for `{key}`.", *here, key)

    def _part(self, number: int, choice: Mapping[str, Any]) -> Part:
        """A mistake is the grid's, unless the fixed settings make the same one by themselves."""
        section = self.config.values.systems[number]
        where = Where(self._shared["runs"], self.sources.locate_setting)
        deep = {"hits": hits_for(self.config.values.measures)} if section.system == RETRIEVE else {}
        try:
            return SYSTEMS.part(Spec(section.system, {**deep, **section.settings, **choice}), where)
        except QABenchError as error:
            key = "grid"
            try:
                SYSTEMS.part(Spec(section.system, section.settings), where)
            except QABenchError as alone:
                key = "settings" if section.settings and str(alone) == str(error) else key
            raise self.config.mistake(error, "systems", number, key) from None


def assignments(settings: Mapping[str, Any], within: str = "") -> Iterator[str]:
    """The settings as `--set` takes them."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from assignments(value, f"{within}{key}.")
        else:
            yield f"{(within + key).removesuffix('.name')}={setting_text(value)}"


def _by_seed(request: Request, seeds: Sequence[int]) -> list[Request]:
    seeded = any(part.needs.seed for part in all_parts(request.part))
    return [replace(request, seed=seed) for seed in (seeds if seeded else seeds[:1])]
