"""The tables that only an experiment has: the plan's, each grid's, the pool's, the published."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import Board, combined
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.rows import grouped
from qa_bench.experiment.config import Figures, Publication
from qa_bench.experiment.plan import Point, Sweep, assignments
from qa_bench.experiment.running import Experiment
from qa_bench.experiment.sources import ExamSplit
from qa_bench.report.columns import (
    MEANINGS,
    PLAIN,
    Choice,
    board_notes,
    column_table,
    marked_score,
    paired_columns,
    seed_notes,
    shared_notes,
)
from qa_bench.report.leaderboard import board_table
from qa_bench.report.table import Cell, Table, Value, counted, make_table, measure_title, score_cell
from qa_bench.run import Run
from qa_bench.settings import setting_text


def grid_tables(experiment: Experiment, leaderboard: Leaderboard) -> Iterator[tuple[str, Table]]:
    """Each with the name of its files."""
    grids = [(sweep, split) for sweep in experiment.chosen for split in sweep.tuning]
    for number, (sweep, split) in enumerate(grids, 1):
        if table := _grid_table(experiment, leaderboard, sweep, split):
            words = re.findall(r"\w+", f"{sweep.label[:30]} {split.exam[:20]}".lower())
            yield "-".join([f"grid-{number}", *(words or ["x"])]), table


def _grid_table(
    experiment: Experiment, leaderboard: Leaderboard, sweep: Sweep, split: ExamSplit
) -> Table | None:
    """Each point on dev, against the config's baseline or else the first point."""
    names = {point: " ".join(assignments(point.choice)) for point in sweep.points}
    given = {name: runs for p, name in names.items() if (runs := experiment.runs(sweep, split, p))}
    if not given:
        return None
    base, reference = next(iter(given)), "the first row"
    if experiment.plan.config.values.baseline:
        for row in (
            board.baseline for board in _boards_of(leaderboard, experiment.runs(sweep, split))
        ):
            same = (name for name, runs in given.items() if runs[0].name == row.runs[0].name)
            base, reference = next(same, row.label), row.label
            given.setdefault(base, list(row.runs))
    board = experiment.board(given, base)
    if not board.scored:
        return None
    by_name, chosen = {row.label: row for row in board.rows}, experiment.chosen[sweep]
    rows = [by_name.get(name) for name in names.values()]

    def score(point: Point) -> Cell:
        row = by_name.get(names[point])
        cell = marked_score(board, row, ranked=False) if row else Cell(None, "failed")
        marks = cell.marks.replace("†", "") + "†" * (point is chosen)
        return replace(cell, marks=marks, strong=point is chosen)

    leading = {key: [_setting(point.choice[key]) for point in names] for key in sweep.section.grid}
    leading[PLAIN.header(board.lead.title)] = list(map(score, names))
    columns = paired_columns(board, rows, reference=reference)
    if (seeds := max(len(row.runs) for row in rows if row)) > 1:
        spreads = [score_cell(row.seed_sd(board.lead) if row else None, board.lead) for row in rows]
        columns["seeds"] = Choice("Seed SD", spreads, [f"Scores are the mean of {seeds} seeds."])
    choice = [Cell(point is chosen, "chosen" * (point is chosen)) for point in names]
    judges = f"Chosen by the mean over {', '.join(s.title for s in sweep.tuning)}."
    columns["choice"] = Choice("Choice", choice, [judges] * (len(sweep.tuning) > 1))
    title = f"{sweep.label} on {split.title}: {counted(len(board.exam), 'question')}"
    notes = dict.fromkeys([f"† {MEANINGS['†']}.", *board_notes([board], ranked=False)])
    return column_table(title, leading, columns, PLAIN, notes)


def pooled_table(experiment: Experiment, leaderboard: Leaderboard) -> Table:
    """Each system on the questions of all the pooled exams, each question counting alike."""
    boards = []
    for split in experiment.plan.pool:
        runs = [run for sweep in experiment.chosen for run in experiment.runs(sweep, split)]
        boards += _boards_of(leaderboard, runs)[:1]
    if len({board.lead for board in boards}) > 1:
        raise QABenchError("Pooled exams need one measure that ranks them all.")
    if len(boards) < len(experiment.plan.pool) or not (pool := combined(boards, mean=False)):
        raise QABenchError("No system has a run on every pooled exam, with a key.")
    return board_table(pool, experiment.plan.config.layout)


def _boards_of(leaderboard: Leaderboard, runs: Sequence[Run]) -> list[Board]:
    names = {run.name for run in runs}
    return [
        b
        for b in leaderboard.boards
        if any(r.name in names for row in b.rows for r in row.all_runs)
    ]


def published_tables(experiment: Experiment) -> Iterator[Table]:
    """For each exam, a row per system, with the published figures beside ours."""
    publication = experiment.plan.config.values.published
    for splits in grouped(experiment.plan.exam_splits, lambda split: split.exam):
        by_split = {
            split.request.split or "": {
                s.label: own for s in experiment.chosen if (own := experiment.runs(s, split))
            }
            for split in splits
        }
        boards = {split: experiment.board(rows) for split, rows in by_split.items() if rows}
        if publication and boards:
            figures = {sweep.label: sweep.section.published for sweep in experiment.chosen}
            yield _published_table(publication, splits[0].exam, boards, figures)


def _published_table(
    publication: Publication,
    exam: str,
    boards: Mapping[str, Board],
    published: Mapping[str, Figures | None],
) -> Table:
    other_data = _other_data(publication, exam, {split: len(b.exam) for split, b in boards.items()})
    cells = [{r.label: marked_score(b, r, ranked=False) for r in b.given} for b in boards.values()]
    rows: list[list[Cell | Value]] = []
    for label in dict.fromkeys(chain(*cells)):
        own = published[label]
        marks = "‡" * bool(other_data) + "§" * bool(own and own.caveat)
        theirs = (own.dev, own.test) if own else (None, None)
        shown = (None if n is None else Cell(round(n / 100, 12), f"{n:g}", marks) for n in theirs)
        rows.append(
            [label, *(column.get(label) for column in cells), *shown, not marks if own else None]
        )
    indexes = {row.label: row.manifest.index for board in boards.values() for row in board.given}
    notes = [f"‡ {other_data}"] * bool(other_data)
    notes += shared_notes(
        ((label, own.caveat) for label, own in published.items() if own and own.caveat), "§ "
    )
    notes += (note for b in boards.values() for note in seed_notes(b, f" on {b.exam.title}"))
    notes += (
        f"{b.exam.title} has no key, so it has no scores." for b in boards.values() if not b.scored
    )
    notes += shared_notes(
        ((k, f'used the index "{v}".') for k, v in indexes.items() if v), joint=" "
    )
    notes += board_notes(list(boards.values()), ranked=False)
    headers = [f"{split.title() or 'Ours'} (n={len(b.exam):,})" for split, b in boards.items()]
    measured = measure_title(next(iter(boards.values())).lead)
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


def _setting(value: object) -> Cell:
    text = setting_text(value)
    return Cell(value if isinstance(value, int | float) else text, text)
