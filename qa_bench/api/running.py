"""The functions that build indexes and make runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.progress import log
from qa_bench.run import Run, listed, shown_passages
from qa_bench.runs.workspace import Workspace

if TYPE_CHECKING:
    from qa_bench.experiment.outputs import Outputs
    from qa_bench.experiment.preview import DryRun
    from qa_bench.retrieval.index import Index
    from qa_bench.runs.request import Request

Place = str | Path
Values = Mapping[str, Any] | None


def experiment(config: Place = "demo", *, workspace: Place = ".", **options: Any) -> "Outputs":
    """Run a config. `options`: `data`, `dry_run`, `force`, `reuse`, `executor` and `scheduler`."""
    from qa_bench.experiment import run_experiment

    return run_experiment(config, Path(workspace), **options)


def index(
    paths: Any = (), *, settings: Values = None, workspace: Place = ".", **options: Any
) -> "Index":
    """Index files, folders, a DataFrame or a list of dicts; by default, the starter corpus.

    `options` are `name`, `language`, `reading` and `force`.
    """
    from qa_bench.corpus.reading import Rows, corpus_sources
    from qa_bench.runs.indexes import IndexRequest, build_index

    sources = corpus_sources(() if paths is None else paths)
    unnamed = any(isinstance(source, Rows) for source in sources) and "name" not in options
    request = IndexRequest(paths=sources, settings=settings or {}, for_a_run=unnamed, **options)
    return build_index(Workspace(workspace), request)


def run(
    system: Any,
    dataset: Any = None,
    split: str | None = None,
    *,
    controls: bool = False,
    workspace: Place = ".",
    **options: Any,
) -> Run:
    """Run a system, by name or as your own function, class or object, and save the run.

    `options` are `settings`, `train`, `index`, `language`, `seed`, `limit`, `reading`, `evidence`,
    `judge`, `rotate`, `name`, `label`, `force` and `reuse`.
    """
    from qa_bench.runs.execution import run_command
    from qa_bench.runs.request import reads_passages

    request = _request(workspace, system, dataset, split=split, **options)
    searches = (
        request.part.needs.index or request.part.provenance.opaque or request.part.needs.members
    )
    if request.index and reads_passages(request.part) and "retriever" not in request.settings:
        if not request.part.needs.index:
            raise QABenchError("This run would not search --index. Add --set retriever=lucene.")
    elif request.index and not searches:
        log.info("%s searches no index, so --index is not used.", request.part.name)
    return _first(run_command(Workspace(workspace), request, with_controls=controls))


build_index, run_system = index, run


def dry_run(
    system: Any,
    dataset: Any = None,
    split: str | None = None,
    *,
    controls: bool = False,
    workspace: Place = ".",
    **options: Any,
) -> "DryRun":
    """A reader's first prompt and what it would use, with nothing sent. `options` are `run`'s."""
    from qa_bench.experiment.preview import try_dry

    request = _request(workspace, system, dataset, split=split, **options)
    return try_dry(Workspace(workspace), request, controls=controls)


def retrieve(
    retriever: Any = "lucene",
    dataset: Any = None,
    split: str | None = None,
    *,
    settings: Values = None,
    hits: int | None = None,
    measures: str | Sequence[str] = (),
    **options: Any,
) -> Run:
    """Rank passages for each question, and save the rankings as a run. `options` are `run`'s.

    `hits` is by default 100, or as deep as the `measures` look or a TREC file goes.
    """
    from qa_bench.evaluation.measures import check_measures, hits_for
    from qa_bench.runs.request import Request
    from qa_bench.systems.retrieve import whole_depth

    check_measures(listed(measures))
    least = hits_for(listed(measures))
    own = _retrieving(retriever, least if hits is None else hits, settings)
    if hits is None:
        runs = Workspace(options.get("workspace", ".")).runs
        part = Request(system="retrieve", settings=own, runs=runs).part
        own["hits"] = max(least, whole_depth(part.held["retriever"]))
    return run("retrieve", dataset, split, settings=own, **options)


def search(
    query: str, retriever: Any = "lucene", *, hits: int = 10, settings: Values = None, **shared: Any
) -> list[dict[str, Any]]:
    """An index's best passages for a query. `shared` is as for `ask`."""
    (found,) = ask(
        query, (), ["retrieve"], settings=_retrieving(retriever, hits, settings), **shared
    )
    (ranked,) = found.hits.values()
    held = {
        passage.id: passage for own in found.evidence.values() for passage in shown_passages(own)
    }
    if len(held) < len(ranked):
        from qa_bench.runs.indexes import resolve_index

        name = (
            _index_name(shared.get("workspace", "."), shared.get("index")) or found.manifest.index
        )
        held = resolve_index(Workspace(shared.get("workspace", ".")), name).find(dict(ranked))
    return [
        {"rank": n, "score": score, **held[id_]._asdict()}
        for n, (id_, score) in enumerate(ranked, 1)
    ]


