"""The tables that only an experiment has: each grid's, the pool's, and the published one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.evaluation.intervals import score_interval
from qa_bench.evaluation.leaderboard import Leaderboard
from qa_bench.evaluation.metrics import METRIC_NAMES, Values, lead_metric, measure
from qa_bench.evaluation.significance import holm, paired
from qa_bench.experiment.config import Publication
from qa_bench.experiment.results import Result, Results, mean_score
from qa_bench.experiment.sources import ExamSplit
from qa_bench.report.table import NOTHING, Cell, Table, Value, make_table
from qa_bench.report.tables.figures import counted, score_cell, score_text
from qa_bench.report.tables.marks import PAIRED_HEADERS, TUNED_NOTE, paired_cells, paired_notes
from qa_bench.run import Run
from qa_bench.settings import setting_text


def grid_table(result: Result, exam_split: ExamSplit) -> Table | None:
    """Each point's score on dev, in the config's order, and paired with the first point's."""
    sweep = result.sweep
    runs = {p: result.runs[p, exam_split] for p in sweep.points if (p, exam_split) in result.runs}
    if not runs or not (exam := next(iter(runs.values()))[0].exam).key:
        return None
    metric, seeds = lead_metric(exam), max(map(len, runs.values()))
    values = {point: _values(each) for point, each in runs.items()}
    first, *others = values
    tests = {point: paired(values[point], values[first]) for point in others}
    corrected = dict(zip(tests, holm([test.p for test in tests.values()]), strict=True))

    rows = []
    for point in sweep.points:
        row: list[Cell | Value] = [_setting(value) for value in point.choice.values()]
        score = _score(runs[point]) if point in runs else Cell(None, "failed")
        chosen = point is result.chosen
        row.append(replace(score, marks="†" * chosen, strong=chosen))
        if test := tests.get(point):
            row += paired_cells(test, corrected[point], metric)
        else:
            row += [Cell(None, "reference" if point is first else NOTHING), None, None]
        if seeds > 1:
            scores = [mean_score([run]) for run in runs.get(point, ())]
            row.append(score_cell(float(np.std(scores, ddof=1)) if scores[1:] else None, metric))
        rows.append([*row, Cell(chosen, "chosen" * chosen)])

    headers = [*first.choice, f"{METRIC_NAMES[metric]} (95% CI)", *PAIRED_HEADERS]
    notes = [TUNED_NOTE, *paired_notes("the first row", list(corrected.values()))]
    if seeds > 1:
        headers.append("Seed SD")
        notes.append(f"Scores are the mean of {seeds} seeds.")
    if len(sweep.tuning) > 1:
        notes.append(f"Chosen by the mean over {', '.join(s.title for s in sweep.tuning)}.")
    title = f"{sweep.label} on {exam_split.title}: {counted(len(exam), 'question')}"
    return make_table(title, [*headers, "Choice"], rows, notes)


def pooled_table(results: Results, leaderboard: Leaderboard) -> Table:
    """Each system on the questions of all the pooled exams, each question counting alike."""
    pool = results.plan.pool
    runs = {r: [r.chosen_runs(exam_split) for exam_split in pool] for r in results.sweeps}
    runs = {result: each for result, each in runs.items() if all(each)}
    if not runs:
        raise QABenchError("No system has a run on every pooled exam.")
    exams = [seeds[0].exam for seeds in next(iter(runs.values()))]
    metric = lead_metric(exams[0])
    if any(not exam.key or lead_metric(exam) != metric for exam in exams):
        raise QABenchError("Pooled exams need keys, and MAP cannot be pooled with accuracy.")
    values = {result: np.concatenate([*map(_values, each)]) for result, each in runs.items()}
    ranked = sorted(values, key=lambda result: -values[result].mean())
    baselines = {run.name for board in leaderboard.boards for run in board.baseline.runs}
    base = next((r for r in ranked if all(s[0].name in baselines for s in runs[r])), ranked[0])
    tests = {r: paired(values[r], values[base]) for r in ranked if r is not base}
    corrected = dict(zip(tests, holm([test.p for test in tests.values()]), strict=True))

    rows, notes = [], []
    for result in ranked:
        own = values[result]
        tuned = any(seeds[0].tuned for seeds in runs[result])
        score = score_cell(float(own.mean()), metric, score_interval(own, metric))
        row: list[Cell | Value] = [result.sweep.label, replace(score, marks="†" * tuned)]
        if result is base:
            rows.append([*row, Cell(None, "baseline"), None, None])
        else:
            rows.append([*row, *paired_cells(tests[result], corrected[result], metric)])
        notes += [note for seeds in runs[result] for note in _notes(result, seeds)]
    return make_table(
        f"{', '.join(s.title for s in pool)}, pooled: {counted(len(values[base]), 'question')}",
        ["System", f"{METRIC_NAMES[metric]} (95% CI)", *PAIRED_HEADERS],
        rows,
        [*paired_notes(base.sweep.label, list(corrected.values())), *dict.fromkeys(notes)],
    )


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
    rows = []
    for result, by_split in ours:
        label, figures = result.sweep.label, result.sweep.section.published
        row: list[Cell | Value] = [label]
        row += [_score(runs) if (runs := by_split.get(split)) else None for split in exams]
        marks = "‡" * bool(other_data) + "§" * bool(figures and figures.caveat)
        for figure in (figures.dev, figures.test) if figures else (None, None):
            row.append(
                None if figure is None else Cell(round(figure / 100, 12), f"{figure:g}", marks)
            )
        rows.append([*row, not marks if figures else None])
        if figures and figures.caveat:
            notes.append(f"§ {label}: {figures.caveat}")
    everyone = [(r, runs) for r, by_split in ours for runs in by_split.values() if runs]
    notes += dict.fromkeys(note for result, runs in everyone for note in _notes(result, runs))
    headers = [f"{split.title() or 'Ours'} (n={size:,})" for split, size in sizes.items()]
    measured = "MAP" if any(each.is_ranking for each in exams.values()) else "accuracy (%)"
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


def _notes(result: Result, runs: Sequence[Run]) -> Iterator[str]:
    label, run = result.sweep.label, runs[0]
    if run.tuned:
        yield TUNED_NOTE
    if run.manifest.index:
        yield f'{label} used the index "{run.manifest.index}".'
    if not run.exam.key:
        yield f"{run.exam.title} has no key, so it has no scores."
    elif len(runs) > 1:
        scores = [mean_score([each]) for each in runs]
        low, high = (score_text(end(scores), lead_metric(run.exam)) for end in (min, max))
        yield f"{label} on {run.exam.title}: mean of {len(runs)} seeds, from {low} to {high}."
    yield from (f"{label}: {caveat}" for caveat in run.manifest.caveats)


def _values(runs: Sequence[Run]) -> Values:
    """The mean over seeds, question by question."""
    values: Values = np.mean([measure(run).of(lead_metric(run.exam)) for run in runs], axis=0)
    return values


def _score(runs: Sequence[Run]) -> Cell:
    if not runs[0].exam.key:
        return Cell(None, "no key")
    values, metric = _values(runs), lead_metric(runs[0].exam)
    cell = score_cell(float(values.mean()), metric, score_interval(values, metric))
    return replace(cell, marks="†" * runs[0].tuned)


def _setting(value: object) -> Cell:
    text = setting_text(value)
    return Cell(value if isinstance(value, int | float) else text, text)
