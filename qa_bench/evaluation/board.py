"""Rows on the same questions, and what can and cannot be concluded from them.

One run, a comparison, a leaderboard's ranking and a mean over exams are all boards.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.evaluation import statistics
from qa_bench.evaluation.labels import without_shared
from qa_bench.evaluation.measures import RECALL, Measure, check_measures, lead, named
from qa_bench.evaluation.options import guesses
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import Slice
from qa_bench.evaluation.statistics import Clusters, Interval, Paired, Places, Score, Values, among
from qa_bench.exam import Exam
from qa_bench.run import CONTROLS, Run, called

DEFAULT_BASELINE = "lucene"
STEPS = {
    "over_none": "Gain over no passages",
    "over_random": "Gain over random ones",
    "lost_to_retrieval": "Lost to retrieval",
    "lost_to_corpus": "Lost to the corpus",
    "lost_in_reading": "Lost in reading",
}


class Gap(NamedTuple):
    delta: float
    interval: Interval
    questions: int
    places: NDArray[np.intp]
    """The questions on which it was gained or lost."""
    test: Paired | None = None
    """Corrected over the verdict's own tests. None for a loss that is a share, not a difference."""


class Verdict(NamedTuple):
    """A system against its controls. Its score and its three losses add up to 1.

    The gains are over all questions, and the losses over those that have gold evidence.
    """

    gaps: dict[str, Gap]
    """By the names of `STEPS`."""
    gold_recall: float | None
    """Under 1 where the corpus lacks gold evidence, or it did not fit in the passages read."""


