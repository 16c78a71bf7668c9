"""Carrying out a plan: indexes, then every grid point on dev, then the chosen ones on test."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain

from qa_bench.errors import QABenchError, require_extra, unknown
from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.measures import named
from qa_bench.evaluation.rows import grouped
from qa_bench.experiment.plan import Plan, Point, Sweep
from qa_bench.experiment.sources import ExamSplit
from qa_bench.files.run_folder import open_run, relabel
from qa_bench.files.writing import explain
from qa_bench.models.kept_replies import finish_command
from qa_bench.progress import log
from qa_bench.report.table import score_text
from qa_bench.run import Run
from qa_bench.runs.batches import LocalScorer, Scorer
from qa_bench.runs.execution import run_request
from qa_bench.runs.indexes import build_index
from qa_bench.runs.request import Request, is_possible
from qa_bench.runs.resolution import ExamCache
from qa_bench.runs.store import record_tuning
from qa_bench.runs.workspace import Workspace

Executor = Callable[[Sequence[Request]], Iterator[tuple[Request, Run | str]]]
"""Yields each request as it ends, in any order, with its run or with why it failed."""


def open_executor(
    workspace: Workspace, name: str | None = None, scheduler: str | None = None
) -> AbstractContextManager[Executor]:
    """`local`, or `dask`, which a scheduler's address implies. Nothing starts before `with`."""
    attempt = partial(_attempt, workspace, ExamCache())
    name = (name or ("dask" if scheduler else "local")).lower()
    if name == "dask":
        require_extra("dask", "--executor dask", "dask", "distributed")
        from qa_bench.experiment.cluster import dask_executor

        return dask_executor(workspace, scheduler, attempt)
    if name != "local":
        raise unknown("executor", name, ["local", "dask"])
    if scheduler:
        raise QABenchError("--scheduler is for --executor dask.")
    score = LocalScorer().score
    return nullcontext(lambda requests: ((each, attempt(each, score)) for each in requests))


def _attempt(workspace: Workspace, exams: ExamCache, request: Request, scorer: Scorer) -> Run | str:
    try:
        run = run_request(workspace, request, scorer, exams)
        # The evidence of a whole sweep would fill the memory, and it stays on disk.
        return run if run.cached or not run.path else open_run(run.path)
    except Exception as error:
        return _cause(error)


def _cause(error: Exception) -> str:
    log.debug("Traceback of the failure:", exc_info=error)
    if isinstance(error, QABenchError) or (isinstance(error, OSError) and error.strerror):
        return explain(error)
    hint = "" if log.isEnabledFor(logging.DEBUG) else " (--verbose shows the traceback)"
    return f"{type(error).__name__}: {error}{hint}"


