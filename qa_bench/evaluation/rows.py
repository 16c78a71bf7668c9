"""Which runs make one row of a table. Copies count once, and seeds are averaged."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation.measures import MISSING, Measure
from qa_bench.evaluation.statistics import Values
from qa_bench.exam import Exam
from qa_bench.run import UNANSWERED, Manifest, Rotation, Run
from qa_bench.runs.recipes import Tokens, cost, group_key, is_unseen, recipe, tokens

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Row:
    """One system, set up one way, on one exam: a block of the long table of results."""

    runs: tuple[Run, ...]
    """One for each seed, in the seeds' order."""
    exam: Exam
    """The questions that count, in the order of every array."""
    label: str = ""
    setup: str = ""
    """Equal for the rows of different exams that are one system, set up one way."""
    unsaid: str = ""
    """Changed settings that the label leaves out, since every row of the system has them."""
    copies: tuple[Run, ...] = ()
    """The same runs under other names."""
    fixed: bool = False
    """Whether its settings were given, though it shares its runs with a grid that chose them."""

    def has(self, measure: Measure) -> bool:
        return all(map(measure.applies, self.runs))

    def by_seed(self, measure: Measure) -> Values:
        """`(seeds, questions)`, with NaN where the measure does not judge a question."""
        return np.array([measure.values(run)[places] for run, places in self._places])

    def values(self, measure: Measure) -> Values:
        """The mean over seeds, question by question."""
        values: Values = self.by_seed(measure).mean(axis=0)
        return values

    def mean(self, measure: Measure) -> float | None:
        """None if the measure does not apply, or judges none of the questions."""
        if not self.has(measure) or np.isnan(values := self.values(measure)).all():
            return None
        return float(np.nansum(values) if measure.summed else np.nanmean(values))

    def seed_scores(self, measure: Measure) -> Values:
        scores: Values = np.nanmean(self.by_seed(measure), axis=1)
        return scores

    def seed_sd(self, measure: Measure) -> float | None:
        return float(self.seed_scores(measure).std(ddof=1)) if self.runs[1:] else None

    @cached_property
    def _places(self) -> list[tuple[Run, slice | NDArray[np.intp]]]:
        """Where in each run's exam these questions are. Runs may hold them in any order."""

        def places(exam: Exam) -> NDArray[np.intp]:
            by_id = {question.id: place for place, question in enumerate(exam.questions)}
            return np.array([by_id[question.id] for question in self.exam.questions])

        same = self.exam.questions
        return [(r, slice(None) if r.exam.questions is same else places(r.exam)) for r in self.runs]

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @property
    def all_runs(self) -> tuple[Run, ...]:
        return self.runs + self.copies

    @property
    def tuned(self) -> bool:
        return not self.fixed and any(run.tuned for run in self.all_runs)

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(text for run in self.runs for text in run.manifest.caveats))

    @cached_property
    def missing(self) -> int:
        """How many questions one of its runs refused or lacks."""
        return int(np.count_nonzero(self.values(MISSING))) if self.has(MISSING) else 0

    @property
    def unanswered(self) -> int:
        """The most refusals of any seed, on its whole exam."""
        return max(run.manifest.counts.get(UNANSWERED, 0) for run in self.runs)

    @property
    def absent(self) -> int:
        """`missing`, unless refusals account for them all."""
        most = self.missing and max(MISSING.values(run).sum() for run in self.runs)
        return self.missing if most > self.unanswered else 0

    @property
    def tokens(self) -> Tokens | None:
        """Of one whole run, as are `cost` and `seconds`."""
        used = [own for run in self.runs if (own := tokens(run.manifest))]
        return Tokens(*(round(fmean(each)) for each in zip(*used, strict=True))) if used else None

    @property
    def cost(self) -> float | None:
        costs = [own for run in self.runs if (own := cost(run.manifest)) is not None]
        return fmean(costs) if costs else None

    @property
    def seconds(self) -> float:
        return fmean(run.manifest.seconds.fit + run.manifest.seconds.score for run in self.runs)

    @property
    def rotated(self) -> list[tuple[Manifest, Rotation]]:
        """For each seed that was also scored on every rotation of the options."""
        manifests = (run.manifest for run in self.copies + self.runs)
        return list({m.inputs.seed: (m, m.rotation) for m in manifests if m.rotation}.values())


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def gather(runs: Sequence[Run], exam: Exam) -> list[Row]:
    """Sort the runs of one exam into rows, which are in the runs' order and have no labels yet."""
    known = {run.manifest.identity: run.manifest for run in runs}
    made = {r: (recipe(r.manifest, known), r.manifest.inputs.train) for r in runs}
    alike: dict[object, dict[Run, list[Run]]] = defaultdict(dict)
    for run in sorted(runs, key=_precedence):
        originals = alike[made[run], run.manifest.inputs.seed, run.manifest.inputs.state]
        if original := next((other for other in originals if _same(run, other, exam)), None):
            originals[original].append(run)
        else:
            originals[run] = []
    copies = {run: others for originals in alike.values() for run, others in originals.items()}
    rows = [
        Row(tuple(seeds), exam, copies=tuple(copy for run in seeds for copy in copies[run]))
        for peers in grouped(copies, lambda r: (made[r], r.manifest.index, group_key(r.manifest)))
        for seeds in _by_seed(peers)
    ]
    given = {run: place for place, run in enumerate(runs)}
    return sorted(rows, key=lambda row: min(given[run] for run in row.all_runs))


def _precedence(run: Run) -> tuple[object, ...]:
    """Which of several copies stands for them all."""
    manifest = run.manifest
    return -len(run.exam), not manifest.label, not manifest.origin, not manifest.named, run.name


def _same(run: Run, other: Run, exam: Exam) -> bool:
    """Whether two runs of one recipe and seed answer alike. An endpoint asked again may not.

    A sample is scored in other batches than its whole exam, which moves a model's last digits.
    """
    labels = {run.manifest.label, other.manifest.label} - {None}
    if len(labels) > 1 and is_unseen(run.manifest):  # the user says that they are two systems
        return False
    loose = 1e-3 * (len(run.exam) != len(other.exam))

    def alike(id_: str) -> bool:
        a, b = run.scores.get(id_), other.scores.get(id_)
        if a is not None and b is not None:
            return a.tobytes() == b.tobytes() or np.allclose(a, b, rtol=loose, atol=loose)
        hits, others = ([hit for hit, _ in each.rankings.get(id_, ())] for each in (run, other))
        return a is b and run.texts.get(id_) == other.texts.get(id_) and hits == others

    return all(alike(question.id) for question in exam.questions)


def _by_seed(peers: list[Run]) -> list[list[Run]]:
    """If a seed repeats, something unseen also differs, and nothing can safely be averaged."""
    seeds = {run.manifest.inputs.seed for run in peers} - {None}
    if len(seeds) < len(peers):
        return [[run] for run in peers]
    return [sorted(peers, key=lambda run: run.manifest.inputs.seed or 0)]
