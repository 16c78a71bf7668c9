"""A system against its controls: is an answer lost in retrieval, or in reading?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from qa_bench.evaluation.entries import Entry
from qa_bench.evaluation.selection import RunGroup
from qa_bench.evaluation.statistics import Interval, clusters, holm, paired, score_interval
from qa_bench.run import CONTROLS

Step = Literal["over_none", "over_random", "lost_to_retrieval", "lost_in_reading"]


class Gap(NamedTuple):
    delta: float
    interval: Interval
    questions: int
    p: float | None = None
    """None for what is lost in reading, which is a share and no paired difference."""
    p_holm: float | None = None
    """Corrected over the verdict's own tests."""


@dataclass(frozen=True)
class Verdict:
    """The two losses are over the questions that have gold passages, and the gains over all."""

    gaps: dict[Step, Gap]
    gold_recall: float | None
    """Under 1 where the gold evidence did not fit in the passages that are read."""


def verdicts(entries: Sequence[Entry], run_group: RunGroup) -> dict[Entry, Verdict]:
    """For each entry that has a real retriever, and at least one control among the others."""
    controls = [entry for entry in entries if _retriever(entry) in CONTROLS]
    found = {}
    for entry in entries if controls else ():
        if _retriever(entry) not in (*CONTROLS, None) and not entry.manifest.ceiling:
            # Of a control that was run twice, one from the same experiment, or else the newest.
            own = [control for control in controls if _is_control_of(control, entry)]
            own.sort(key=lambda c: (c.manifest.origin == entry.manifest.origin, c.manifest.created))
            if own:
                found[entry] = _verdict(entry, {_retriever(c): c for c in own}, run_group)
    return found


def _retriever(entry: Entry) -> str | None:
    manifest = entry.manifest
    return str(manifest.settings["retriever"]) if manifest.solver else None


def _is_control_of(control: Entry, entry: Entry) -> bool:
    theirs, ours = control.manifest, entry.manifest
    if theirs.solver is None or ours.solver is None or theirs.solver.hash != ours.solver.hash:
        return False
    same_source = (theirs.solver, theirs.inputs.index) == (ours.solver, ours.inputs.index)
    return same_source or _retriever(control) == "none"


def _verdict(entry: Entry, controls: dict[str | None, Entry], run_group: RunGroup) -> Verdict:
    metric, gaps = run_group.metric, dict[Step, Gap]()
    own = entry.outcomes.of(metric)
    steps: dict[str, Step] = {"none": "over_none", "random": "over_random"}
    for name in (name for name in steps if name in controls):
        test = paired(own, controls[name].outcomes.of(metric), run_group.clusters)
        gaps[steps[name]] = Gap(test.delta, test.interval, len(own), test.p)
    gold = controls.get("gold")
    judged = np.array([gold is not None and id_ in gold.runs[0].gold for id_ in entry.ids])
    if gold and judged.any():
        ceiling = gold.outcomes.of(metric)[judged]
        units = clusters([run_group.exam.questions[place] for place in np.flatnonzero(judged)])
        test = paired(ceiling, own[judged], units)
        gaps["lost_to_retrieval"] = Gap(test.delta, test.interval, len(ceiling), test.p)
        lost = score_interval(1 - ceiling, metric, units)
        gaps["lost_in_reading"] = Gap(1 - float(ceiling.mean()), lost, len(ceiling))
    tests = {step: gap.p for step, gap in gaps.items() if gap.p is not None}
    for step, corrected in zip(tests, holm(list(tests.values())), strict=True):
        gaps[step] = gaps[step]._replace(p_holm=corrected)
    return Verdict(gaps, gold.recall if gold else None)
