"""Carrying out a plan: indexes, then every grid point on dev, then the chosen ones on test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from qa_bench.evaluation.entries import is_ceiling
from qa_bench.evaluation.metrics import METRIC_NAMES, Metric, is_scored, lead_metric, measure
from qa_bench.evaluation.retrieval import without_evidence
from qa_bench.experiment.executors.contract import Executor, Outcome, failure
from qa_bench.experiment.plan import Plan, Point, Sweep, describe
from qa_bench.experiment.sources import ExamSplit
from qa_bench.progress import log
from qa_bench.report.tables.figures import score_text
from qa_bench.run import Run
from qa_bench.runs.indexes import NameTakenError, build_index
from qa_bench.runs.request import Request, all_parts, is_possible
from qa_bench.runs.store import record_tuning
from qa_bench.runs.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Result:
    """How one sweep came out."""

    sweep: Sweep
    runs: Mapping[tuple[Point, ExamSplit], Sequence[Run]]
    """One for each seed. Absent unless every seed succeeded."""
    chosen: Point | None

    def chosen_runs(self, exam_split: ExamSplit) -> Sequence[Run]:
        return self.runs.get((self.chosen, exam_split), ()) if self.chosen else ()


@dataclass(frozen=True)
class Results:
    plan: Plan
    sweeps: tuple[Result, ...]
    indexes: Mapping[str, str]
    """The name in the workspace of each of the plan's indexes that is ready."""
    failures: tuple[tuple[str, str], ...]
    """What failed, and why."""
    scored: int
    reused: int

    @property
    def runs(self) -> list[Run]:
        """The runs of the chosen points, each once, in the config's order and under its labels.

        They lack their evidence. A run that several systems share gets all of their labels.
        """
        runs: dict[str, Run] = {}
        labels: dict[str, dict[str, None]] = defaultdict(dict)
        for result in self.sweeps:
            for exam_split in result.sweep.exam_splits:
                for run in result.chosen_runs(exam_split):
                    if run.tuned or run.name not in runs:
                        runs[run.name] = run
                    if label := result.sweep.section.label:
                        labels[run.name][label] = None
        for name, run in runs.items():
            # A reused run's training exam may have been given by --train. Here it is the config's.
            said = {"label": " / ".join(labels[name]) or run.manifest.label, "own_train": True}
            runs[name] = replace(run, manifest=run.manifest.model_copy(update=said))
        return list(runs.values())


def run_plan(
    workspace: Workspace, plan: Plan, execute: Executor, *, force: bool = False, reuse: bool = False
) -> Results:
    """A run that fails is recorded, and the rest go on."""
    done = _Outcomes(plan, execute, force=force, reuse=reuse)
    done.build_indexes(workspace)
    own = [sweep for sweep in plan.sweeps if not sweep.follows]
    done.run(
        request
        for sweep in own
        for point in sweep.points
        for request in sweep.requests(point, sweep.tuning or sweep.rest)
    )
    chosen = {sweep: done.choose(workspace, sweep) for sweep in own}
    done.run(
        request
        for sweep, point in chosen.items()
        if point and sweep.tuning
        for request in sweep.requests(point, sweep.rest)
    )
    controls = []
    for sweep in plan.sweeps:
        if sweep.control and sweep.follows and (lead := chosen[sweep.follows]):
            point = chosen[sweep] = sweep.points[sweep.follows.points.index(lead)]
            led = done.runs_of(sweep.follows)
            splits = (s for s in sweep.rest if (lead, s) in led)
            possible = [s for s in splits if is_possible(sweep.control, led[lead, s][0])]
            controls += sweep.requests(point, possible)
    done.run(controls)
    results = (Result(sweep, done.runs_of(sweep), chosen.get(sweep)) for sweep in plan.sweeps)
    runs = [outcome for outcome in done.outcomes.values() if isinstance(outcome, Run)]
    reused = sum(run.cached for run in runs)
    failures = tuple(done.failures)
    return Results(plan, tuple(results), done.indexes, failures, len(runs) - reused, reused)


def best_point(scores: Mapping[Point, float]) -> Point | None:
    """The first listed wins a tie. Rounding keeps the order of a sum from deciding one."""
    return max(scores, key=lambda point: round(scores[point], 12), default=None)


def mean_score(runs: Iterable[Run], metric: Metric) -> float:
    return fmean(float(measure(run).of(metric).mean()) for run in runs)


def _lacking(run: Run) -> str:
    return "no key" if run.manifest.stage == "answers" else "no gold passages"


