"""Which stored runs a table is about."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.grouping import Leaderboard, is_called, judge, judge_pair
from qa_bench.evaluation.rows import Row
from qa_bench.exam import SPLITS
from qa_bench.run import Run, called, listed
from qa_bench.runs.recipes import recipe, recipe_but_for
from qa_bench.runs.store import find_runs
from qa_bench.runs.workspace import Workspace
from qa_bench.settings import setting_text

Runs = Run | str | Path | Sequence[Run | str | Path] | None
Names = str | Sequence[str] | None


def no_runs(workspace: Workspace) -> str:
    command = workspace.command("run", "--system", "lucene")
    return (
        f"There are no runs in {workspace.runs}. Make one with `{command}`, or name "
        "another --workspace."
    )


def load_runs(
    workspace: Workspace,
    given: Runs = (),
    systems: Names = (),
    datasets: Names = (),
    splits: Names = (),
) -> list[Run]:
    """Those given or named, by default all, that fit one name or glob of each kind of filter."""
    alone = sum(not isinstance(each, Run) for each in listed(given)) < 2
    runs = [] if listed(given) else find_runs(workspace)
    for each in listed(given):
        runs += [each] if isinstance(each, Run) else find_runs(workspace, [str(each)], alone)
    if not (runs := list({run.path or id(run): run for run in runs}.values())):
        raise QABenchError(no_runs(workspace))
    spelt = [SPLITS.get(split.lower(), split) for split in listed(splits)]
    kept = runs
    filters = {"split": spelt, "dataset": listed(datasets), "system": listed(systems)}
    for field, patterns in filters.items():
        present, fitting = {getattr(run.manifest, field) for run in runs}, []
        for pattern in map(str, patterns):
            if not (found := _fitting(pattern, present)):
                raise unknown(f"run with the {field}", pattern, present - {""})
            fitting += [run for run in kept if getattr(run.manifest, field) in found]
        kept = list(dict.fromkeys(fitting)) if patterns else kept
    if not kept:
        raise QABenchError("No run fits all of those filters. `qa-bench runs` lists the runs.")
    return kept


def load_leaderboard(
    workspace: Workspace,
    given: Runs = (),
    *,
    baseline: Runs = None,
    by: Names = (),
    only: str | Path | Sequence[str] | None = None,
    measures: Names = (),
    common: bool = False,
    mean: bool = False,
    **filters: Any,
) -> Leaderboard:
    """`by` takes fields and sheets of tags, and `only` ids or a file of them."""
    runs, bases = load_runs(workspace, given, **filters), listed(baseline)
    names = [base.name if isinstance(base, Run) else str(base) for base in bases]
    for base, name in zip(bases, names, strict=True):
        if not any(is_called(run, name) for run in runs):
            with suppress(QABenchError):  # it may be a row's label
                exams = {run.manifest.exam_hash for run in runs}
                runs += [r for r in load_runs(workspace, base) if r.manifest.exam_hash in exams]
    if not all(isinstance(name, str | Path) for name in listed(by)):
        raise QABenchError("`by` takes the names of fields, and files of tags.")
    sheets = [name for name in listed(by) if Path(name).suffix and Path(name).is_file()]
    tags = {field: own for sheet in sheets for field, own in read_tags(Path(sheet)).items()}
    if isinstance(only, str | Path):
        only = [id_ for own in next(iter(read_tags(Path(only)).values())).values() for id_ in own]
    return judge(
        runs,
        baseline=names,
        by=[name for name in listed(by) if name not in sheets],
        common=common,
        mean=mean,
        measures=listed(measures),
        tags=tags,
        only=None if only is None else list(map(str, only)),
    )


def load_pair(
    workspace: Workspace,
    a: Runs,
    b: Runs,
    *,
    common: bool = False,
    measures: Names = (),
    **filters: Any,
) -> Board:
    """Each side is runs, a selector, or the label that a leaderboard gives a row."""

    def named(given: Runs) -> list[Run]:
        try:
            return load_runs(workspace, given, **filters)
        except QABenchError:
            if not (isinstance(given, str) and (runs := labelled_so(given))):
                raise
        return runs

    def meant(given: Runs, runs: list[Run]) -> list[Run]:
        """Of a system's several rows, its bare name means the one with its default settings."""
        if len({recipe(run.manifest) for run in runs}) < 2 or not isinstance(given, str):
            return runs
        names = {run.name for run in labelled_so(given)}
        return [run for run in runs if run.name in names] or runs

    def labelled_so(label: str) -> list[Run]:
        boards = judge(load_runs(workspace, (), **filters)).boards
        rows, wanted = [row for board in boards for row in board.rows], set(label.split())

        def facts(row: Row) -> set[str]:
            own = {"index": row.manifest.index, **row.manifest.settings}.items()
            return {called(row.manifest), *(f"{name}={setting_text(value)}" for name, value in own)}

        exact = [row for row in rows if row.label == label]
        fitting = [row for row in rows if wanted <= facts(row) and wanted - {called(row.manifest)}]
        return [run for row in exact or fitting for run in row.runs]

    found = [(given, named(given)) for given in (a, b)]
    if len({runs[0].task for _, runs in found}) > 1:  # "lucene" is a system, and a retriever too
        ranked = [run for run in load_runs(workspace, (), **filters) if run.task == "retrieval"]
        found = [(n, own + [r for r in ranked if called(r.manifest) == n]) for n, own in found]
    first, second = (meant(*each) for each in found)
    first = _on_index_of(second, first, found[0][1])
    second = _on_index_of(first, second, found[1][1])
    return judge_pair(first, second, common=common, measures=listed(measures))


def _on_index_of(others: list[Run], runs: list[Run], among: list[Run]) -> list[Run]:
    """Where a name fits one system on several indexes, that of the other side is meant."""
    indexes, taken = {run.manifest.inputs.index for run in others}, {run.name for run in others}
    if any(run.manifest.inputs.index in indexes for run in runs):
        return runs
    alike = {recipe_but_for(run.manifest, ["index"]) for run in runs}
    there = (run for run in among if run.manifest.inputs.index in indexes and run.name not in taken)
    return [run for run in there if recipe_but_for(run.manifest, ["index"]) in alike] or runs


def read_tags(path: Path) -> dict[str, dict[str, list[str]]]:
    """A sheet of ids and their tags, a column for each field; or a bare list of ids."""
    from qa_bench.exams.keys import plain
    from qa_bench.exams.sheets import read_sheet

    spelt: dict[str, str] = {}
    tags: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for _, id_, cells in read_sheet(path, path.stem):
        for field, cell in (cells or {path.stem: path.stem}).items():
            for tag in cell.split(";"):
                tags[field][spelt.setdefault(plain(tag), tag.strip())].append(id_)
    return tags


def _fitting(pattern: str, names: set[str]) -> set[str]:
    """A dataset may also be given as the path that `run` was given."""
    for form in (pattern, pattern.rstrip("/").rpartition("/")[2]):
        for text in (form.lower(), form.lower().partition(".")[0]):
            if found := {n for n in names if n.lower() == text or fnmatchcase(n.lower(), text)}:
                return found
    return set()