class Share(NamedTuple):
    questions: float
    """The mean over seeds."""
    score: float | None
    places: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Board:
    title: str
    exam: Exam
    given: tuple[Row, ...]
    """In the order in which they were named."""
    lead: Measure
    measures: tuple[Measure, ...] = ()
    """Those that were asked for."""
    against: frozenset[str] = frozenset()
    """The setups that were named as the baseline."""
    slices: Mapping[str, Sequence[Slice]] = field(default_factory=dict)
    disputed: Mapping[str, int] = field(default_factory=dict)
    """For each metadata field on which the runs disagree, the number of such questions."""
    _tested: dict[object, dict[Row, Paired]] = field(default_factory=dict, init=False, repr=False)

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in row.runs]

    @cached_property
    def scored(self) -> bool:
        """Whether there is anything to score by: a key or, for a retrieval, gold evidence."""
        return all(row.has(self.lead) for row in self.given)

    @property
    def outdated(self) -> list[str]:
        """Why these figures cannot stand beside today's."""
        return list(dict.fromkeys(filter(None, (run.manifest.outdated for run in self.runs))))

    @cached_property
    def clusters(self) -> Clusters:
        return statistics.clusters(self.exam.questions)

    @cached_property
    def ceilings(self) -> set[Row]:
        """Rows that were given the gold evidence or, beside one that was given nothing, the key."""
        fair = any(not (row.manifest.used_key or row.manifest.ceiling) for row in self.given)
        return {r for r in self.given if r.manifest.ceiling or (r.manifest.used_key and fair)}

    @cached_property
    def _means(self) -> dict[Row, float]:
        return {row: round(row.mean(self.lead) or 0, 12) for row in self.given}

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """Best first, and any ceilings last."""
        return tuple(
            sorted(self.given, key=lambda r: (r in self.ceilings, -self._means[r], r.label))
        )

    def rank(self, row: Row) -> int | None:
        if row in self.ceilings:
            return None
        ahead = (other for other, mean in self._means.items() if mean > self._means[row])
        return 1 + sum(other not in self.ceilings for other in ahead)

    @cached_property
    def defaults(self) -> list[Row]:
        """Unless a baseline was named, Lucene's rows. If there is just one, it is the baseline."""
        if any(row.setup in self.against for row in self.rows):
            return []
        lucenes = (row for row in self.rows if called(row.manifest) == DEFAULT_BASELINE)
        return [row for row in lucenes if row not in self.ceilings]

    @cached_property
    def baseline(self) -> Row:
        if len(self.defaults) == 1:
            return self.defaults[0]
        return next((row for row in self.rows if row.setup in self.against), self.rows[0])

    def score(
        self, row: Row, measure: Measure | None = None, places: Places | None = None
    ) -> Score | None:
        """The mean and its interval, by default of the leading measure on all the questions."""
        measure = measure or self.lead
        if measure.summed or not row.has(measure):
            return None
        values = row.values(measure)
        if not len(judged := _judged([values], places)):
            return None
        return statistics.estimate(values[judged], measure.share, among(self.clusters, judged))

    def tests(
        self, measure: Measure | None = None, places: NDArray[np.intp] | None = None
    ) -> dict[Row, Paired]:
        """Each other row against the baseline, corrected over those tests. A total has none."""
        measure = measure or self.lead
        key = measure, None if places is None else places.tobytes()
        if key not in self._tested:
            self._tested[key] = self._tests(measure, places)
        return self._tested[key]

    def _tests(self, measure: Measure, places: Places | None) -> dict[Row, Paired]:
        if measure.summed or not self.baseline.has(measure):
            return {}
        base, pairs = self.baseline.values(measure), {}
        for row in (row for row in self.rows if row is not self.baseline and row.has(measure)):
            values = row.values(measure)
            if len(judged := _judged([values, base], places)):
                pairs[row] = values[judged], base[judged], among(self.clusters, judged)
        tests = zip(pairs, statistics.family(list(pairs.values())), strict=True)
        return {row: self._heeding_bias(test, row, self.baseline) for row, test in tests}

    def flatters(self, row: Row, other: Row) -> bool:
        """Whether generated questions have put such a row ahead where people's put it behind.

        They borrow their passage's words. Gold that is like the source offsets that, but suits
        feedback. `python -m benchmarks generated` finds these kinds.
        """
        ours, theirs = row.manifest, other.manifest
        if not self.exam.is_generated or self.lead.of != "passages" or called(theirs) in CONTROLS:
            return False
        if any(own[1:] for own in self.exam.gold.values()):
            return called(ours) == "rm3" != called(theirs)
        lexical = called(ours) in ("lucene", "rm3") and ours.settings.get("reranker") == "none"
        return lexical and ours.inputs.settings != theirs.inputs.settings

    def _heeding_bias(self, test: Paired, first: Row, second: Row) -> Paired:
        ahead = (first, second)[:: test.sign or 1]
        return replace(test, declined=True) if test.sign and self.flatters(*ahead) else test

    @cached_property
    def _pairs(self) -> statistics.Pairs:
        return statistics.Pairs([row.values(self.lead) for row in self.rows], self.clusters)

    def pair(self, first: Row, second: Row) -> Paired:
        """A pair with the baseline is as in `tests`. Any other is corrected over all pairs."""
        if self.baseline in (first, second):
            return self.tests()[first] if first in self.tests() else self.tests()[second].reversed()
        test = self._pairs.test(self.rows.index(first), self.rows.index(second))
        return self._heeding_bias(test, first, second)

    @cached_property
    def with_best(self) -> set[Row]:
        """The best, and those that cannot be told from it once all pairs are corrected for."""
        level = zip(self.rows, self._pairs.level_with_first(), strict=True)
        return {r for r, same in level if same or self.flatters(self.rows[0], r)} - self.ceilings

    @cached_property
    def chance(self) -> float | None:
        guessed = guesses(self.exam) if self.exam.key and self.lead.of == "answers" else {}
        return float(guessed[self.lead.name].mean()) if self.lead.name in guessed else None

    def at_chance(self, row: Row) -> bool:
        score = self.score(row)
        return bool(score and self.chance is not None and score.interval.holds(self.chance))

    def below_chance(self, row: Row) -> bool:
        score = self.score(row)
        return bool(score and self.chance is not None and score.interval.high < self.chance)

    def short(self, row: Row) -> str:
        """Only what tells the row from the others here."""
        return self._short[row]

    @cached_property
    def _short(self) -> dict[Row, str]:
        # A label that the user chose is prose, and stays whole.
        ours = {r: r.label for r in self.given if r.label.partition(" ")[0] == called(r.manifest)}
        own = without_shared(ours) if len(ours) == len(self.given) else ours
        short = {row: re.sub(r"(?<==)\S*/(?=\S)", "", text) for row, text in own.items()}
        names = {row: short.get(row) or row.label for row in self.given}
        uses = Counter(names.values())
        return {row: name if uses[name] == 1 else row.label for row, name in names.items()}

    def reading(self, row: Row) -> dict[str, Share]:
        """The row's score where it read all, some and none of the gold evidence, if it reads."""
        if not (self.scored and row.mean(RECALL) is not None):
            return {}
        read, values = row.by_seed(RECALL), row.by_seed(self.lead)
        amounts = {"all": read == 1, "some": (read > 0) & (read < 1), "none": read == 0}
        return {
            amount: Share(
                float(where.sum() / len(where)),
                float(values[where].mean()) if where.any() else None,
                np.flatnonzero(where.any(axis=0)),
            )
            for amount, where in amounts.items()
        }

    def verdict(self, row: Row) -> Verdict | None:
        """For a row that has a real retriever, and at least one control among the others."""
        if not (self.scored and (controls := self._controls(row))):
            return None
        own, everywhere = row.values(self.lead), np.arange(len(self.exam))
        pairs = {
            f"over_{name}": (own, controls[name].values(self.lead), everywhere)
            for name in ("none", "random")
            if name in controls
        }
        gold, losses = controls.get("gold"), {}
        if gold and gold.mean(RECALL) is not None:
            best, judged = gold.values(self.lead), _judged([gold.values(RECALL)])
            pairs["lost_to_retrieval"] = best, own, judged
            lacks = np.array([bool(gold.runs[0].lacking.get(q.id)) for q in self.exam.questions])
            for step, where in {"lost_to_corpus": lacks, "lost_in_reading": ~lacks}.items():
                lost = ((1 - best) * where)[judged]
                score = statistics.estimate(lost, self.lead.share, among(self.clusters, judged))
                losses[step] = Gap(*score, judged[lost > 0])
        judged_pairs = [(a[n], b[n], among(self.clusters, n)) for a, b, n in pairs.values()]
        tests = statistics.family(judged_pairs)
        gaps = {}
        for (step, (a, b, n)), test in zip(pairs.items(), tests, strict=True):
            gained = n[statistics.differences(a, b)[n] > 0]
            gaps[step] = Gap(test.delta, test.interval, len(n), gained, test)
        return Verdict(gaps | losses, gold.mean(RECALL) if gold else None)

    def _controls(self, row: Row) -> dict[str, Row]:
        """Of a control that was run twice, the one from the same experiment, or else the newest."""
        ours = row.manifest
        if not ours.solver or ours.settings["retriever"] in CONTROLS or ours.ceiling:
            return {}

        def is_control(other: Row) -> bool:
            theirs = other.manifest
            if not (ours.solver and theirs.solver and theirs.solver.hash == ours.solver.hash):
                return False
            same_source = (theirs.solver, theirs.inputs.index) == (ours.solver, ours.inputs.index)
            return theirs.settings["retriever"] in (CONTROLS if same_source else ["none"])

        found = [other for other in self.given if is_control(other)]
        found.sort(key=lambda other: (other.manifest.origin == ours.origin, other.manifest.created))
        return {other.manifest.settings["retriever"]: other for other in found}


