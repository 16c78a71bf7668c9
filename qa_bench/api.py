"""The Python API: one function for each command, under its name. `qa_bench` exports them.

Each imports what only it needs, since a command's time includes its imports.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.runs.store import find_run, find_runs
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from pandas import DataFrame

    from qa_bench.audit.findings import Audit
    from qa_bench.evaluation.comparison import Comparison
    from qa_bench.evaluation.leaderboard import Leaderboard
    from qa_bench.experiment.outputs import Outputs
    from qa_bench.experiment.preview import DryRun
    from qa_bench.report.table import Table
    from qa_bench.retrieval.lucene.index import Index
    from qa_bench.runs.clean import Leftover
    from qa_bench.runs.doctor import Finding
    from qa_bench.runs.request import Request

_Path = str | Path
_Names = str | Sequence[str] | None
_Exam = _Path | Exam
_Exams = _Exam | Sequence[_Exam] | None
_Runs = Run | _Path | Sequence[Run | _Path] | None
_Settings = Mapping[str, Any] | None


def experiment(
    config: _Path = "demo",
    *,
    data: _Path | None = None,
    dry_run: bool = False,
    force: bool = False,
    reuse: bool = False,
    executor: str | None = None,
    scheduler: str | None = None,
    workspace: _Path = ".",
) -> "Outputs":
    """Run a config's systems on its exams, and write the tables and the report."""
    from qa_bench.experiment import run_experiment

    return run_experiment(
        str(config),
        Path(workspace),
        data=_path(data),
        dry_run=dry_run,
        force=force,
        reuse=reuse,
        executor=executor,
        scheduler=scheduler,
    )


def index(
    paths: _Path | Sequence[_Path] | None = (),
    *,
    name: str | None = None,
    language: str | None = None,
    settings: _Settings = None,
    reading: ReadOptions = NO_OPTIONS,
    force: bool = False,
    workspace: _Path = ".",
) -> "Index":
    """Index a corpus with Lucene. With no paths, it is the starter corpus."""
    from qa_bench.runs import indexes

    request = indexes.IndexRequest(
        paths=[Path(path) for path in _listed(paths)],
        name=name,
        language=language,
        settings=settings or {},
        reading=reading,
        force=force,
    )
    return indexes.build_index(_home(workspace), request)


