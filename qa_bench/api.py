"""The Python API: what the commands do, as functions. `qa_bench` exports each of these."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.evaluation import comparison
from qa_bench.evaluation.leaderboard import Leaderboard, LeaderboardOptions, build_leaderboard
from qa_bench.evaluation.retrieval import read_figures
from qa_bench.evaluation.selection import no_runs
from qa_bench.evaluation.summary import summarise
from qa_bench.exam import Exam
from qa_bench.exams import datasets
from qa_bench.exams.datasets import STARTER
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.imports import saving as imports
from qa_bench.report.tables.layout import Layout
from qa_bench.report.tables.leaderboard import render_leaderboard
from qa_bench.report.tables.leaderboard_records import flat_table
from qa_bench.retrieval.lucene.index import Index
from qa_bench.run import Run
from qa_bench.runs import indexes
from qa_bench.runs.conformance import check_conformance
from qa_bench.runs.execution import run_request, run_with_controls
from qa_bench.runs.folder import read_run
from qa_bench.runs.request import Request, retrieval_settings
from qa_bench.runs.store import RunReader, find_run, find_runs
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import RETRIEVE
from qa_bench.systems.runner import Runner

if TYPE_CHECKING:
    from pandas import DataFrame

_Path = str | Path
_Exam = str | Path | Exam
_Runs = Run | str | Path | Sequence[Run | str | Path]
_System = str | Mapping[str, Any] | type[Runner] | Runner


def load_exam(
    dataset: _Path = STARTER, split: str | None = None, *, reading: ReadOptions = NO_OPTIONS
) -> Exam:
    """An exam from a file, a folder of splits or a known name."""
    return datasets.load_exam(dataset, split, reading)


def build_index(
    paths: _Path | Sequence[_Path] = (),
    *,
    name: str | None = None,
    language: str | None = None,
    settings: Mapping[str, Any] | None = None,
    reading: ReadOptions = NO_OPTIONS,
    force: bool = False,
    workspace: _Path = ".",
) -> Index:
    """Index a corpus, as `qa-bench index` does."""
    request = indexes.IndexRequest(
        paths=[Path(path) for path in _listed(paths)],
        name=name,
        language=language,
        settings=settings or {},
        reading=reading,
        force=force,
    )
    return indexes.build_index(Workspace(Path(workspace)), request)


def run_system(
    system: _System,
    dataset: _Exam = STARTER,
    split: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    train: _Exam | Sequence[_Exam] = (),
    index: _Path | Index | None = None,
    language: str | None = None,
    seed: int = 0,
    limit: int | None = None,
    reading: ReadOptions = NO_OPTIONS,
    name: str | None = None,
    force: bool = False,
    reuse: bool = False,
    label: str | None = None,
    evidence: _Path | None = None,
    rotate: bool = False,
    controls: bool = False,
    workspace: _Path = ".",
) -> Run:
    """Run a system, by name or as your own Runner class or object, as `qa-bench run` does."""
    location = index.path if isinstance(index, Index) else index
    request = Request(
        system=system,
        settings=settings or {},
        dataset=dataset,
        split=split,
        train=_listed(train),
        index=None if location is None else str(location),
        language=language,
        seed=seed,
        limit=limit,
        reading=reading,
        name=name,
        force=force,
        reuse=reuse,
        evidence=evidence,
        rotate=rotate,
        label=label,
    )
    home = Workspace(Path(workspace))
    return run_with_controls(home, request)[0] if controls else run_request(home, request)


def retrieve(
    retriever: Any,
    dataset: _Exam = STARTER,
    split: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    hits: int = 100,
    **options: Any,
) -> Run:
    """Store a retriever's rankings, as `qa-bench retrieve` does. `options` are `run_system`'s."""
    own = retrieval_settings(retriever, hits, settings or {})
    return run_system(RETRIEVE, dataset, split, settings=own, **options)


def import_run(
    file: _Path,
    dataset: _Exam | None = None,
    split: str | None = None,
    *,
    reading: ReadOptions = NO_OPTIONS,
    name: str | None = None,
    force: bool = False,
    workspace: _Path = ".",
    take: str | None = None,
    label: str | None = None,
) -> Run:
    """Save another system's answers as a run, as `qa-bench import` does.

    Of a log with several epochs, all are saved and the first is returned.
    """
    exam = dataset if isinstance(dataset, Exam) else None
    named = None if dataset is None or isinstance(dataset, Exam) else str(dataset)
    return imports.import_run(
        Workspace(Path(workspace)),
        file,
        exam,
        name,
        force,
        options=reading,
        dataset=named,
        split=split,
        take=take,
        label=label,
    )


def load_run(run: _Path, *, workspace: _Path = ".") -> Run:
    """A stored run, by its name, its folder or its system's name."""
    return find_run(Workspace(Path(workspace)), str(run))


def evaluate(run: Run | _Path, *, workspace: _Path = ".") -> dict[str, Any]:
    """The figures that `qa-bench evaluate --json` prints."""
    return summarise(run if isinstance(run, Run) else load_run(run, workspace=workspace))


def leaderboard(
    runs: _Runs = (),
    *,
    baseline: Run | str | None = None,
    by: str | Sequence[str] = (),
    common: bool = False,
    workspace: _Path = ".",
) -> "DataFrame":
    """A row per system and exam, best first. With no runs named, all those in the workspace."""
    return _frame(flat_table(_leaderboard(runs, baseline, by, common, workspace)).records())


def leaderboard_text(
    runs: _Runs = (),
    *,
    format: str = "table",
    baseline: Run | str | None = None,
    by: str | Sequence[str] = (),
    common: bool = False,
    workspace: _Path = ".",
    order: str = "score",
    show: str | Sequence[str] = (),
    caption: str | None = None,
    latex_label: str | None = None,
) -> str:
    """What `qa-bench leaderboard` prints, as table, markdown, latex, csv or json."""
    layout = Layout(order, _listed(show), caption, latex_label)
    return render_leaderboard(_leaderboard(runs, baseline, by, common, workspace), format, layout)


def compare(a: _Runs, b: _Runs, *, common: bool = False, workspace: _Path = ".") -> "DataFrame":
    """A row per question, whose `winner` is "a", "b" or "neither"."""
    pair = comparison.compare(_runs(a, workspace), _runs(b, workspace), common=common)
    return _frame(comparison.question_records(pair))


def check_system(system: _System, *, settings: Mapping[str, Any] | None = None) -> None:
    """The conformance test: raises `QABenchError` unless the system keeps the Runner contract."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        check_conformance(Workspace(Path(folder)), Request(system=system, settings=settings or {}))


def _leaderboard(
    runs: _Runs, baseline: Run | str | None, by: str | Sequence[str], common: bool, workspace: _Path
) -> Leaderboard:
    chosen = _runs(runs, workspace, read_figures)
    if isinstance(baseline, Run):
        chosen += [] if any(run.name == baseline.name for run in chosen) else [baseline]
        baseline = baseline.name
    return build_leaderboard(chosen, LeaderboardOptions(baseline, _listed(by), common))


def _runs(runs: _Runs, workspace: _Path, read: RunReader = read_run) -> list[Run]:
    given, home = _listed(runs), Workspace(Path(workspace))
    found = [] if given else find_runs(home, read=read)
    for run in given:
        found += [run] if isinstance(run, Run) else find_runs(home, [str(run)], read)
    found = list({run.path or id(run): run for run in found}.values())
    if not found:
        raise QABenchError(no_runs(home))
    return found


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Path | Exam | Run) else list(value)


def _frame(records: Sequence[Mapping[str, Any]]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(records))