def _judged(values: Sequence[Values], places: Places | None = None) -> NDArray[np.intp]:
    """Those of the places at which each of the arrays has a value."""
    known = ~np.isnan(np.sum(values, axis=0))
    wanted = np.arange(len(known)) if places is None else np.arange(len(known))[places]
    return np.asarray(wanted[known[wanted]])


def judged_exam(runs: Sequence[Run]) -> Exam:
    """The first run's exam, less any questions that the leading measure does not judge for all."""
    exam, out = runs[0].exam, set[str]()
    for run in runs:
        if (measure := lead([run])).applies(run):
            unjudged = np.flatnonzero(np.isnan(measure.values(run)))
            out.update(run.exam.questions[place].id for place in unjudged)
    return exam.subset(q.id for q in exam.questions if q.id not in out) if out else exam


def make_board(rows: Sequence[Row], measures: Sequence[str] = ()) -> Board:
    """The first of the measures that can rank all the rows leads, and otherwise the task's own."""
    runs, exam = [run for row in rows for run in row.runs], rows[0].exam
    usual, asked = lead(runs), named(measures, runs)

    def can_lead(measure: Measure) -> bool:
        whole = (row.has(measure) and not np.isnan(row.values(measure)).any() for row in rows)
        return measure.of == usual.of and not measure.summed and all(whole)

    title = exam.title + " retrieval" * (usual.of == "passages")
    return Board(title, exam, tuple(rows), next(filter(can_lead, asked), usual), asked)


