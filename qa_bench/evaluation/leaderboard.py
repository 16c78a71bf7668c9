"""Systems ranked on each exam, with what can and cannot be concluded from the ranking."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.entries import Entry, gather, is_ceiling
from qa_bench.evaluation.labels import Label, called, choices_text, label_entries
from qa_bench.evaluation.metrics import Metric, Values, chance, is_scored
from qa_bench.evaluation.pairs import Pairs
from qa_bench.evaluation.retrieval import read_figures
from qa_bench.evaluation.selection import Filters, RunGroup, comparable, load_runs, run_groups
from qa_bench.evaluation.slices import Slice, slice_by, slice_fields
from qa_bench.evaluation.statistics import Clusters, Interval, Paired, holm, score_interval
from qa_bench.evaluation.verdict import Verdict, verdicts
from qa_bench.exam import Exam
from qa_bench.run import Run
from qa_bench.runs.store import find_runs
from qa_bench.runs.workspace import Workspace

DEFAULT_BASELINE = "lucene"


@dataclass(frozen=True)
class LeaderboardOptions:
    baseline: str | None = None
    """A run's name or folder, a glob of names, a row's label or a system's name."""
    by: Sequence[str] = ()
    """Metadata fields or weak points to slice by."""
    common: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    """An entry in its place on a board. Its figures are of the board's metric."""

    label: str
    setup: str
    """Equal for the rows of different boards that are one system, set up one way."""
    unsaid: str
    """Changed settings that the label leaves out."""
    entry: Entry
    values: Values
    """The mean over seeds for each of the board's questions, in the order of its exam."""
    interval: Interval
    versus: Paired | None
    """Against the baseline; None for the baseline itself."""
    p_holm: float | None
    with_best: bool
    """Whether it is the best, or cannot be told from it."""
    ceiling: bool
    """Whether it knew what its rivals did not: the gold evidence, or the key."""
    at_chance: bool
    below_chance: bool
    given: int
    """Where its first run stood among those that were handed in."""

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.entry.runs

    @property
    def score(self) -> float:
        return float(self.values.mean())


@dataclass(frozen=True, eq=False)
class Board:
    """The ranking on one set of questions: best first, and any ceilings last."""

    title: str
    exam: Exam
    metric: Metric
    chance: float | None
    """None for retrievals."""
    rows: tuple[Row, ...]
    baseline: Row
    pairs: Pairs
    several_lucenes: bool = False
    """Whether that is why the best row is the baseline."""
    slices: Mapping[str, Sequence[Slice]] = field(default_factory=dict)
    """By each field that was asked for and that this exam has."""
    clusters: Clusters = None
    disputed: Mapping[str, int] = field(default_factory=dict)
    """As in `RunGroup`."""
    verdicts: Mapping[Entry, Verdict] = field(default_factory=dict)
    """For each row whose controls are on the board too."""

    @property
    def is_retrieval(self) -> bool:
        return self.baseline.entry.manifest.stage == "retrieval"


@dataclass(frozen=True, eq=False)
class Leaderboard:
    boards: tuple[Board, ...]
    unranked: tuple[Run, ...] = ()
    """Runs with nothing to score them by, and a lone run of bare answers where MAP ranks."""


def load_leaderboard(
    workspace: Workspace,
    selectors: Sequence[str],
    filters: Filters,
    options: LeaderboardOptions,
) -> Leaderboard:
    """The leaderboard of stored runs. The baseline need not be among those chosen."""
    chosen = load_runs(workspace, selectors, filters, read_figures)
    name = options.baseline
    # A label starts with its system's name, and picks among the rows that are there.
    if name and not any(
        _is_called(r, name) or name.startswith(f"{called(r.manifest)} ") for r in chosen
    ):
        exams = {(r.manifest.exam_hash, r.exam.title) for r in chosen}
        chosen += [
            run
            for run in find_runs(workspace, [name], read_figures)
            if any(
                run.manifest.exam_hash == hash_ or (options.common and run.exam.title == title)
                for hash_, title in exams
            )
        ]
    return build_leaderboard(chosen, options)


def build_leaderboard(
    runs: Sequence[Run], options: LeaderboardOptions | None = None
) -> Leaderboard:
    """One board for each exam that the runs were made on."""
    options = options or LeaderboardOptions()
    unranked = [run for run in runs if not is_scored(run)]
    entries: dict[RunGroup, list[Entry]] = {}
    exams = run_groups([run for run in runs if is_scored(run)], common=options.common)
    for run_group in (part for exam in exams for part in exam.by_metric()):
        rankable = run_group.rankable
        unranked += [run for run in run_group.runs if run not in rankable]
        entries[run_group] = gather(rankable, run_group.ids)
    labels = label_entries(list(entries.values()))
    baselines = _baselines(options.baseline, list(entries.values()), labels)
    given = {run: place for place, run in reversed(list(enumerate(runs)))}
    boards = [
        _board(run_group, {entry: labels[entry] for entry in group}, baselines, given)
        for run_group, group in entries.items()
    ]
    return Leaderboard(tuple(_sliced(_titled(boards), options.by)), tuple(unranked))


