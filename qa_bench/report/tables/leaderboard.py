"""A leaderboard for people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from qa_bench.evaluation.intervals import ALPHA
from qa_bench.evaluation.leaderboard import Board, Leaderboard, Row
from qa_bench.evaluation.metrics import METRIC_NAMES, Metric, measure
from qa_bench.evaluation.slices import Slice
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import format_name, render
from qa_bench.report.table import Cell, Table, Value, make_table
from qa_bench.report.tables.figures import (
    counted,
    decimal_cell,
    p_cell,
    score_cell,
    score_text,
    share_cell,
    time_cell,
)
from qa_bench.report.tables.leaderboard_records import flat_table, leaderboard_records
from qa_bench.report.tables.marks import (
    PAIRED_HEADERS,
    mark_notes,
    marks,
    paired_cells,
    paired_notes,
)
from qa_bench.run import Run

UNTESTED_SLICES = "Slices are not tested: the fewer the questions, the more of a gap is noise."
_MOST_SLICE_COLUMNS = 12


def render_leaderboard(leaderboard: Leaderboard, format: str = "table") -> str:
    """What `qa-bench leaderboard` prints. CSV and JSON hold every exam's rows in one list."""
    format = format_name(format)
    if format == "json":
        return json_text(leaderboard_records(leaderboard))
    tables = [flat_table(leaderboard)] if format == "csv" else leaderboard_tables(leaderboard)
    return render(tables, format)


def leaderboard_tables(leaderboard: Leaderboard) -> list[Table]:
    """One exam is one table. Several stand side by side, with each one's comparisons below."""
    boards = leaderboard.boards
    if len(boards) > 1:
        tables = [overview_table(boards), *(board_table(board, brief=True) for board in boards)]
    else:
        tables = [board_table(board) for board in boards]
    tables += [slice_table(board, parts) for board in boards for parts in board.slices.values()]
    return tables + ([_unranked_table(leaderboard.unranked)] if leaderboard.unranked else [])


def overview_table(boards: Sequence[Board]) -> Table:
    """Systems by exams: for one dataset, dev beside test as in the paper's Table 1."""
    # The fullest board sets the order, and test does where it is as full as dev.
    leaders = sorted(boards, key=lambda board: (-len(board.rows), board.exam.split != "test"))
    labels = {row.setup: row.label for board in leaders for row in board.rows}
    cells = [{row.setup: _score(board, row) for row in board.rows} for board in boards]
    datasets, metrics = {b.exam.name for b in boards}, {b.metric for b in boards}
    dataset = f"{boards[0].exam.name} " if len(datasets) == 1 else ""
    headers = [
        board.title.removeprefix(dataset)
        + (" MAP" if len(metrics) > 1 and board.metric == "map" else "")
        + f" (n={len(board.exam):,})"
        for board in boards
    ]
    measured = " or ".join(map(_metric_title, sorted(metrics)))
    notes = list(_notes(boards))
    if max(Counter(board.exam.title for board in boards).values()) > 1:
        notes.append(
            "Columns of one name differ in their questions or key. --common compares them on what "
            "they share."
        )
    return make_table(
        f"{dataset.strip() or 'Systems by exams'}: {measured} with 95% intervals",
        ["System", *headers],
        ([label, *(column.get(setup) for column in cells)] for setup, label in labels.items()),
        notes,
    )


def board_table(board: Board, *, brief: bool = False) -> Table:
    """One exam's ranking. `brief` leaves out what `overview_table` has already said."""
    rows, metric = board.rows, board.metric
    columns: dict[str, Sequence[Cell | Value]] = {"System": [row.label for row in rows]}
    if not brief:
        columns[f"{METRIC_NAMES[metric]} (95% CI)"] = [_score(board, row) for row in rows]
    notes = [] if brief else list(_notes([board]))
    if len(rows) > 1:
        tests = zip(*(_against_baseline(board, row) for row in rows), strict=True)
        columns |= dict(zip(PAIRED_HEADERS, tests, strict=True))
        corrected = [row.p_holm for row in rows if row.p_holm is not None]
        notes += [*paired_notes(board.baseline.label, corrected), *_two_families(board)]
        if board.several_lucenes:
            notes.append("Several rows are Lucene's, so the best row is the baseline by default.")
    if metric == "map":
        columns["P@1"] = [decimal_cell(float(r.entry.outcomes.accuracy.mean())) for r in rows]
    columns["Ties"] = [share_cell(float(row.entry.outcomes.tied.mean())) for row in rows]
    columns["MRR"] = [
        decimal_cell(float(row.entry.outcomes.mrr.mean()) if row.entry.manifest.ranked else None)
        for row in rows
    ]
    columns["Time"] = [time_cell(row.entry.seconds) if row.entry.seconds else None for row in rows]
    notes += [_seed_note(board, row) for row in rows if len(row.runs) > 1]
    if sum(bool(run.manifest.inputs.train) for row in rows for run in row.runs) > 1:
        notes.append("Time leaves out what an earlier run had cached, such as word vectors.")
    return make_table(
        f"{board.title}: {counted(len(board.exam), 'question')}",
        list(columns),
        zip(*columns.values(), strict=True),
        notes,
    )


