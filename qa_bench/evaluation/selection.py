"""Which runs a table is about, and which of them may stand in one ranking."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import compress
from urllib.parse import unquote

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.metrics import Metric
from qa_bench.exam import Exam
from qa_bench.run import Manifest, Run
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.store import find_runs, stored_manifests

_SPLITS = ("train", "dev", "test")
_SPLIT_ALIASES = {"valid": "dev", "validation": "dev"}


@dataclass(frozen=True)
class Filters:
    """Names or globs. A run must fit one of each kind that is given."""

    systems: Sequence[str] = ()
    datasets: Sequence[str] = ()
    splits: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class RunGroup:
    """Runs that can be compared, and the questions to compare them on."""

    exam: Exam
    runs: tuple[Run, ...]

    @property
    def ids(self) -> list[str]:
        return [question.id for question in self.exam.questions]

    @property
    def metric(self) -> Metric:
        """MAP for an exam of ranking, unless every run holds bare answers."""
        by_map = any(run.manifest.ranked and run.exam.is_ranking for run in self.runs)
        return "map" if by_map else "accuracy"

    @property
    def rankable(self) -> list[Run]:
        """Bare answers have no MAP."""
        by_map = self.metric == "map"
        return [run for run in self.runs if run.manifest.ranked or not by_map]


def no_runs(workspace: Workspace) -> str:
    return (
        f"There are no runs in {workspace.runs}. Make one with `qa-bench run --system lucene`, "
        "or name another --workspace."
    )


def load_runs(workspace: Workspace, selectors: Sequence[str], filters: Filters) -> list[Run]:
    """The stored runs that the selectors pick, by default all, and that pass the filters."""
    if not selectors and filters != Filters():
        # Reading is most of a command's time, so read only the runs that will pass.
        stored = dict(stored_manifests(workspace))
        failing = stored.keys() - compress(stored, _passing(list(stored.values()), filters))
        folders = [f for f in workspace.finished(workspace.runs) if f not in failing]
        selectors, filters = [unquote(folder.name) for folder in folders], Filters()
    if not (runs := find_runs(workspace, selectors)):
        raise QABenchError(no_runs(workspace))
    return list(compress(runs, _passing([run.manifest for run in runs], filters)))


def _passing(manifests: Sequence[Manifest], filters: Filters) -> list[bool]:
    """Whether each passes. A name that fits no run is refused."""
    splits = [_SPLIT_ALIASES.get(split.lower(), split) for split in filters.splits]
    given = {"system": filters.systems, "dataset": filters.datasets, "split": splits}
    wanted: dict[str, set[str]] = defaultdict(set)
    for field, patterns in given.items():
        present = {getattr(manifest, field) for manifest in manifests}
        for pattern in patterns if manifests else ():
            if not (found := _fitting(pattern, present)):
                raise unknown(f"run with the {field}", pattern, present - {""})
            wanted[field] |= found
    passing = [
        all(getattr(m, field) in names for field, names in wanted.items()) for m in manifests
    ]
    if manifests and not any(passing):
        raise QABenchError("No run fits all of those filters. `qa-bench runs` lists the runs.")
    return passing


def run_groups(runs: Sequence[Run], *, common: bool = False) -> list[RunGroup]:
    """Group runs that have a key by their exam, or with `common` by the questions that they share.

    Groups come by dataset, dev before test, and a whole exam before a sample of it.
    """
    by_exam = defaultdict(list)
    for run in sorted(runs, key=_order):
        by_exam[run.manifest.exam_hash].append(run)
    found = [RunGroup(_with_all_metadata(group), tuple(group)) for group in by_exam.values()]
    return _merge(found) if common else found


def _fitting(pattern: str, names: set[str]) -> set[str]:
    """A dataset may also be given as the path that `run` was given."""
    for form in (pattern, pattern.rstrip("/").rpartition("/")[2]):
        for text in (form.lower(), form.lower().partition(".")[0]):
            if found := {n for n in names if n.lower() == text or fnmatchcase(n.lower(), text)}:
                return found
    return set()


def _order(run: Run) -> tuple[str, int, str, int, str]:
    split = run.manifest.split
    place = _SPLITS.index(split) if split in _SPLITS else len(_SPLITS)
    return run.manifest.dataset, place, split, -len(run.exam), run.manifest.exam_hash


def _with_all_metadata(runs: Sequence[Run]) -> Exam:
    """One exam may have been read from several files, not all with the same extra columns."""
    metadata: dict[str, dict[str, str]] = defaultdict(dict)
    for exam in {run.manifest.inputs.exam: run.exam for run in runs}.values():
        for id_, fields in exam.metadata.items():
            metadata[id_] |= fields
    return replace(runs[0].exam, metadata=dict(metadata))


def _merge(separate: Sequence[RunGroup]) -> list[RunGroup]:
    """Join the versions of one exam. A stray question that dev and test share joins nothing."""
    contents = {run_group: _contents(run_group.exam) for run_group in separate}

    def related(a: RunGroup, b: RunGroup) -> bool:
        shared = len(contents[a] & contents[b])
        return a.exam.title == b.exam.title or 2 * shared >= min(len(a.exam), len(b.exam))

    groups: list[list[RunGroup]] = []
    for run_group in separate:
        joined = [group for group in groups if any(related(run_group, other) for other in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), run_group])

    merged = []
    for group in sorted(groups, key=lambda group: separate.index(group[0])):
        shared = set.intersection(*(contents[run_group] for run_group in group))
        if not shared:
            names = ", ".join(run_group.runs[0].name for run_group in group)
            raise QABenchError(
                f"These runs share no question with the same text and key: {names}. "
                "Name the runs to compare, or leave out --common."
            )
        runs = tuple(run for run_group in group for run in run_group.runs)
        merged.append(RunGroup(_with_all_metadata(runs).subset(id_ for id_, _ in shared), runs))
    return merged


def _contents(exam: Exam) -> set[tuple[str, object]]:
    return {
        (q.id, (q.stem, frozenset(q.options), frozenset(exam.right(q)))) for q in exam.questions
    }
