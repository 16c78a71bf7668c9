"""Which runs make one row of a table: copies count once, and seeds are averaged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qa_bench.evaluation.metrics import Metric, Outcomes, Values, measure
from qa_bench.run import Inputs, Manifest, Run
from qa_bench.workspace.hashing import digest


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
    def tuned(self) -> bool:
        return any(run.tuned for run in self.runs + self.copies)

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(text for run in self.runs for text in run.manifest.caveats))

    @cached_property
    def missing(self) -> int:
        """How many questions one of its runs lacks."""
        return sum(any(id_ not in run.scores for run in self.runs) for id_ in self.ids)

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


def gather(runs: Sequence[Run], ids: Sequence[str]) -> list[Entry]:
    """Sort the runs of one exam into entries."""
    originals: dict[Run, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (not run.manifest.named, run.name)):
        original = next((other for other in originals if _same(run, other)), None)
        if original is None:
            originals[run] = []
        else:
            originals[original].append(run)

    families = defaultdict(list)
    for run in originals:
        families[_family(run.manifest)].append(run)
    known = {run.manifest.identity: run.manifest for run in originals}
    return [
        Entry(tuple(group), tuple(copy for run in group for copy in originals[run]), tuple(ids))
        for family in families.values()
        for peers in _by_members(family, known)
        for group in _by_seed(peers)
    ]


def _same(run: Run, other: Run) -> bool:
    """Whether one is a copy of the other.

    One identity is not enough: an endpoint that is asked again may answer differently, and two
    imported systems may happen to answer alike.
    """
    return (
        run.manifest.identity == other.manifest.identity
        and run.manifest.system == other.manifest.system
        and run.scores.keys() == other.scores.keys()
        and all(row.tobytes() == other.scores[id_].tobytes() for id_, row in run.scores.items())
    )


def _family(manifest: Manifest) -> tuple[object, ...]:
    """Equal for runs that may differ only in seed."""
    of_members = (manifest.index, manifest.train) if manifest.inputs.members else ()
    return manifest.system, manifest.exam_hash, _recipe(manifest.inputs), *of_members


def _recipe(inputs: Inputs) -> str:
    """The inputs, less those that change with the seed."""
    return digest(inputs.model_dump(exclude={"exam", "seed", "members", "scores"}))


def _by_members(family: list[Run], known: Mapping[str, Manifest]) -> list[list[Run]]:
    """Part runs whose members differ by more than their seeds; by name, where one is not here."""
    here = all(member in known for run in family for member in run.manifest.inputs.members)
    parts = defaultdict(list)
    for run in family:
        if here:
            members = [known[member] for member in run.manifest.inputs.members]
            key = digest([(_recipe(member.inputs), member.named_members) for member in members])
        else:
            key = digest(run.manifest.named_members)
        parts[key].append(run)
    return list(parts.values())


def _by_seed(peers: list[Run]) -> list[list[Run]]:
    """If a seed repeats, something unseen also differs, and nothing can safely be averaged."""
    seeds = {run.manifest.inputs.seed for run in peers} - {None}
    if len(seeds) < len(peers):
        return [[run] for run in peers]
    return [sorted(peers, key=lambda run: run.manifest.inputs.seed or 0)]
