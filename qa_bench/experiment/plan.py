"""A config as a plan of runs. Every mistake that needs no run to show is found here."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from qa_bench.errors import QABenchError
from qa_bench.evaluation.measures import check_measures, hits_for
from qa_bench.evaluation.rows import grouped
from qa_bench.exams.datasets import corpus_of
from qa_bench.experiment.config import Config, SystemSection, combinations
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

_Splits = list[ExamSplit]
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
    cutting: Cutting = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The section's, for showing, as each point's choice is."""

    @property
    def label(self) -> str:
        own = self.section
        name = [own.label] if own.label else [own.system, *assignments(self.settings)]
        return " ".join([*name, *assignments(dict(self.cutting))])

    @property
    def run_label(self) -> str | None:
        """Runs are labelled only by the user."""
        return self.section.label and self.label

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
        values = config.values
        self.config, self.title = config, values.title or config.name
        self.force, self.token, self._runs = force, uuid4().hex, runs
        for key, value in vars(values.table).items():
            with config.at("table", key):
                Layout(**{key: value})
        self.layout = Layout(**vars(values.table))
        with config.at("measures"):
            check_measures(values.measures)
        shared = Request(system="", runs=runs, force=force, reuse=reuse, token=self.token)
        self.sources = Sources(config, data, replace(shared, origin=self.token))
        self.exam_splits = self.sources.splits()
        with config.at("by"):
            self.by = self.sources.locate_setting(values.by)
        self.indexes: dict[str, IndexRequest] = {}
        """Those that its runs need and that it knows how to build, by name."""
        self.parts: list[Part] = []
        """Each point of each system, with all that they hold."""
        self.sweeps = [sweep for n in range(len(values.systems)) for sweep in self._sweeps(n)]
        if not self.sweeps:
            raise QABenchError(f"{config.path} has no system for the exams that are there.")
        pooled = filter(None, (self.sources.splits([name]) for name in values.pool))
        self.pool = list(dict.fromkeys(max(splits, key=_lateness) for splits in pooled))
        """The splits whose questions are also tested together."""
        self.audits = {s: self._indexed(s.request) for s in self.exam_splits if values.audit}
        entries: list[Any] = [*config.exams.values(), *values.systems]
        for name in sorted({*self.sources.corpora} - {entry.index for entry in entries}):
            if not (self.indexes and len(self.sources.corpora) == 1):
                log.warning("Warning: no system searches the corpus %s.", name)

    def inputs(self) -> Iterator[Path]:
        """Whatever it names that may be a file or a folder to read."""
        named: list[Any] = [path for corpus in self.indexes.values() for path in corpus.paths]
        for request in (split.request for split in self.exam_splits):
            named += [request.dataset, request.evidence, *request.train]
        named += [value for part in self.parts for value in vars(part.settings).values()]
        return (Path(n) for n in named if isinstance(n, str | Path) and os.path.exists(n))  # noqa: PTH110

    def _sweeps(self, number: int) -> Iterator[Sweep]:
        """A system that searches a corpus with a grid is a row for each way of cutting it."""
        section, here = self.config.values.systems[number], ("systems", number)
        with self.config.at(*here, "system"):
            SYSTEMS.find(self.sources.locate_setting(section.system))
        grid = [(choice, self._part(number, choice)) for choice in combinations(section.grid)]
        with self.config.at(*here, "settings"):
            parts = [each for _, part in grid for each in all_parts(part)]
            searches = any(part.needs.index for part in parts)
        self.parts += parts
        seeded = section.controls or any(part.needs.seed for part in parts)
        for key, is_used in {"index": searches, "seeds": seeded}.items():
            if key in vars(section) and not is_used:
                raise self.config.mistake(f"{section.system} has no use for `{key}`.", *here, key)

        seeds = list(dict.fromkeys(section.seeds or self.config.values.seeds))
        by_cutting = defaultdict(list)
        for split in self.sources.splits(section.exams):
            index = section.index or split.request.index
            for cutting in self.sources.cuttings(index) if searches and index else [()]:
                by_cutting[cutting].append(split)
        for cutting, splits in by_cutting.items():
            for tuning, rest in self._stages(number, splits):
                points = []
                for choice, part in grid:
                    own = {s: self._request(number, part, s, cutting) for s in (*tuning, *rest)}
                    requests = {s: _by_seed(own[s], seeds) for s in own}
                    points.append(Point(_without_secrets(choice, part), requests))
                fixed = _without_secrets(section.settings, grid[0][1])
                sweep = Sweep(section, seeds, points, tuning, rest, cutting, fixed)
                with self.config.at(*here, "controls"):
                    for point in points:
                        sweep.controls(point)
                yield sweep

    def _stages(self, number: int, splits: _Splits) -> Iterator[tuple[_Splits, _Splits]]:
        """Where a point is chosen, and where it then runs: for each exam, or once for all."""
        section, here = self.config.values.systems[number], ("systems", number)
        if section.tune_on and not self.sources.splits(section.tune_on):
            raise self.config.mistake("`tune_on` needs an exam that is there.", *here, "tune_on")
        if not any(values[1:] for values in section.grid.values()):
            yield [], splits
            return
        for group in [splits] if section.tune_on else grouped(splits, lambda split: split.exam):
            judges = self.sources.splits(section.tune_on) if section.tune_on else group
            tuning = [split for split in judges if split.request.split == "dev"]
            if lacking := {s.exam for s in judges} - {s.exam for s in tuning}:
                cause = (
                    f"A grid is chosen on dev, which is not among the splits of {min(lacking)}. "
                    "Add it to `splits`, or name an exam that has one in `tune_on`."
                )
                raise self.config.mistake(cause, *here, "grid")
            yield tuning, [split for split in group if split not in tuning]

    def _part(self, number: int, choice: Mapping[str, Any]) -> Part:
        """A mistake is the grid's, unless the fixed settings make the same one by themselves."""
        section = self.config.values.systems[number]
        where = Where(self._runs, self.sources.locate_setting)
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

    def _request(self, number: int, part: Part, split: ExamSplit, cutting: Cutting) -> Request:
        section, index = self.config.values.systems[number], None
        if any(each.needs.index for each in all_parts(part)):
            index = section.index or split.request.index
            named = index or part.needs.index_name or corpus_of(split.request.dataset)
            if self.sources.corpora and not named:
                cause = f"Give {split.exam} or this system an `index`: there are several corpora."
                raise self.config.mistake(cause, "systems", number)
        judge = None if part.name == RETRIEVE else self.config.values.judge
        own = replace(split.request, system=part, index=index, rotate=section.rotate, judge=judge)
        return self._indexed(own, cutting)

    def _indexed(self, request: Request, cutting: Cutting = ()) -> Request:
        """The request with its index's final name. That index becomes part of the plan."""
        if corpus := request.index and self.sources.corpus(request.index, cutting):
            self.indexes[corpus.index_name] = corpus
            return replace(request, index=corpus.index_name)
        return replace(request, index=self.sources.locate_setting(request.index))


def _lateness(split: ExamSplit) -> tuple[bool, bool]:
    return split.request.split == "test", split.request.split == "dev"


def _without_secrets(given: Mapping[str, Any], part: Part) -> dict[str, Any]:
    """A part has put a variable's name in place of each secret that a config spells out."""
    hiding = {key: value for key, value in part.values().items() if "${" in setting_text(value)}
    return {key: hiding.get(key, value) for key, value in given.items()}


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
