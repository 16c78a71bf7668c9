"""The tables that only an experiment has: each grid's, the pool's, and the published one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.evaluation.entries import is_ceiling
from qa_bench.evaluation.leaderboard import Leaderboard
from qa_bench.evaluation.metrics import (
    METRIC_NAMES,
    Values,
    is_scored,
    lead_metric,
    measure,
    scored_exam,
)
from qa_bench.evaluation.statistics import Clusters, Paired, clusters, holm, paired, score_interval
from qa_bench.experiment.config import Publication
from qa_bench.experiment.plan import Point
from qa_bench.experiment.running import Result, Results, mean_score
from qa_bench.experiment.sources import ExamSplit
from qa_bench.report.table import NOTHING, Cell, Table, Value, make_table
from qa_bench.report.tables.figures import counted, metric_title, score_cell, score_text
from qa_bench.report.tables.layout import PLAIN, column_table
from qa_bench.report.tables.marks import CEILING_NOTE, TUNED_NOTE, passage_notes, shared_notes
from qa_bench.report.tables.paired import paired_columns
from qa_bench.run import Run
from qa_bench.settings import setting_text

_Row = TypeVar("_Row")


def grid_table(result: Result, exam_split: ExamSplit) -> Table | None:
    """Each point's score on dev, in the config's order, and paired with the first point's."""
    sweep = result.sweep
    runs = {p: result.runs[p, exam_split] for p in sweep.points if (p, exam_split) in result.runs}
    if not runs or not all(is_scored(seeds[0]) for seeds in runs.values()):
        return None
    first = next(iter(runs))
    exam = scored_exam(runs[first][0])
    table = _Rows([run for seeds in runs.values() for run in seeds])
    metric, seeds = table.metric, max(map(len, runs.values()))
    units = clusters(exam.questions)
    tests = _against({point: table.values(each) for point, each in runs.items()}, first, units)

    def score(point: Point) -> Cell:
        cell, chosen = (
            table.score(runs[point]) if point in runs else Cell(None, "failed"),
            point is result.chosen,
        )
        return replace(cell, marks=cell.marks.replace("†", "") + "†" * chosen, strong=chosen)

    def spread(point: Point) -> Cell:
        scores = [mean_score([run], metric) for run in runs.get(point, ())]
        return score_cell(float(np.std(scores, ddof=1)) if scores[1:] else None, metric)

    points = sweep.points
    leading = {name: [_setting(point.choice[name]) for point in points] for name in first.choice}
    leading[PLAIN.header(METRIC_NAMES[metric])] = list(map(score, points))
    cells = [tests.get(point, "reference" if point is first else NOTHING) for point in points]
    columns = paired_columns(cells, "the first row", metric, PLAIN)
    if seeds > 1:
        mean = f"Scores are the mean of {seeds} seeds."
        columns.add("seeds", "Seed SD", list(map(spread, points)), [mean])
    choice = [Cell(point is result.chosen, "chosen" * (point is result.chosen)) for point in points]
    judges = f"Chosen by the mean over {', '.join(s.title for s in sweep.tuning)}."
    columns.add("choice", "Choice", choice, [judges] * (len(sweep.tuning) > 1))
    named = {p: " ".join(f"{k}={setting_text(v)}" for k, v in p.choice.items()) for p in runs}
    notes = table.cautions([(named[point], run) for point in runs for run in runs[point]])
    title = f"{sweep.label} on {exam_split.title}: {counted(len(exam), 'question')}"
    return column_table(title, leading, columns, PLAIN, [TUNED_NOTE, *notes, *passage_notes(units)])