def ask(
    stem: str,
    options: Sequence[str] = (),
    systems: Any = (),
    *,
    workspace: Place = ".",
    **shared: Any,
) -> list[Run]:
    """An unsaved run of one question for each system, by default for lucene.

    `shared` takes `settings`, `train`, `index`, `language` and `seed`, as `run` does.
    """
    from qa_bench.runs.ask import ask, typed_question

    question, usual = typed_question(stem, options), "lucene" if options else "retrieve"
    request = _request(workspace, usual, "starter", **shared)
    return ask(Workspace(workspace), question, listed(systems) or [usual], request)


def import_run(
    file: Place,
    dataset: Any = None,
    split: str | None = None,
    *,
    workspace: Place = ".",
    **options: Any,
) -> Run:
    """Save another tool's answers as a run. Further systems or epochs are its `companions`.

    `options` are `take`, and `evidence`, `index`, `judge`, `reading`, `name`, `label` and `force`.
    """
    from qa_bench.imports import import_runs

    if not isinstance(file, Place):
        raise QABenchError("Answers are imported from a file. Save them, as with to_csv().")
    exam = None if dataset is None else _exam(dataset, options.get("reading", NO_OPTIONS))
    return _first(import_runs(Workspace(workspace), Path(file), exam, split=split, **options))


def generate(
    count: int, output: Place | None = None, *, workspace: Place = ".", **options: Any
) -> Any:
    """An `Exam` that a language model writes from an index or, with `dry_run`, its likely cost.

    `options` are `index`, `kind`, `seed`, `settings`, `dry_run` and `force`.
    """
    from qa_bench.generation import generate_exam

    options["index"] = _index_name(workspace, options.get("index"))
    return generate_exam(Workspace(workspace), count, Path(output) if output else None, **options)


def check_system(system: Any, *, settings: Values = None) -> None:
    """The conformance test: raises `QABenchError` unless the system keeps the Runner contract."""
    from qa_bench.runs.conformance import check_conformance

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        check_conformance(Workspace(folder), _request(folder, system, "starter", settings=settings))


def _request(workspace: Place, system: Any, dataset: Any, **fields: Any) -> "Request":
    from qa_bench.exams.datasets import load_exam
    from qa_bench.runs.request import Request

    if dataset is None:
        log.info("Using the starter exam, which is model-written. Name your own with --dataset.")
    reading, train = fields.get("reading", NO_OPTIONS), listed(fields.get("train"))
    fields["train"] = [
        _exam(own, reading)
        for own in ([train] if any(isinstance(x, dict) for x in train) else train)
    ]
    fields |= {
        "settings": fields.get("settings") or {},
        "index": _index_name(workspace, fields.get("index")),
    }
    exam = "starter" if dataset is None else _exam(dataset, reading)
    if isinstance(exam, Exam):
        exam = load_exam(exam, fields.get("split"))
    return Request(system=system, dataset=exam, runs=Workspace(workspace).runs, **fields)


def _exam(given: Any, reading: ReadOptions) -> Place | Exam:
    from qa_bench.exams.datasets import exam_of_rows

    return given if isinstance(given, Place | Exam) else exam_of_rows(given, reading)


def _index_name(workspace: Place, given: Any) -> str | None:
    """Passages that are in memory are indexed first."""
    if given is None or isinstance(given, Place):
        return str(given) if given else None
    return str((given if hasattr(given, "identity") else index(given, workspace=workspace)).path)


def _retrieving(retriever: Any, hits: int, settings: Values) -> dict[str, Any]:
    own = {f"retriever.{k.removeprefix('retriever.')}": v for k, v in (settings or {}).items()}
    return {"retriever": retriever, "hits": hits, **own}


def _first(saved: Sequence[Run]) -> Run:
    return replace(saved[0], companions=tuple(saved[1:]))