def board_of(
    rows: Mapping[str, Sequence[Run]] | Sequence[Run],
    baseline: str | None = None,
    measures: Sequence[str] = (),
) -> Board:
    """The caller's own rows, each the seeds of one system on one exam, by label; or just one."""
    seeds = rows if isinstance(rows, Mapping) else {rows[0].manifest.label or rows[0].name: rows}
    runs = [run for own in seeds.values() for run in own]
    check_measures(measures, runs)
    exam = judged_exam(runs)
    made = [Row(tuple(own), exam, label, setup=label) for label, own in seeds.items()]
    return replace(make_board(made, measures), against=frozenset([baseline] if baseline else []))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Across(Row):
    """One system on several exams, whose questions stand end to end."""

    parts: tuple[Row, ...]
    even: bool
    """Whether each exam counts alike, by weighting its values. If not, each question does."""

    def values(self, measure: Measure) -> Values:
        values = [part.values(measure) for part in self.parts]
        sizes = np.array([max(np.count_nonzero(~np.isnan(own)), 1) for own in values])
        weights = sizes.mean() / sizes if self.even else np.ones(len(sizes))
        return np.concatenate([own * weight for own, weight in zip(values, weights, strict=True)])

    def mean(self, measure: Measure) -> float | None:
        if not self.even:
            return super().mean(measure)
        means = [mean for part in self.parts if (mean := part.mean(measure)) is not None]
        return fmean(means) if len(means) == len(self.parts) else None

    @property
    def absent(self) -> int:
        return sum(part.absent for part in self.parts)

    @property
    def tuned(self) -> bool:
        return any(part.tuned for part in self.parts)


@dataclass(frozen=True, eq=False)
class Combined(Board):
    """Several exams as one, with the systems that sat them all."""

    parts: Sequence[Board] = ()

    def score(
        self, row: Row, measure: Measure | None = None, places: Places | None = None
    ) -> Score | None:
        measure = measure or self.lead
        if not (isinstance(row, _Across) and row.even):
            return super().score(row, measure, places)
        exams = zip(self.parts, row.parts, strict=True)
        scores = [score for board, part in exams if (score := board.score(part, measure))]
        return statistics.mean_of(scores) if len(scores) == len(self.parts) else None

    def verdict(self, row: Row) -> None:
        return None

    def reading(self, row: Row) -> dict[str, Share]:
        return {}


def combined(boards: Sequence[Board], mean: bool = True) -> Combined | None:
    """The unweighted mean over the boards, or else their pool. None if no system is on them all."""
    questions = tuple(question for board in boards for question in board.exam.questions)
    first = boards[0]
    exam = Exam("mean" if mean else "pool", "", questions, task=first.exam.task)
    by_setup = [{row.setup: row for row in board.given} for board in boards]
    rows = []
    for row in (row for row in first.given if all(row.setup in own for own in by_setup)):
        parts = tuple(own[row.setup] for own in by_setup)
        runs, copies = (sum((getattr(p, f) for p in parts), ()) for f in ("runs", "copies"))
        names = row.label, row.setup, row.unsaid
        rows.append(_Across(runs, exam, *names, copies, parts=parts, even=mean))
    if not rows:
        return None
    titles = ", ".join(board.title for board in boards)
    title = f"Mean of {titles}" if mean else f"{titles}, pooled"
    return Combined(title, exam, (*rows,), first.lead, first.measures, first.against, parts=boards)
