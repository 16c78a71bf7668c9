"""Which runs a table is about, and which of them may stand in one ranking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress
from urllib.parse import unquote

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.metrics import Metric, has_metric, lead_metric, scored_exam
from qa_bench.evaluation.statistics import Clusters, clusters
from qa_bench.exam import SPLITS, Exam, Question
from qa_bench.files.hashing import digest
from qa_bench.run import Manifest, Run
from qa_bench.runs.folder import read_run
from qa_bench.runs.store import RunReader, find_runs, stored_manifests
from qa_bench.runs.workspace import Workspace

_SPLITS = ("train", "dev", "test")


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
    disputed: Mapping[str, int]
    """For each metadata field on which the runs disagree, the number of such questions."""

    @property
    def ids(self) -> list[str]:
        return [question.id for question in self.exam.questions]

    @property
    def is_retrieval(self) -> bool:
        return self.runs[0].manifest.stage == "retrieval"

    @cached_property
    def clusters(self) -> Clusters:
        return clusters(self.exam.questions)

    @cached_property
    def metric(self) -> Metric:
        return lead_metric(self.runs)

    @property
    def rankable(self) -> list[Run]:
        return [run for run in self.runs if has_metric(run, self.metric)]

    def by_metric(self) -> list["RunGroup"]:
        """Itself or, if several runs lack its metric, those apart, to be ranked by their own."""
        rest = tuple(run for run in self.runs if not has_metric(run, self.metric))
        if len(rest) < 2:
            return [self]
        return [replace(self, runs=tuple(self.rankable)), replace(self, runs=rest)]


def no_runs(workspace: Workspace) -> str:
    return (
        f"There are no runs in {workspace.runs}. Make one with `qa-bench run --system lucene`, "
        "or name another --workspace."
    )


def load_runs(
    workspace: Workspace, selectors: Sequence[str], filters: Filters, read: RunReader = read_run
) -> list[Run]:
    """The stored runs that the selectors pick, by default all, and that pass the filters."""
    if not selectors and filters != Filters():
        # Reading is most of a command's time, so read only the runs that will pass.
        stored = dict(stored_manifests(workspace))
        failing = stored.keys() - compress(stored, _passing(list(stored.values()), filters))
        folders = [f for f in workspace.finished(workspace.runs) if f not in failing]
        systems = {folder: {manifest.system} for folder, manifest in stored.items()}
        for pattern in reversed(filters.systems):  # in the order in which they are named
            folders.sort(key=lambda folder: not _fitting(pattern, systems.get(folder, set())))
        selectors, filters = [unquote(folder.name) for folder in folders], Filters()
    if not (runs := find_runs(workspace, selectors, read)):
        raise QABenchError(no_runs(workspace))
    return list(compress(runs, _passing([run.manifest for run in runs], filters)))


def _passing(manifests: Sequence[Manifest], filters: Filters) -> list[bool]:
    """Whether each passes. A name that fits no run is refused."""
    splits = [SPLITS.get(split.lower(), split) for split in filters.splits]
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


def comparable(manifest: Manifest) -> str:
    """Equal for runs that may be ranked together. Retrievals need the same gold passages too."""
    if manifest.stage == "answers":
        return manifest.exam_hash
    return digest([manifest.exam_hash, manifest.gold and manifest.gold.hash])


def run_groups(runs: Sequence[Run], *, common: bool = False) -> list[RunGroup]:
    """Group scored runs by their exam, or with `common` by the questions that they share.

    Groups come by dataset, dev before test, and a whole exam before a sample of it.
    """
    by_exam = defaultdict(list)
    for run in sorted(runs, key=_order):
        by_exam[comparable(run.manifest)].append(run)
    found = [_run_group(group, scored_exam(group[0])) for group in by_exam.values()]
    return _merge(found) if common else found


def _fitting(pattern: str, names: set[str]) -> set[str]:
    """A dataset may also be given as the path that `run` was given."""
    for form in (pattern, pattern.rstrip("/").rpartition("/")[2]):
        for text in (form.lower(), form.lower().partition(".")[0]):
            if found := {n for n in names if n.lower() == text or fnmatchcase(n.lower(), text)}:
                return found
    return set()


def _order(run: Run) -> tuple[object, ...]:
    split = run.manifest.split
    place = _SPLITS.index(split) if split in _SPLITS else len(_SPLITS)
    return (
        run.manifest.dataset,
        place,
        split,
        run.manifest.stage,
        -len(run.exam),
        comparable(run.manifest),
    )


def _run_group(runs: Sequence[Run], exam: Exam) -> RunGroup:
    """One exam may have been read from several files, not all with the same extra columns.

    Each field comes from the newest run whose exam has it.
    """
    versions: dict[str, Exam] = {}
    for run in sorted(runs, key=lambda r: (r.manifest.latest, r.manifest.identity), reverse=True):
        versions.setdefault(run.manifest.inputs.exam, run.exam)
    if [*map(id, versions.values())] == [id(exam)]:
        return RunGroup(exam, tuple(runs), {})
    known: dict[str, dict[str, str | None]] = {question.id: {} for question in exam.questions}
    disputed = defaultdict(set)
    for version in versions.values():
        for field in dict.fromkeys(name for own in version.metadata.values() for name in own):
            for id_, fields in known.items():
                value = version.metadata.get(id_, {}).get(field)
                if (fields.setdefault(field, value) or None) != (value or None):
                    disputed[field].add(id_)
    metadata = {
        id_: own
        for id_, fields in known.items()
        if (own := {field: value for field, value in fields.items() if value is not None})
    }
    counts = {field: len(ids) for field, ids in disputed.items()}
    return RunGroup(replace(exam, metadata=metadata), tuple(runs), counts)


def _merge(separate: Sequence[RunGroup]) -> list[RunGroup]:
    """Join the versions of one exam. A stray question that dev and test share joins nothing."""
    contents = {run_group: _contents(run_group) for run_group in separate}

    def related(a: RunGroup, b: RunGroup) -> bool:
        shared = len(contents[a] & contents[b])
        alike = a.exam.title == b.exam.title and not a.is_retrieval and not b.is_retrieval
        return alike or 2 * shared >= min(len(a.exam), len(b.exam))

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
        merged.append(_run_group(runs, runs[0].exam.subset(id_ for id_, _ in shared)))
    return merged


def _contents(run_group: RunGroup) -> set[tuple[str, object]]:
    exam, gold = run_group.exam, run_group.runs[0].gold

    def truth(question: Question) -> frozenset[object]:
        if run_group.is_retrieval:
            return frozenset(passage.id for passage in gold[question.id])
        return frozenset(exam.right(question))

    return {(q.id, (q.context, q.stem, frozenset(q.options), truth(q))) for q in exam.questions}