def pooled_table(results: Results, leaderboard: Leaderboard) -> Table:
    """Each system on the questions of all the pooled exams, each question counting alike."""
    pool = results.plan.pool
    runs = {r: [r.chosen_runs(exam_split) for exam_split in pool] for r in results.sweeps}
    runs = {result: each for result, each in runs.items() if all(each)}
    if not runs:
        raise QABenchError("No system has a run on every pooled exam.")
    firsts = [seeds[0] for seeds in next(iter(runs.values()))]
    stage = firsts[0].manifest.stage
    runs = {result: each for result, each in runs.items() if each[0][0].manifest.stage == stage}
    by_exam = [[run for seeds in own for run in seeds] for own in zip(*runs.values(), strict=True)]
    table = _Rows([run for own in by_exam for run in own])
    metric = table.metric
    if any(not is_scored(own[0]) or lead_metric(own) != metric for own in by_exam):
        raise QABenchError("Pooled exams need keys, and MAP cannot be pooled with accuracy.")
    units = clusters([question for run in firsts for question in scored_exam(run).questions])
    values = {result: np.concatenate([*map(table.values, each)]) for result, each in runs.items()}
    ranked = sorted(values, key=lambda r: (table.is_ceiling(runs[r][0][0]), -values[r].mean()))
    baselines = {run.name for board in leaderboard.boards for run in board.baseline.runs}
    base = next((r for r in ranked if all(s[0].name in baselines for s in runs[r])), ranked[0])
    tests, layout = _against(values, base, units), results.plan.config.layout()
    rows = list(values) if layout.order == "given" else ranked

    def score(result: Result) -> Cell:
        own, marks = values[result], table.marks([run for seeds in runs[result] for run in seeds])
        interval = score_interval(own, metric, units) if layout.intervals else None
        return replace(score_cell(float(own.mean()), metric, interval), marks=marks)

    return column_table(
        f"{', '.join(s.title for s in pool)}, pooled: {counted(len(values[base]), 'question')}",
        {
            "System": [result.sweep.label for result in rows],
            layout.header(METRIC_NAMES[metric]): list(map(score, rows)),
        },
        paired_columns([tests.get(r, "baseline") for r in rows], base.sweep.label, metric, layout),
        layout,
        [*passage_notes(units), *table.notes([(r, seeds) for r in rows for seeds in runs[r]])],
    )


def _against(
    values: Mapping[_Row, Values], base: _Row, units: Clusters
) -> dict[_Row, tuple[Paired, float]]:
    """Each other row's test against the base, and its p as Holm corrects it."""
    tests = {
        row: paired(own, values[base], units) for row, own in values.items() if row is not base
    }
    corrected = holm([test.p for test in tests.values()])
    return dict(zip(tests, zip(tests.values(), corrected, strict=True), strict=True))


def published_tables(results: Results) -> Iterator[Table]:
    """For each exam, a row per system, with the published figures beside ours."""
    if publication := results.plan.config.values.published:
        for exam in dict.fromkeys(exam_split.exam for exam_split in results.plan.exam_splits):
            if table := _published_table(results, publication, exam):
                yield table


def _published_table(results: Results, publication: Publication, exam: str) -> Table | None:
    ours = [
        (result, {s.request.split or "": result.chosen_runs(s) for s in own})
        for result in results.sweeps
        if (own := [s for s in result.sweep.exam_splits if s.exam == exam])
    ]
    exams = {split: runs[0].exam for _, each in ours for split, runs in each.items() if runs}
    if not exams:
        return None
    sizes = {split: len(each) for split, each in exams.items()}
    other_data = _other_data(publication, exam, sizes)
    notes = [f"‡ {other_data}"] if other_data else []
    everyone = [(r, runs) for r, by_split in ours for runs in by_split.values() if runs]
    table = _Rows([run for _, runs in everyone for run in runs])
    rows, caveats = [], []
    for result, by_split in ours:
        label, figures = result.sweep.label, result.sweep.section.published
        row: list[Cell | Value] = [label]
        row += [table.score(runs) if (runs := by_split.get(split)) else None for split in exams]
        marks = "‡" * bool(other_data) + "§" * bool(figures and figures.caveat)
        for figure in (figures.dev, figures.test) if figures else (None, None):
            row.append(
                None if figure is None else Cell(round(figure / 100, 12), f"{figure:g}", marks)
            )
        rows.append([*row, not marks if figures else None])
        if figures and figures.caveat:
            caveats.append((label, figures.caveat))
    notes += [*shared_notes(caveats, "§ "), *table.notes(everyone)]
    notes += passage_notes(*(clusters(each.questions) for each in exams.values()))
    headers = [f"{split.title() or 'Ours'} (n={size:,})" for split, size in sizes.items()]
    measured = metric_title(table.metric)
    return make_table(
        f"{exam}: {measured} with 95% intervals, beside {publication.source}",
        ["System", *headers, "Published dev", "Published test", "Same data"],
        rows,
        [*notes, *publication.notes],
    )