class Experiment:
    """A plan and what has become of it. Whatever fails is recorded, and the rest goes on."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self.workspace, self.plan = workspace, plan
        self.chosen: dict[Sweep, Point | None] = {}
        """In the config's order, with each sweep's controls after it."""
        self.indexes: dict[str, str] = {}
        """The name in the workspace of each of the plan's indexes that is ready."""
        self.failures: list[tuple[str, str]] = []
        self._runs: dict[str, Run | None] = {}  # by request, so that a shared one runs once
        self._passages = max(part.needs.passages for part in plan.parts)

    def run(self, execute: Executor) -> None:
        for name, request in self.plan.indexes.items():
            with self.attempting(f'The index "{name}"'):
                self.indexes[name] = build_index(self.workspace, request).name
        sweeps = self.plan.sweeps
        self._score(execute, ((s, p, s.tuning or s.rest) for s in sweeps for p in s.points))
        chosen = {s: self._choose(s) if s.tuning else s.points[0] for s in sweeps}
        self._score(execute, ((s, p, s.rest) for s, p in chosen.items() if p))
        controls = []
        for sweep, point in chosen.items():
            self.chosen[sweep] = point
            led = {s: runs[0] for s in sweep.exam_splits if (runs := self.runs(sweep, s))}
            for name, control in (sweep.controls(point) if point else {}).items():
                self.chosen[control] = control.points[0]
                splits = [split for split, run in led.items() if is_possible(name, run)]
                controls.append((control, control.points[0], splits))
        self._score(execute, controls)
        if not self.failures:
            finish_command(self.workspace.cache, self.plan.token)
        reused = [run.cached for run in self._runs.values() if run]
        log.info("Runs scored: %d. Reused: %d.", reused.count(False), reused.count(True))

    def runs(self, sweep: Sweep, split: ExamSplit, point: Point | None = None) -> list[Run]:
        """Those of a point, by default the chosen one. There are none unless every seed has one."""
        point = point or self.chosen[sweep]
        requests = point.requests[split] if point and split in sweep.exam_splits else ()
        runs = [run for request in requests if (run := self._runs.get(repr(request)))]
        return runs if len(runs) == len(requests) else []

    def board(self, rows: Mapping[str, Sequence[Run]], baseline: str | None = None) -> Board:
        """Under those of the config's measures that these runs have."""
        runs = list(chain(*rows.values()))
        return board_of(
            rows, baseline, [n for n in self.plan.config.values.measures if named([n], runs)]
        )

    def chosen_runs(self) -> list[tuple[Sweep, Run]]:
        return [
            (s, run) for s in self.chosen for split in s.exam_splits for run in self.runs(s, split)
        ]

    def labelled_runs(self) -> list[Run]:
        """Each chosen run once, under the labels of all the systems that share it."""
        runs, chosen = [], self.chosen_runs()
        # A system that shares a run with a labelled one would vanish, unless it is named too.
        taken = {run.name for sweep, run in chosen if sweep.run_label}
        named = {sweep for sweep, run in chosen if run.name in taken}
        for sharing in grouped(chosen, lambda pair: pair[1].name):
            run = max((run for _, run in sharing), key=lambda run: run.tuned)
            labels = dict.fromkeys(sweep.label for sweep, _ in sharing if sweep in named)
            label = " / ".join(labels) or None
            if run.path and label not in (None, run.manifest.label):
                relabel(run.path, label)
            # A reused run's training exam may have been given by --train. Here it is the config's.
            manifest = run.manifest.model_copy(update={"label": label, "own_train": True})
            runs.append(replace(run, manifest=manifest))
        return runs

    @contextmanager
    def attempting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(what, _cause(error))

    def _fail(self, what: str, why: str) -> None:
        self.failures.append((what, why))
        log.error("%s failed: %s", what, why)

    def _score(
        self, execute: Executor, steps: Iterable[tuple[Sweep, Point, Sequence[ExamSplit]]]
    ) -> None:
        pending: dict[int, tuple[Request, str, str]] = {}
        for sweep, point, splits in steps:
            for split, request in sweep.requests(point, splits):
                if (key := repr(request)) in self._runs:
                    continue
                self._runs[key] = None
                seed = f", seed {request.seed}" * (len(point.requests[split]) > 1)
                title = f"{request.part} on {split.title}{seed}"
                if request.index in self.plan.indexes.keys() - self.indexes.keys():
                    self._fail(title, f'It needs the index "{request.index}".')
                    continue
                index = self.indexes.get(request.index or "", request.index)
                ready = replace(request, index=index, passages=self._passages)
                pending[id(ready)] = ready, key, title
        for number, (request, run) in enumerate(execute([r for r, _, _ in pending.values()]), 1):
            _, key, title = pending[id(request)]
            if isinstance(run, str):
                self._fail(title, run)
                continue
            self._runs[key] = run
            if not run.cached:
                log.info("[%d/%d] %s: %s", number, len(pending), title, _result_text(run))

    def _choose(self, sweep: Sweep) -> Point | None:
        """The best on dev by the mean over seeds, among the points whose runs all succeeded."""
        whole = [p for p in sweep.points if all(self.runs(sweep, s, p) for s in sweep.tuning)]
        if not whole:
            return None
        boards = [
            self.board({str(n): self.runs(sweep, split, point) for n, point in enumerate(whole)})
            for split in sweep.tuning
        ]
        if unscored := [board for board in boards if not board.scored]:
            why = f"Its dev split has {lacking(unscored[0])} to choose by."
            self._fail(f"The grid of {sweep.label}", why)
            return None

        def merit(number: int) -> tuple[bool, float]:
            """The first listed wins a tie. Rounding keeps the order of a sum from deciding one."""
            total = sum(board.given[number].mean(board.lead) or 0 for board in boards)
            return boards[0].given[number] not in boards[0].ceilings, round(total, 12)

        best = whole[max(range(len(whole)), key=merit)]
        for _, request in sweep.requests(best, sweep.tuning):
            if run := self._runs[repr(request)]:
                record_tuning(self.workspace, run)
                self._runs[repr(request)] = replace(run, tuned=True)
        return best


def lacking(board: Board) -> str:
    """Why it has no scores."""
    return "no gold passages" if board.lead.of == "passages" else "no key"


def _result_text(run: Run) -> str:
    if not (board := board_of([run])).scored:
        return lacking(board)
    return f"{board.lead.title} {score_text(board.rows[0].mean(board.lead) or 0, board.lead)}"
