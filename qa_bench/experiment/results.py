"""Carrying out a plan: indexes, then every grid point on dev, then the chosen ones on test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from qa_bench.evaluation.metrics import METRIC_NAMES, lead_metric, measure
from qa_bench.experiment.executors import Executor, Outcome, failure
from qa_bench.experiment.indexes import NameTakenError, build_index
from qa_bench.experiment.plan import Contest, Plan, Point, describe
from qa_bench.experiment.request import Request
from qa_bench.experiment.sources import Sitting
from qa_bench.progress import log
from qa_bench.report.figures import score_text
from qa_bench.run import Run
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.runs import mark_tuned


@dataclass(frozen=True, eq=False)
class Result:
    """How one contest came out."""

    contest: Contest
    runs: Mapping[tuple[Point, Sitting], Sequence[Run]]
    """One for each seed. Absent unless every seed succeeded."""
    chosen: Point | None

    def chosen_runs(self, sitting: Sitting) -> Sequence[Run]:
        return self.runs.get((self.chosen, sitting), ()) if self.chosen else ()


@dataclass(frozen=True)
class Results:
    plan: Plan
    contests: tuple[Result, ...]
    indexes: Mapping[str, str]
    """The name in the workspace of each of the plan's indexes that is ready."""
    failures: tuple[tuple[str, str], ...]
    """What failed, and why."""
    scored: int
    reused: int

    @property
    def runs(self) -> list[Run]:
        """The runs of the chosen points, each once, and without their evidence."""
        runs: dict[str, Run] = {}
        for result in self.contests:
            for sitting in result.contest.sittings:
                for run in result.chosen_runs(sitting):
                    if run.tuned or run.name not in runs:
                        runs[run.name] = run
        return list(runs.values())


def run_plan(
    workspace: Workspace, plan: Plan, execute: Executor, *, force: bool = False, reuse: bool = False
) -> Results:
    """A run that fails is recorded, and the rest go on."""
    ledger = _Ledger(plan, execute, force=force, reuse=reuse)
    ledger.build_indexes(workspace)
    ledger.run(
        request
        for contest in plan.contests
        for point in contest.points
        for request in contest.requests(point, contest.tuning or contest.rest)
    )
    chosen = {contest: ledger.choose(contest) for contest in plan.contests}
    ledger.run(
        request
        for contest, point in chosen.items()
        if point and contest.tuning
        for request in contest.requests(point, contest.rest)
    )
    results = (Result(contest, ledger.runs_of(contest), point) for contest, point in chosen.items())
    runs = [outcome for outcome in ledger.outcomes.values() if isinstance(outcome, Run)]
    reused = sum(run.cached for run in runs)
    failures = tuple(ledger.failures)
    return Results(plan, tuple(results), ledger.indexes, failures, len(runs) - reused, reused)


def best_point(scores: Mapping[Point, float]) -> Point | None:
    """The first listed wins a tie. Rounding keeps the order of a sum from deciding one."""
    return max(scores, key=lambda point: round(scores[point], 12), default=None)


def mean_score(runs: Iterable[Run]) -> float:
    """Accuracy, or MAP for an exam of ranking, averaged over the runs."""
    return fmean(float(measure(run).of(lead_metric(run.exam)).mean()) for run in runs)


class _Ledger:
    """What has become of each request so far. One that two systems share runs once."""

    def __init__(self, plan: Plan, execute: Executor, *, force: bool, reuse: bool) -> None:
        self._plan, self._execute, self._force, self._reuse = plan, execute, force, reuse
        self._titles = {
            repr(request): f"{describe(request)} on {sitting.title}"
            + f", seed {request.seed}" * (len(requests) > 1)
            for contest in plan.contests
            for point in contest.points
            for sitting, requests in point.requests.items()
            for request in requests
        }
        self.outcomes: dict[str, Outcome] = {}
        self.indexes: dict[str, str] = {}
        self.failures: list[tuple[str, str]] = []

    def build_indexes(self, workspace: Workspace) -> None:
        for name, request in self._plan.indexes.items():
            try:
                try:
                    index = build_index(workspace, replace(request, force=self._force))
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
                pending[key] = replace(request, index=index, force=self._force, reuse=self._reuse)
        keys = {id(request): key for key, request in pending.items()}
        for number, (request, outcome) in enumerate(self._execute(list(pending.values())), 1):
            self._record(keys[id(request)], outcome, f"[{number}/{len(pending)}] ")

    def runs_of(self, contest: Contest) -> dict[tuple[Point, Sitting], list[Run]]:
        found = {}
        for point in contest.points:
            for sitting in contest.sittings:
                outcomes = [self.outcomes.get(repr(each)) for each in point.requests[sitting]]
                runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
                if len(runs) == len(outcomes):
                    found[point, sitting] = runs
        return found

    def choose(self, contest: Contest) -> Point | None:
        """The best on dev by the mean over seeds, among the points whose runs all succeeded."""
        if not contest.tuning:
            return contest.points[0]
        runs = self.runs_of(contest)
        whole = {
            point: [run for sitting in contest.tuning for run in runs[point, sitting]]
            for point in contest.points
            if all((point, sitting) in runs for sitting in contest.tuning)
        }
        if any(not run.exam.key for runs in whole.values() for run in runs):
            self._fail(f"The grid of {contest.label}", "Its dev split has no key to choose by.")
            return None
        point = best_point({point: mean_score(runs) for point, runs in whole.items()})
        for key in map(repr, contest.requests(point, contest.tuning) if point else ()):
            run = self.outcomes[key]
            assert isinstance(run, Run) and run.path is not None
            mark_tuned(run.path)
            self.outcomes[key] = replace(run, tuned=True)
        return point

    def _record(self, key: str, outcome: Outcome, count: str) -> None:
        if isinstance(outcome, str):
            self.outcomes[key] = outcome
            self._fail(self._titles[key], outcome)
            return
        # The evidence of a whole sweep would fill the memory, and it stays on disk.
        self.outcomes[key] = replace(outcome, evidence={})
        if not outcome.cached:
            metric = lead_metric(outcome.exam)
            score = f"{METRIC_NAMES[metric]} {score_text(mean_score([outcome]), metric)}"
            log.info("%s%s: %s", count, self._titles[key], score if outcome.exam.key else "no key")

    def _fail(self, what: str, why: str) -> None:
        self.failures.append((what, why))
        log.error("%s failed: %s", what, why)