def _other_data(publication: Publication, exam: str, sizes: dict[str, int]) -> str | None:
    """Why the published figures are not of these questions, if they are not."""
    if exam != publication.exam:
        return f"On other data: published for {publication.exam or 'another exam'}, not {exam}."
    for split, size in publication.questions.items():
        if sizes.get(split, size) != size:
            return (
                f"On other data: the published {split} has {size:,} questions, and this one "
                f"{sizes[split]:,}."
            )
    return None


class _Rows:
    """The runs of one table, which are all judged by one metric."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._manifests = [run.manifest for run in runs]
        self.metric = lead_metric(runs)

    def is_ceiling(self, run: Run) -> bool:
        return is_ceiling(run.manifest, self._manifests)

    def values(self, seeds: Sequence[Run]) -> Values:
        """The mean over seeds, question by question."""
        values: Values = np.mean([measure(run).of(self.metric) for run in seeds], axis=0)
        return values

    def score(self, seeds: Sequence[Run]) -> Cell:
        if not is_scored(seeds[0]):
            return Cell(None, "no key")
        values, units = self.values(seeds), clusters(scored_exam(seeds[0]).questions)
        interval = score_interval(values, self.metric, units)
        cell = score_cell(float(values.mean()), self.metric, interval)
        return replace(cell, marks=self.marks(seeds))

    def marks(self, runs: Sequence[Run]) -> str:
        ceiling, tuned = any(map(self.is_ceiling, runs)), any(run.tuned for run in runs)
        return "^" * ceiling + "†" * tuned + "!" * any(run.manifest.caveats for run in runs)

    def cautions(self, labelled: Sequence[tuple[str, Run]]) -> list[str]:
        caveats = ((label, caveat) for label, run in labelled for caveat in run.manifest.caveats)
        ceiling = any(self.is_ceiling(run) for _, run in labelled)
        return [CEILING_NOTE] * ceiling + shared_notes(caveats, "! ")

    def notes(self, rows: Sequence[tuple[Result, Sequence[Run]]]) -> list[str]:
        """For each system's seeds on each exam."""
        notes = [TUNED_NOTE for _, runs in rows if runs[0].tuned]
        indexes = []
        for result, runs in rows:
            label, run = result.sweep.label, runs[0]
            if run.manifest.index:
                indexes.append((label, f'used the index "{run.manifest.index}".'))
            if not is_scored(run):
                notes.append(f"{run.exam.title} has no key, so it has no scores.")
            elif len(runs) > 1:
                scores = [mean_score([each], self.metric) for each in runs]
                low, high = (score_text(end(scores), self.metric) for end in (min, max))
                seeds = f"mean of {len(runs)} seeds, from {low} to {high}"
                notes.append(f"{label} on {run.exam.title}: {seeds}.")
        labelled = [(result.sweep.label, run) for result, runs in rows for run in runs]
        return [*dict.fromkeys(notes), *shared_notes(indexes, joint=" "), *self.cautions(labelled)]


def _setting(value: object) -> Cell:
    text = setting_text(value)
    return Cell(value if isinstance(value, int | float) else text, text)