def run(
    system: Any,
    dataset: _Exam | None = None,
    split: str | None = None,
    *,
    settings: _Settings = None,
    train: _Exams = (),
    index: "_Path | Index | None" = None,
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
    """Run a system, by name or as your own Runner class or object, and save the run."""
    from qa_bench.runs.execution import run_request, run_with_controls

    request = _request(
        system,
        dataset,
        split=split,
        settings=settings,
        train=train,
        index=index,
        language=language,
        seed=seed,
        limit=limit,
        reading=reading,
        name=name,
        force=force,
        reuse=reuse,
        label=label,
        evidence=evidence,
        rotate=rotate,
    )
    if controls:
        return _first(run_with_controls(_home(workspace), request))
    made = run_request(_home(workspace), request)
    if index and not made.manifest.index:
        hint = " Add --set retriever=lucene." if made.manifest.system == "reader" else ""
        log.info("This run searched no index, so --index was not used.%s", hint)
    return made


build_index, run_system = index, run


def dry_run(
    system: Any,
    dataset: _Exam | None = None,
    split: str | None = None,
    *,
    controls: bool = False,
    workspace: _Path = ".",
    **options: Any,
) -> "DryRun":
    """A reader's first prompt and what it would use, with nothing sent. `options` are `run`'s."""
    from qa_bench.experiment.preview import try_dry

    request = _request(system, dataset, split=split, **options)
    return try_dry(_home(workspace), request, controls=controls)


def retrieve(
    retriever: Any,
    dataset: _Exam | None = None,
    split: str | None = None,
    *,
    settings: _Settings = None,
    hits: int = 100,
    **options: Any,
) -> Run:
    """Rank passages for each question, and save the rankings as a run. `options` are `run`'s."""
    from qa_bench.runs.request import retrieval_settings
    from qa_bench.systems.registry import RETRIEVE

    own = retrieval_settings(retriever, hits, settings or {})
    return run(RETRIEVE, dataset, split, settings=own, **options)


def ask(
    stem: str,
    options: Sequence[str],
    systems: _Names = (),
    *,
    workspace: _Path = ".",
    **shared: Any,
) -> list[Run]:
    """An unsaved run of one question for each system, by default for lucene.

    `shared` takes `settings`, `train`, `index`, `language` and `seed`, as `run` does.
    """
    from qa_bench.exams.datasets import STARTER
    from qa_bench.runs.ask import ask, typed_question

    question, request = typed_question(stem, options), _request("lucene", STARTER, **shared)
    return ask(_home(workspace), question, _listed(systems) or ["lucene"], request)


def import_run(
    file: _Path,
    dataset: _Exam | None = None,
    split: str | None = None,
    *,
    workspace: _Path = ".",
    **options: Any,
) -> Run:
    """Save another tool's answers as a run. Further systems or epochs are its `companions`.

    `options` are `take`, and `evidence`, `reading`, `name`, `label` and `force` as for `run`.
    """
    from qa_bench.imports import import_runs

    return _first(import_runs(_home(workspace), Path(file), dataset, split=split, **options))


def check_system(system: Any, *, settings: _Settings = None) -> None:
    """The conformance test: raises `QABenchError` unless the system keeps the Runner contract."""
    from qa_bench.runs.conformance import check_conformance
    from qa_bench.runs.request import Request

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        check_conformance(_home(folder), Request(system=system, settings=settings or {}))


def load_run(run: _Path, *, workspace: _Path = ".") -> Run:
    """A stored run, by its name, its folder or its system's name."""
    return find_run(_home(workspace), str(run))


def evaluate(run: Run | _Path, **options: Any) -> dict[str, Any]:
    """A run's figures. With a `key`, those of a new run that has its answers and that key.

    The key's file takes `reading`, and the new run `name` and `force`. There is `workspace` too.
    """
    from qa_bench.evaluation.summary import summarise

    return summarise(judged_run(run, **options))


def judged_run(
    run: Run | _Path, *, key: _Path | None = None, workspace: _Path = ".", **options: Any
) -> Run:
    """The run whose figures `evaluate` gives."""
    if key is None and options:
        raise QABenchError("--name, --force and the reading flags are for use with --key FILE.")
    found = run if isinstance(run, Run) else load_run(run, workspace=workspace)
    if key is None:
        return found
    from qa_bench.imports import attach_key

    return attach_key(_home(workspace), found, Path(key), **options)


def leaderboard(runs: _Runs = (), **choice: Any) -> "DataFrame":
    """A row per system and exam, best first. With no runs named, all those in the workspace.

    `choice` takes `baseline`, `by`, `common` and `workspace`, and keeps only the runs of certain
    `systems`, `datasets` or `splits`.
    """
    from qa_bench.report.tables.leaderboard_records import flat_table

    return _frame(flat_table(_leaderboard(runs, **choice)).records())


def leaderboard_text(
    runs: _Runs = (),
    *,
    format: str = "table",
    order: str = "score",
    show: _Names = (),
    caption: str | None = None,
    latex_label: str | None = None,
    **choice: Any,
) -> str:
    """The `leaderboard` as table, markdown, latex, csv or json."""
    from qa_bench.report.render import format_name
    from qa_bench.report.tables.layout import Layout
    from qa_bench.report.tables.leaderboard import render_leaderboard

    format, layout = format_name(format), Layout(order, _listed(show), caption, latex_label)
    return render_leaderboard(_leaderboard(runs, **choice), format, layout)


def compare(a: _Runs, b: _Runs, **choice: Any) -> "DataFrame":
    """A row per question, whose `winner` is "a", "b" or "neither".

    `choice` takes `common`, `datasets`, `splits`, `workspace`, and a file as `output`.
    """
    from qa_bench.evaluation.comparison import question_records

    return _frame(question_records(_comparison(a, b, **choice)))


def compare_text(a: _Runs, b: _Runs, *, format: str = "table", **choice: Any) -> str:
    """What differs between two runs, the paired test, and the questions that flipped."""
    from qa_bench.report.render import format_name
    from qa_bench.report.tables.comparison import render_comparison

    format = format_name(format)
    return render_comparison(_comparison(a, b, **choice), format)


def report(
    runs: _Runs = (),
    *,
    output: _Path | None = None,
    plots: _Path | None = None,
    title: str = "qa-bench report",
    workspace: _Path = ".",
    **choice: Any,
) -> list[Path]:
    """Write the page of a `leaderboard`, and its plots. Gives the files, the page first."""
    from qa_bench.page import write_report

    ranked = _leaderboard(runs, workspace=workspace, **choice)
    return write_report(_home(workspace), ranked, _path(output), title, plots=_path(plots))


def load_exam(
    dataset: _Path = "starter", split: str | None = None, *, reading: ReadOptions = NO_OPTIONS
) -> Exam:
    """An exam from a file, a folder of splits or a known name."""
    from qa_bench.exams.datasets import load_exam

    return load_exam(dataset, split, reading)


def convert(dataset: _Path, split: str | None = None, *, reading: ReadOptions = NO_OPTIONS) -> str:
    """An exam as it was understood, in the canonical JSON Lines form."""
    from qa_bench.exams.json_records import canonical_lines

    return "".join(canonical_lines(load_exam(dataset, split, reading=reading)))


def audit(
    dataset: _Path | None = None,
    split: str | None = None,
    *,
    train: _Path | Sequence[_Path] | None = (),
    index: "_Path | Index | None" = None,
    language: str | None = None,
    reading: ReadOptions = NO_OPTIONS,
    output: _Path | None = None,
    workspace: _Path = ".",
) -> "Audit":
    """Find what in an exam would make a score mislead. `output` gets the flagged questions."""
    from qa_bench.audit.examine import audit_exam

    return audit_exam(
        _home(workspace),
        _or_starter(dataset),
        split,
        _index_name(index),
        train=_listed(train),
        language=language,
        reading=reading,
        output=_path(output),
    )


def runs(*, workspace: _Path = ".") -> "Table":
    """The saved runs: date, system, exam, index and changed settings."""
    from qa_bench.evaluation.selection import no_runs
    from qa_bench.report.tables.run_list import run_list

    table = run_list(_home(workspace))
    if not table.rows:
        log.info("%s", no_runs(_home(workspace)))
    return table


def systems(names: _Names = (), *, retrievers: bool = False) -> "list[Table]":
    """The systems and the retrievers, or the settings of those named."""
    from qa_bench.listing import part_tables

    return part_tables(_listed(names), retrievers=retrievers)


def datasets() -> list[dict[str, Any]]:
    """The exams that are known by name, with their splits, licences and citations."""
    from qa_bench.exams.catalogue import catalogue_records

    return catalogue_records()


def doctor(*, workspace: _Path = ".") -> "list[Finding]":
    """The state of Java, Lucene, the libraries and the workspace, with the fix for each fault."""
    from qa_bench.runs.doctor import examine

    return list(examine(_home(workspace)))


def clean(*, remove: bool = False, workspace: _Path = ".") -> "list[Leftover]":
    """List, and on request remove, leftovers of crashes and caches that no run uses."""
    from qa_bench.runs.clean import clean

    return clean(_home(workspace), remove=remove)


def _request(
    system: Any,
    dataset: _Exam | None,
    *,
    settings: _Settings = None,
    train: _Exams = (),
    index: "_Path | Index | None" = None,
    **fields: Any,
) -> "Request":
    from qa_bench.runs.request import Request

    return Request(
        system=system,
        dataset=_or_starter(dataset),
        settings=settings or {},
        train=_listed(train),
        index=_index_name(index),
        **fields,
    )


def _leaderboard(
    runs: _Runs,
    *,
    baseline: Run | str | None = None,
    by: _Names = (),
    common: bool = False,
    systems: _Names = (),
    datasets: _Names = (),
    splits: _Names = (),
    workspace: _Path = ".",
) -> "Leaderboard":
    from qa_bench.evaluation.leaderboard import (
        LeaderboardOptions,
        build_leaderboard,
        load_leaderboard,
    )
    from qa_bench.evaluation.selection import Filters

    home, given = _home(workspace), _listed(runs)
    filters = Filters(*(tuple(_listed(names)) for names in (systems, datasets, splits)))
    name = baseline.name if isinstance(baseline, Run) else baseline
    options = LeaderboardOptions(name, _listed(by), common)
    if not any(isinstance(run, Run) for run in [*given, baseline]):
        return load_leaderboard(home, [str(run) for run in given], filters, options)
    if filters != Filters():
        raise QABenchError("Filters pick among stored runs. Give names, not Run objects.")
    chosen = _opened(home, given)
    if isinstance(baseline, Run) and all(run.name != name for run in chosen):
        chosen.append(baseline)
    return build_leaderboard(chosen, options)


def _comparison(
    a: _Runs,
    b: _Runs,
    *,
    output: _Path | None = None,
    common: bool = False,
    datasets: _Names = (),
    splits: _Names = (),
    workspace: _Path = ".",
) -> "Comparison":
    from qa_bench.evaluation.comparison import compare, load_sides, question_records
    from qa_bench.evaluation.selection import Filters
    from qa_bench.report.export import export_records

    home = _home(workspace)
    filters = Filters(datasets=tuple(_listed(datasets)), splits=tuple(_listed(splits)))
    if isinstance(a, _Path) and isinstance(b, _Path):
        first, second = load_sides(home, (str(a), str(b)), filters)
    elif filters != Filters():
        raise QABenchError("Filters pick among stored runs. Give names, not Run objects.")
    else:
        first, second = (_opened(home, _listed(side)) for side in (a, b))
    comparison = compare(first, second, common=common)
    if output is not None:
        export_records(question_records(comparison), Path(output))
        log.info("Wrote %s.", output)
    return comparison


def _opened(home: Workspace, given: Sequence[Run | _Path]) -> list[Run]:
    found = [] if given else find_runs(home)
    for run in given:
        found += [run] if isinstance(run, Run) else find_runs(home, [str(run)])
    return list({run.path or id(run): run for run in found}.values())


def _or_starter(dataset: Any) -> Any:
    if dataset is None:
        log.info("Using the starter exam, which is model-written. Name your own with --dataset.")
    return "starter" if dataset is None else dataset


def _index_name(index: "_Path | Index | None") -> str | None:
    return None if index is None else str(index if isinstance(index, _Path) else index.path)


def _first(saved: Sequence[Run]) -> Run:
    return replace(saved[0], companions=tuple(saved[1:]))


def _path(given: _Path | None) -> Path | None:
    return None if given is None else Path(given)


def _home(workspace: _Path) -> Workspace:
    return Workspace(Path(workspace))


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | Path | Exam | Run) else list(value)


def _frame(records: Sequence[Mapping[str, Any]]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(records))
