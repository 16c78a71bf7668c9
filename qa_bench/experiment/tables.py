"""The tables that only an experiment has: each grid's, the pool's, the published."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import Board, combined
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.rows import grouped
from qa_bench.experiment.config import Figures, Publication
from qa_bench.experiment.plan import Point, Sweep, assignments
from qa_bench.experiment.running import Experiment, lacking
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
from qa_bench.systems.registry import RETRIEVE


def own_tables(experiment: Experiment, leaderboard: Leaderboard) -> dict[str, list[Table]]:
    """By the name of their files."""
    tables, plan = {}, experiment.plan
    grids = [(sweep, split) for sweep in experiment.chosen for split in sweep.tuning]
    for number, (sweep, split) in enumerate(grids, 1):
        if table := _grid_table(experiment, leaderboard, sweep, split):
            words = re.findall(r"\w+", f"{sweep.label[:30]} {split.exam[:20]}".lower())
            tables["-".join([f"grid-{number}", *(words or ["x"])])] = [table]
    if plan.pool:
        with experiment.attempting("The config's `pool`"):
            tables["pooled"] = [_pooled_table(experiment, leaderboard)]
    if publication := plan.config.values.published:
        tables["published"] = list(_published_tables(experiment, publication))
    return tables


def _grid_table(
    experiment: Experiment, leaderboard: Leaderboard, sweep: Sweep, split: ExamSplit
) -> Table | None:
    """Each point on dev, against the config's baseline or else the first point."""
    names = {point: " ".join(assignments(point.choice)) for point in sweep.points}
    given = {name: runs for p, name in names.items() if (runs := experiment.runs(sweep, split, p))}
    if not given:
        return None
    base, reference = next(iter(given)), "the first row"
    ranked = _board_with(leaderboard, experiment.runs(sweep, split))
    if ranked and experiment.plan.config.values.baseline:
        baseline = ranked.baseline
        same = (name for name, runs in given.items() if runs[0].name == baseline.runs[0].name)
        base, reference = next(same, baseline.label), baseline.label
        given.setdefault(base, list(baseline.runs))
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


def _pooled_table(experiment: Experiment, leaderboard: Leaderboard) -> Table:
    """Each system on the questions of all the pooled exams, each question counting alike."""
    boards: list[Board] = []
    for split in experiment.plan.pool:
        runs = [run for sweep in experiment.chosen for run in experiment.runs(sweep, split)]
        boards += filter(None, [_board_with(leaderboard, runs)])
    if len({board.lead for board in boards}) > 1:
        raise QABenchError("Pooled exams need one measure that ranks them all.")
    if len(boards) < len(experiment.plan.pool) or not (pool := combined(boards, mean=False)):
        raise QABenchError("No system has a run on every pooled exam, with a key.")
    return board_table(pool, experiment.plan.layout)


def _board_with(leaderboard: Leaderboard, runs: Sequence[Run]) -> Board | None:
    names = {run.name for run in runs}
    for board in leaderboard.boards:
        if any(run.name in names for row in board.rows for run in row.all_runs):
            return board
    return None


def _published_tables(experiment: Experiment, publication: Publication) -> Iterator[Table]:
    """For each exam, a row per system, with the published figures beside ours."""
    exams = grouped(experiment.plan.exam_splits, lambda split: split.exam)
    kinds = grouped(experiment.chosen, lambda sweep: sweep.section.system == RETRIEVE)
    for splits, alike in product(exams, kinds):
        sweeps: dict[str, Sweep] = {}
        for sweep in alike:
            if any(experiment.runs(sweep, split) for split in splits):
                sweeps[sweep.label + f" #{len(sweeps) + 1}" * (sweep.label in sweeps)] = sweep
        boards = {}
        for split in splits:
            if rows := {k: runs for k, s in sweeps.items() if (runs := experiment.runs(s, split))}:
                boards[split.request.split or ""] = experiment.board(rows)
        if boards:
            figures = {label: sweep.section.published for label, sweep in sweeps.items()}
            yield _published_table(publication, splits[0].exam, boards, figures)


def _published_table(
    publication: Publication,
    exam: str,
    boards: Mapping[str, Board],
    published: Mapping[str, Figures | None],
) -> Table:
    other_data = _other_data(publication, exam, boards)
    cells = [{r.label: marked_score(b, r, ranked=False) for r in b.given} for b in boards.values()]
    rows: list[list[Cell | Value]] = []
    for label, own in published.items():
        marks = "‡" * bool(other_data) + "§" * bool(own and own.caveat)
        theirs = (own.dev, own.test) if own else (None, None)
        shown = (None if n is None else Cell(round(n / 100, 12), f"{n:g}", marks) for n in theirs)
        ours = (column.get(label) for column in cells)
        rows.append([label, *ours, *shown, not marks if own else None])
    indexes = {row.label: row.manifest.index for board in boards.values() for row in board.given}
    caveats = ((label, own.caveat) for label, own in published.items() if own and own.caveat)
    notes = [f"‡ On other data: {other_data}."] * bool(other_data) + shared_notes(caveats, "§ ")
    for board in boards.values():
        unscored = [f"{board.exam.title} has {lacking(board)}, so it has no scores."]
        notes += seed_notes(board, f" on {board.exam.title}") if board.scored else unscored
    searched = ((label, f'used the index "{name}".') for label, name in indexes.items() if name)
    notes += shared_notes(searched, joint=" ")
    notes += board_notes(list(boards.values()), ranked=False)
    headers = [f"{split.title() or 'Ours'} (n={len(b.exam):,})" for split, b in boards.items()]
    measured = measure_title(next(iter(boards.values())).lead)
    return make_table(
        f"{exam}: {measured} with 95% intervals, beside {publication.source}",
        ["System", *headers, "Published dev", "Published test", "Same data"],
        rows,
        [*notes, *publication.notes],
    )


def _other_data(publication: Publication, exam: str, boards: Mapping[str, Board]) -> str | None:
    """Why the published figures are not of these questions, if they are not."""
    if exam != publication.exam:
        return f"published for {publication.exam or 'another exam'}, not {exam}"
    for split, size in publication.questions.items():
        if split in boards and (ours := len(boards[split].exam)) != size:
            return f"the published {split} has {size:,} questions, and this one {ours:,}"
    if any(board.runs[0].manifest.sample for board in boards.values()):
        return f"published for all of {exam}, not a sample"
    return None


def _setting(value: object) -> Cell:
    text = setting_text(value)
    return Cell(value if isinstance(value, int | float) else text, text)