def slice_table(board: Board, parts: Sequence[Slice]) -> Table:
    """Each row's score on each slice. Many slices run down the page rather than across it."""
    exam = f"{board.title} (n={len(board.exam):,})"
    title = f"{exam}: {_metric_title(board.metric)} by {parts[0].field}"
    grid = [
        [
            score_cell(float(row.values[p.places].mean()) if len(p) else None, board.metric)
            for p in parts
        ]
        for row in board.rows
    ]
    labels = [row.label for row in board.rows]
    notes = [UNTESTED_SLICES]
    if len(parts) > _MOST_SLICE_COLUMNS:
        down = zip(parts, zip(*grid, strict=True), strict=True)
        headers = [parts[0].field, "Questions", *labels]
        return make_table(title, headers, ([p.name, len(p), *cells] for p, cells in down), notes)
    headers = ["System", *(f"{part.name} (n={len(part):,})" for part in parts)]
    across = zip(labels, grid, strict=True)
    return make_table(title, headers, ([label, *cells] for label, cells in across), notes)


def _score(board: Board, row: Row) -> Cell:
    cell = score_cell(row.score, board.metric, row.interval)
    symbols = marks(board, row)
    return replace(cell, marks=symbols, strong="*" in symbols)


def _against_baseline(board: Board, row: Row) -> Sequence[Cell | Value]:
    if row.versus is None or row.p_holm is None:
        return [Cell(None, "baseline"), None, None]
    return paired_cells(row.versus, row.p_holm, board.metric)


def _two_families(board: Board) -> Iterator[str]:
    """Say why a row can differ from the best in the Holm column, and still be marked as level."""
    best = board.rows[0]
    for place, row in enumerate(board.rows[1:], 1):
        p_holm = row.p_holm if best is board.baseline else row is board.baseline and best.p_holm
        if row.with_best and p_holm and p_holm <= ALPHA:
            yield (
                f"{row.label} keeps its * because its gap from {best.label} has p = "
                f"{p_cell(board.pairs_holm[0, place]).text} once all {len(board.pairs) // 2} "
                "pairs are corrected for."
            )


def _metric_title(metric: Metric) -> str:
    return "MAP" if metric == "map" else "accuracy (%)"


def _notes(boards: Sequence[Board]) -> Iterator[str]:
    yield from mark_notes(boards)
    rows = (row for board in boards for row in board.rows)
    yield from dict.fromkeys(f"{r.entry.manifest.system} has {r.unsaid}." for r in rows if r.unsaid)
    for board in boards:
        largest = max(len(run.exam) for row in board.rows for run in row.runs)
        if largest > len(board.exam):
            yield (
                f"{board.title}: only the {len(board.exam):,} of {largest:,} questions that all "
                "runs share. Times are of whole runs."
            )


def _seed_note(board: Board, row: Row) -> str:
    scores = row.entry.seed_scores(board.metric)
    low, high, spread = (
        score_text(value, board.metric)
        for value in (scores.min(), scores.max(), scores.std(ddof=1))
    )
    return f"{row.label}: mean of {len(scores)} seeds, from {low} to {high} (SD {spread})."


def _unranked_table(runs: Sequence[Run]) -> Table:
    return make_table(
        "Not ranked",
        ["Run", "Exam", "Questions", "Accuracy", "Reason"],
        (
            [
                run.name,
                run.exam.title,
                len(run.exam),
                score_cell(float(measure(run).accuracy.mean()) if run.exam.key else None),
                "bare answers have no MAP" if run.exam.key else "no key: see evaluate --key",
            ]
            for run in runs
        ),
    )