class _Outcomes:
    """What has become of each request so far. One that two systems share runs once."""

    def __init__(self, plan: Plan, execute: Executor, *, force: bool, reuse: bool) -> None:
        self._plan, self._execute, self._force, self._reuse = plan, execute, force, reuse
        self._titles = {
            repr(request): f"{describe(request)} on {exam_split.title}"
            + f", seed {request.seed}" * (len(requests) > 1)
            for sweep in plan.sweeps
            for point in sweep.points
            for exam_split, requests in point.requests.items()
            for request in requests
        }
        points = (point for sweep in plan.sweeps for point in sweep.points)
        parts = (next(iter(point.requests.values()))[0].part for point in points)
        self._passages = max(each.needs.passages for part in parts for each in all_parts(part))
        self.outcomes: dict[str, Outcome] = {}
        self.indexes: dict[str, str] = {}
        self.failures: list[tuple[str, str]] = []

    def build_indexes(self, workspace: Workspace) -> None:
        for name, request in self._plan.indexes.items():
            try:
                try:
                    index = build_index(workspace, replace(request, force=self._force), quiet=True)
                except NameTakenError as taken:
                    log.info('The index "%s" holds other passages, and stays as it is.', name)
                    index = build_index(workspace, replace(request, name=taken.free_name))
                self.indexes[name] = index.name
            except Exception as error:
                self._fail(f'The index "{name}"', failure(error))

    def run(self, requests: Iterable[Request]) -> None:
        pending: dict[str, Request] = {}
        for key, request in {repr(request): request for request in requests}.items():
            if key in self.outcomes:
                continue
            if request.index in self._plan.indexes.keys() - self.indexes.keys():
                self._record(key, f'It needs the index "{request.index}".', "")
            else:
                index = self.indexes.get(request.index or "", request.index)
                flags: dict[str, Any] = {"force": self._force, "reuse": self._reuse}
                pending[key] = replace(request, index=index, passages=self._passages, **flags)
        keys = {id(request): key for key, request in pending.items()}
        for number, (request, outcome) in enumerate(self._execute(list(pending.values())), 1):
            self._record(keys[id(request)], outcome, f"[{number}/{len(pending)}] ")

    def runs_of(self, sweep: Sweep) -> dict[tuple[Point, ExamSplit], list[Run]]:
        found = {}
        for point in sweep.points:
            for exam_split in sweep.exam_splits:
                outcomes = [self.outcomes.get(repr(each)) for each in point.requests[exam_split]]
                runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
                if len(runs) == len(outcomes):
                    found[point, exam_split] = runs
        return found

    def choose(self, workspace: Workspace, sweep: Sweep) -> Point | None:
        """The best on dev by the mean over seeds, among the points whose runs all succeeded."""
        if not sweep.tuning:
            return sweep.points[0]
        runs = self.runs_of(sweep)
        whole = {
            point: [run for exam_split in sweep.tuning for run in runs[point, exam_split]]
            for point in sweep.points
            if all((point, exam_split) in runs for exam_split in sweep.tuning)
        }
        if unscored := [run for runs in whole.values() for run in runs if not is_scored(run)]:
            why = f"Its dev split has {_lacking(unscored[0])} to choose by."
            self._fail(f"The grid of {sweep.label}", why)
            return None
        everyone = [own[0].manifest for own in whole.values()]
        fair = [point for point in whole if not is_ceiling(whole[point][0].manifest, everyone)]
        metrics = {s: lead_metric(r for p in whole for r in runs[p, s]) for s in sweep.tuning}
        point = best_point(
            {p: fmean(mean_score(runs[p, s], metrics[s]) for s in metrics) for p in fair or whole}
        )
        for key in map(repr, sweep.requests(point, sweep.tuning) if point else ()):
            run = self.outcomes[key]
            assert isinstance(run, Run)
            record_tuning(workspace, run)
            self.outcomes[key] = replace(run, tuned=True)
        return point

    def _record(self, key: str, outcome: Outcome, count: str) -> None:
        if isinstance(outcome, str):
            self.outcomes[key] = outcome
            self._fail(self._titles[key], outcome)
            return
        # The evidence of a whole sweep would fill the memory, and it stays on disk.
        self.outcomes[key] = outcome = without_evidence(outcome)
        if not outcome.cached:
            metric, score = lead_metric([outcome]), _lacking(outcome)
            if is_scored(outcome):
                score = (
                    f"{METRIC_NAMES[metric]} {score_text(mean_score([outcome], metric), metric)}"
                )
            log.info("%s%s: %s", count, self._titles[key], score)

    def _fail(self, what: str, why: str) -> None:
        self.failures.append((what, why))
        log.error("%s failed: %s", what, why)
