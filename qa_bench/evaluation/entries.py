"""Which runs make one row of a table: copies count once, and seeds are averaged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from statistics import fmean

import numpy as np

from qa_bench.evaluation.metrics import Metric, Outcomes, Values, measure
from qa_bench.evaluation.retrieval import gold_ranks, ranking_measures, recalls
from qa_bench.run import UNANSWERED, Manifest, Rotation, Run
from qa_bench.runs.recipes import Tokens, cost, group_key, recipe, tokens


@dataclass(frozen=True, eq=False)
class Entry:
    """One system, set up one way, on one exam."""

    runs: tuple[Run, ...]
    """One for each seed, in the seeds' order."""
    copies: tuple[Run, ...]
    """The same runs under other names."""
    ids: tuple[str, ...]
    """The questions that count, in the order of every array."""

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @property
    def names(self) -> list[str]:
        """The names that the user chose."""
        return list(dict.fromkeys(r.name for r in self.runs + self.copies if r.manifest.named))

    @property
    def label(self) -> str | None:
        """The one that the user chose."""
        return next(filter(None, (run.manifest.label for run in self.runs + self.copies)), None)

    @property
    def tuned(self) -> bool:
        return any(run.tuned for run in self.runs + self.copies)

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(text for run in self.runs for text in run.manifest.caveats))

    @cached_property
    def missing(self) -> int:
        """How many questions one of its runs lacks."""
        return len(
            set().union(*(filterfalse(run.scores.__contains__, self.ids) for run in self.runs))
        )

    @cached_property
    def lacking(self) -> int:
        """Those of the missing questions that no caveat speaks of."""
        return len({id_ for run in self.runs for id_ in lacking(run)}.intersection(self.ids))

    @property
    def unanswered(self) -> int:
        """The most of any seed, on its whole exam."""
        return max(run.manifest.counts.get(UNANSWERED, 0) for run in self.runs)

    @cached_property
    def recall(self) -> float | None:
        shares = [own[id_] for own in map(recalls, self.runs) for id_ in self.ids if id_ in own]
        return fmean(shares) if shares else None

    @cached_property
    def measures(self) -> dict[str, float]:
        """A retrieval's."""
        seeds = list(map(ranking_measures, self.runs))
        return {m: fmean(seed[m][id_] for seed in seeds for id_ in self.ids) for m in seeds[0]}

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
    def rotated(self) -> list[Manifest]:
        """One for each seed that was also scored on every rotation."""
        manifests = (run.manifest for run in self.copies + self.runs)
        return list({m.inputs.seed: m for m in manifests if m.rotation}.values())

    @property
    def rotation(self) -> Rotation | None:
        """The mean over those seeds."""
        seeds = [m.rotation.model_dump(exclude={"counts"}) for m in self.rotated if m.rotation]
        if not seeds:
            return None
        known = (name for name, value in seeds[0].items() if value is not None)
        means = {name: np.mean([seed[name] for seed in seeds], axis=0).tolist() for name in known}
        return Rotation(**seeds[0] | means)

    @property
    def seconds(self) -> float:
        """To fit and score once."""
        times = [run.manifest.seconds for run in self.runs]
        return sum(time.fit + time.score for time in times) / len(times)

    @cached_property
    def by_seed(self) -> list[Outcomes]:
        return [measure(run, self.ids) for run in self.runs]

    @cached_property
    def outcomes(self) -> Outcomes:
        """The mean over seeds, question by question."""
        return Outcomes(*np.mean([list(vars(seed).values()) for seed in self.by_seed], axis=0))

    def seed_scores(self, metric: Metric) -> Values:
        return np.array([outcomes.of(metric).mean() for outcomes in self.by_seed])


def is_ceiling(manifest: Manifest, among: Iterable[Manifest]) -> bool:
    """Searching for the right answer makes a ceiling only beside a run that was given nothing."""
    fair = (not (other.used_key or other.ceiling) for other in among)
    return manifest.ceiling or (manifest.used_key and any(fair))


def lacking(run: Run) -> list[str]:
    """The questions that it has no scores for, unless they are those that it left unanswered."""
    ids = [question.id for question in run.exam.questions if question.id not in run.scores]
    said = any(UNANSWERED in caveat for caveat in run.manifest.caveats)
    return [] if said and len(ids) <= run.manifest.counts.get(UNANSWERED, 0) else ids


def gather(runs: Sequence[Run], ids: Sequence[str]) -> list[Entry]:
    """Sort the runs of one exam into entries."""
    known = {run.manifest.identity: run.manifest for run in runs}
    recipes = {run: (recipe(run.manifest, known), run.manifest.inputs.train) for run in runs}
    alike: dict[object, dict[Run, list[Run]]] = defaultdict(dict)
    for run in sorted(runs, key=_precedence):
        originals = alike[recipes[run], run.manifest.inputs.seed, run.manifest.inputs.state]
        if original := next((other for other in originals if _same(run, other, ids)), None):
            originals[original].append(run)
        else:
            originals[run] = []

    copies = {run: others for originals in alike.values() for run, others in originals.items()}
    rows = defaultdict(list)
    for run in copies:
        rows[recipes[run], group_key(run.manifest)].append(run)
    ids = tuple(ids)
    return [
        Entry(tuple(group), tuple(copy for run in group for copy in copies[run]), ids)
        for peers in rows.values()
        for group in _by_seed(peers)
    ]


def _precedence(run: Run) -> tuple[object, ...]:
    """Which of several copies stands for them all."""
    manifest = run.manifest
    return -len(run.exam), not manifest.label, not manifest.origin, not manifest.named, run.name


def _same(run: Run, other: Run, ids: Sequence[str]) -> bool:
    """Whether two runs of one recipe and seed answer alike. An endpoint asked again may not.

    A sample is scored in other batches than its whole exam, which moves a model's last digits.
    """
    if run.manifest.stage == "retrieval":
        one, two = ([gold_ranks(each, id_) for id_ in ids] for each in (run, other))
        return one == two
    loose = 1e-3 * (len(run.exam) != len(other.exam))
    pairs = ((run.scores.get(id_), other.scores.get(id_)) for id_ in ids)
    return all(
        a is b
        if a is None or b is None
        else a.tobytes() == b.tobytes() or (loose and np.allclose(a, b, rtol=loose, atol=loose))
        for a, b in pairs
    )


def _by_seed(peers: list[Run]) -> list[list[Run]]:
    """If a seed repeats, something unseen also differs, and nothing can safely be averaged."""
    seeds = {run.manifest.inputs.seed for run in peers} - {None}
    if len(seeds) < len(peers):
        return [[run] for run in peers]
    return [sorted(peers, key=lambda run: run.manifest.inputs.seed or 0)]