def _board(
    run_group: RunGroup,
    labels: Mapping[Entry, Label],
    baselines: set[Entry],
    given: Mapping[Run, int],
) -> Board:
    metric, clusters = run_group.metric, run_group.clusters
    ceiling = {e: is_ceiling(e.manifest, (other.manifest for other in labels)) for e in labels}
    entries = sorted(
        labels,
        key=lambda e: (ceiling[e], -round(float(e.outcomes.of(metric).mean()), 12), labels[e].text),
    )
    values = [entry.outcomes.of(metric) for entry in entries]
    pairs = Pairs(values, clusters)
    level_with_best = pairs.level_with_first()

    default = [e for e in entries if called(e.manifest) == DEFAULT_BASELINE and not ceiling[e]]
    named = [entry for entry in entries if entry in baselines]
    base = entries.index((named or (default if len(default) == 1 else entries))[0])
    others = [place for place in range(len(entries)) if place != base]
    p_holm = dict(zip(others, holm([pairs[place, base].p for place in others]), strict=True))
    level = None
    if not run_group.is_retrieval:
        level = float(chance(replace(run_group.runs[0], exam=run_group.exam)).of(metric).mean())

    rows = []
    for place, entry in enumerate(entries):
        interval = score_interval(values[place], metric, clusters)
        rows.append(
            Row(
                label=labels[entry].text,
                setup=labels[entry].setup,
                unsaid=labels[entry].unsaid,
                entry=entry,
                values=values[place],
                interval=interval,
                versus=None if place == base else pairs[place, base],
                p_holm=p_holm.get(place),
                with_best=level_with_best[place] and not ceiling[entry],
                ceiling=ceiling[entry],
                at_chance=level is not None and interval.holds(level),
                below_chance=level is not None and interval.high < level,
                given=min(given[run] for run in entry.runs + entry.copies),
            )
        )
    return Board(
        title=run_group.exam.title + " retrieval" * run_group.is_retrieval,
        exam=run_group.exam,
        metric=metric,
        chance=level,
        rows=tuple(rows),
        baseline=rows[base],
        pairs=pairs,
        several_lucenes=not named and len(default) > 1,
        clusters=clusters,
        disputed=run_group.disputed,
        verdicts=verdicts(entries, run_group),
    )


def _is_called(run: Run, name: str) -> bool:
    return (
        name in (run.name, called(run.manifest), run.manifest.label)
        or fnmatchcase(run.name, name)
        or (run.path is not None and run.path.resolve() == Path(name).resolve())
    )


def _baselines(
    name: str | None, exams: Sequence[Sequence[Entry]], labels: Mapping[Entry, Label]
) -> set[Entry]:
    """The entry that the name picks on each exam. A dev run also picks its like on test."""
    if name is None or not labels:
        return set()
    picked = set()
    for entries in exams:
        found = (
            [e for e in entries if any(run.name == name for run in e.runs + e.copies)]
            or [e for e in entries if labels[e].text == name]
            or [e for e in entries if any(_is_called(run, name) for run in e.runs + e.copies)]
        )
        if len(found) > 1:
            choices = choices_text(found)
            raise QABenchError(
                f'--baseline "{name}" fits {len(found)} rows. Name one of: {choices}.'
            )
        picked |= set(found)
    if not picked:
        raise QABenchError(
            f'--baseline "{name}" is not a run on the same questions as these. Name one of: '
            f"{', '.join(entry.runs[0].name for entry in labels)}."
        )
    setups = {labels[entry].setup for entry in picked}
    unpicked = (entry for entries in exams if picked.isdisjoint(entries) for entry in entries)
    return picked | {entry for entry in unpicked if labels[entry].setup in setups}


def _titled(boards: Sequence[Board]) -> list[Board]:
    """Tell apart two exams of one name and size, such as before and after a key was fixed."""
    by_map = {
        id(board.exam) for board in boards if board.metric == "map" and not board.is_retrieval
    }
    boards = [
        replace(board, title=f"{board.title} (bare answers)")
        if board.metric != "map" and id(board.exam) in by_map
        else board
        for board in boards
    ]
    uses = Counter((board.title, len(board.exam)) for board in boards)
    return [
        replace(board, title=f"{board.title} #{comparable(board.baseline.entry.manifest)[:6]}")
        if uses[board.title, len(board.exam)] > 1
        else board
        for board in boards
    ]


def _sliced(boards: Sequence[Board], fields: Sequence[str]) -> list[Board]:
    found = [{name: slice_by(board.exam, name) for name in fields} for board in boards]
    for name in fields:
        if boards and not any(slices[name] for slices in found):
            raise unknown("field", name, {f for board in boards for f in slice_fields(board.exam)})
    return [
        replace(board, slices={parts[0].field: parts for parts in slices.values() if parts})
        for board, slices in zip(boards, found, strict=True)
    ]
