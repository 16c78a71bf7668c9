"""A leaderboard for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

from qa_bench.evaluation.labels import called
from qa_bench.evaluation.leaderboard import Board, Leaderboard, Row
from qa_bench.evaluation.metrics import METRIC_NAMES, gives_sets, has_metric, measure, scored_exam
from qa_bench.evaluation.retrieval import MEASURES
from qa_bench.evaluation.slices import Slice
from qa_bench.evaluation.statistics import ALPHA
from qa_bench.report.formats.json import json_text
from qa_bench.report.render import format_name, render
from qa_bench.report.table import Cell, Table, Value, make_table, notes_once, record_table
from qa_bench.report.tables.evidence import held_text, reading_table, verdict_table
from qa_bench.report.tables.figures import (
    cost_cell,
    counted,
    decimal_cell,
    metric_title,
    p_cell,
    score_cell,
    score_text,
    share_cell,
    time_cell,
)
from qa_bench.report.tables.layout import PLAIN, Columns, Layout, column_table
from qa_bench.report.tables.leaderboard_records import (
    disputed_notes,
    flat_table,
    leaderboard_records,
)
from qa_bench.report.tables.marks import (
    exact_notes,
    mark_notes,
    marks,
    passage_notes,
    shared_notes,
)
from qa_bench.report.tables.paired import paired_columns
from qa_bench.report.tables.rotation import rotation_table
from qa_bench.run import Run

UNTESTED_SLICES = "Slices are not tested: the fewer the questions, the more of a gap is noise."
_MOST_SLICE_COLUMNS = 12


def render_leaderboard(
    leaderboard: Leaderboard, format: str = "table", layout: Layout = PLAIN
) -> str:
    """What `qa-bench leaderboard` prints. CSV and JSON hold every exam's rows in one list."""
    format = format_name(format)
    if format == "json":
        return json_text(leaderboard_records(leaderboard, layout))
    if format == "csv":
        return render([flat_table(leaderboard, layout)], format)
    return render(leaderboard_tables(leaderboard, layout), format)


def leaderboard_tables(leaderboard: Leaderboard, layout: Layout = PLAIN) -> list[Table]:
    """One exam is one table. Several stand side by side, with each one's comparisons below."""
    boards, tables = leaderboard.boards, []
    for alike in by_stage(boards):
        several = len(alike) > 1
        tables += [overview_table(alike, layout)] if several else []
        tables += [board_table(board, layout, brief=several) for board in alike]
    tables += [table for board in boards for table in explaining_tables(board, layout)]
    tables += [slice_table(b, parts, layout) for b in boards for parts in b.slices.values()]
    tables += [_unranked_table(leaderboard.unranked)] if leaderboard.unranked else []
    return layout.captioned(notes_once(table for table in tables if len(table.columns) > 1))


def by_stage(boards: Sequence[Board]) -> list[list[Board]]:
    """The boards of systems, and those of retrievals, which never share a table."""
    groups = ([b for b in boards if b.is_retrieval == kind] for kind in (False, True))
    return list(filter(None, groups))


def explaining_tables(
    board: Board, layout: Layout = PLAIN, *, reading: bool = False
) -> list[Table]:
    """Where answers were lost, and what the options' order does."""
    tables = [verdict_table(board, layout), rotation_table(board, layout)]
    if reading or board.verdicts or "recall" in layout.names:
        tables.insert(0, reading_table(board, layout))
    return list(filter(None, tables))


def _heading(board: Board) -> str:
    return "Retriever" if board.is_retrieval else "System"


def overview_table(boards: Sequence[Board], layout: Layout = PLAIN) -> Table:
    """Systems by exams: for one dataset, dev beside test as in the paper's Table 1."""
    # The fullest board sets the order, and test does where it is as full as dev.
    leaders = sorted(boards, key=lambda board: (-len(board.rows), board.exam.split != "test"))
    labels = {r.setup: r.label for r in layout.ordered(r for b in leaders for r in b.rows)}
    cells = [{row.setup: _score(board, row, layout) for row in board.rows} for board in boards]
    datasets, metrics = {b.exam.name for b in boards}, {b.metric for b in boards}
    dataset = f"{boards[0].exam.name} " if len(datasets) == 1 else ""
    headers = [
        board.title.removeprefix(dataset)
        + f" {METRIC_NAMES[board.metric]}" * (len(metrics) > 1 and board.metric != "accuracy")
        + f" (n={len(board.exam):,})"
        for board in boards
    ]
    measured = " or ".join(map(metric_title, sorted(metrics)))
    notes = list(dict.fromkeys(_notes(boards)))
    if max(Counter(board.title.partition(" #")[0] for board in boards).values()) > 1:
        notes.append(
            "Columns of one name differ in their questions or key. --common compares them on what "
            "they share."
        )
    return make_table(
        f"{dataset.strip() or 'Systems by exams'}: {measured}"
        + " with 95% intervals" * layout.intervals,
        [_heading(boards[0]), *headers],
        ([label, *(column.get(setup) for column in cells)] for setup, label in labels.items()),
        notes,
    )


def board_table(board: Board, layout: Layout = PLAIN, *, brief: bool = False) -> Table:
    """One exam's ranking. `brief` leaves out what `overview_table` has already said."""
    rows = layout.ordered(board.rows)
    first: dict[str, Sequence[Cell | Value]] = {_heading(board): [row.label for row in rows]}
    if not brief:
        first[layout.header(METRIC_NAMES[board.metric])] = [_score(board, r, layout) for r in rows]
    notes = [] if brief else list(dict.fromkeys(_notes([board])))
    columns = Columns()
    if board.metric == "exact":
        columns.add("accuracy", "Accuracy", [score_cell(_mean(row, "accuracy")) for row in rows])
    if len(rows) > 1:
        tests = [
            (r.versus, r.p_holm) if r.versus and r.p_holm is not None else "baseline" for r in rows
        ]
        remarks = list(_two_families(board))
        if board.several_lucenes:
            remarks.append("Several rows are Lucene's, so the best row is the baseline by default.")
        columns |= paired_columns(tests, board.baseline.label, board.metric, layout, remarks)
    columns |= _ranking_columns(rows) if board.is_retrieval else _answer_columns(board, rows)
    columns |= _cost_columns(rows)
    table = column_table(
        f"{board.title}: {counted(len(board.exam), 'question')}", first, columns, layout
    )
    seeds = [_seed_note(board, row, brief) for row in rows if len(row.runs) > 1]
    return replace(table, notes=(*notes, *table.notes, *seeds))


def slice_table(board: Board, parts: Sequence[Slice], layout: Layout = PLAIN) -> Table:
    """Each row's score on each slice. Many slices run down the page rather than across it."""
    exam = f"{board.title} (n={len(board.exam):,})"
    title = f"{exam}: {metric_title(board.metric)} by {parts[0].field}"
    rows = layout.ordered(board.rows)
    grid = [
        [
            score_cell(float(row.values[p.places].mean()) if len(p) else None, board.metric)
            for p in parts
        ]
        for row in rows
    ]
    labels = [row.label for row in rows]
    notes = slice_notes(board, [parts[0].field])
    if len(parts) > _MOST_SLICE_COLUMNS:
        down = zip(parts, zip(*grid, strict=True), strict=True)
        headers = [parts[0].field, "Questions", *labels]
        return make_table(title, headers, ([p.name, len(p), *cells] for p, cells in down), notes)
    headers = [_heading(board), *(f"{part.name} (n={len(part):,})" for part in parts)]
    across = zip(labels, grid, strict=True)
    return make_table(title, headers, ([label, *cells] for label, cells in across), notes)


def slice_notes(board: Board, fields: Iterable[str]) -> list[str]:
    return [UNTESTED_SLICES, *disputed_notes(board, fields)]


def _score(board: Board, row: Row, layout: Layout) -> Cell:
    cell = score_cell(row.score, board.metric, row.interval if layout.intervals else None)
    symbols = marks(board, row)
    return replace(cell, marks=symbols, strong="*" in symbols)


def _ranking_columns(rows: Sequence[Row]) -> Columns:
    columns = Columns()
    for name in MEASURES[1:]:
        columns.add(name.lower(), name, [decimal_cell(row.entry.measures[name]) for row in rows])
    return columns


def _answer_columns(board: Board, rows: Sequence[Row]) -> Columns:
    columns = Columns()
    if any(recalls := [row.entry.recall is not None for row in rows]):
        meaning = "Recall: the share (%) of a question's gold evidence that was read."
        held = ((r.label, held_text(r.runs[0])) for r in compress(rows, recalls) if _lacks_gold(r))
        notes = [meaning, *shared_notes((label, f"{text}.") for label, text in held)]
        columns.add("recall", "Recall", [score_cell(row.entry.recall) for row in rows], notes)
    if board.metric == "map":
        columns.add("accuracy", "P@1", [decimal_cell(_mean(row, "accuracy")) for row in rows])
    else:
        columns.add("map", "MAP", [score_cell(_mean(r, "map"), "map") for r in rows], usual=False)
    columns.add("ties", "Ties", [share_cell(float(r.entry.outcomes.tied.mean())) for r in rows])
    ranks = [decimal_cell(_mean(row, "mrr")) for row in rows]
    meaning = "MRR ranks each question's options, not retrieved passages."
    columns.add("mrr", "MRR", ranks, [meaning] * any(cell.value is not None for cell in ranks))
    return columns


def _lacks_gold(row: Row) -> bool:
    """Whether some of the exam's gold evidence, or some question, goes unmeasured."""
    run, gold = row.runs[0], row.entry.manifest.gold
    return gold is not None and (gold.held < gold.pieces or len(run.gold) < len(run.exam))


def _cost_columns(rows: Sequence[Row]) -> Columns:
    columns = Columns()
    if any(used := [row.entry.tokens for row in rows]):
        cells = [own and Cell(sum(own), f"{own.input:,} + {own.output:,}") for own in used]
        columns.add("tokens", "Tokens in + out", cells)
    if any(row.entry.cost is not None for row in rows):
        columns.add("cost", "Cost", [cost_cell(row.entry.cost) for row in rows])
    trained = sum(bool(run.manifest.inputs.train) for row in rows for run in row.runs)
    columns.add(
        "time",
        "Time",
        [time_cell(row.entry.seconds) if row.entry.seconds else None for row in rows],
        ["Time leaves out what an earlier run had cached, such as word vectors."] * (trained > 1),
    )
    return columns


def _mean(row: Row, figure: str) -> float | None:
    known = has_metric(row.runs[0], figure)
    return float(getattr(row.entry.outcomes, figure).mean()) if known else None


def _two_families(board: Board) -> Iterator[str]:
    """Say why a row can differ from the best in the Holm column, and still be marked as level."""
    best, kept = board.rows[0], {}
    for place, row in enumerate(board.rows[1:], 1):
        p_holm = row.p_holm if best is board.baseline else row is board.baseline and best.p_holm
        if row.with_best and p_holm and p_holm <= ALPHA:
            kept[place] = row.label
    corrected = f"once all {len(board.pairs):,} pairs are corrected for."
    if board.pairs.few:
        for place, label in kept.items():
            p = p_cell(board.pairs.holm[0, place]).text
            yield f"{label} keeps its * because its gap from {best.label} has p = {p} {corrected}"
    elif kept:
        yield f"A row with ▲ or ▼ keeps its * if it is level with the best {corrected}"


def _notes(boards: Sequence[Board]) -> Iterator[str]:
    yield from mark_notes(boards)
    yield from passage_notes(*(board.clusters for board in boards))
    by_exact = (board for board in boards if board.metric == "exact")
    yield from exact_notes([(row.label, row.entry) for board in by_exact for row in board.rows])
    rows = (row for board in boards for row in board.rows)
    yield from dict.fromkeys(
        f"{called(r.entry.manifest)} has {r.unsaid}." for r in rows if r.unsaid
    )
    for board in boards:
        if board.is_retrieval and _lacks_gold(board.baseline):
            yield f"{board.title}: {held_text(board.baseline.runs[0])}."
        largest = max(len(scored_exam(run)) for r in board.rows for run in r.runs + r.entry.copies)
        if largest > len(board.exam):
            yield (
                f"{board.title}: only the {len(board.exam):,} of {largest:,} questions that all "
                "runs share. Times are of whole runs."
            )


def _seed_note(board: Board, row: Row, among_others: bool) -> str:
    scores = row.entry.seed_scores(board.metric)
    low, high, spread = (
        score_text(value, board.metric)
        for value in (scores.min(), scores.max(), scores.std(ddof=1))
    )
    name = row.label + f" on {board.title}" * among_others
    return f"{name}: mean of {len(scores)} seeds, from {low} to {high} (SD {spread})."


def _unranked_table(runs: Sequence[Run]) -> Table:
    def record(run: Run) -> dict[str, Cell | Value]:
        answers = run.manifest.stage == "answers"
        outcomes, keyed = measure(run), answers and bool(run.exam.key)
        unkeyed = "no key: see evaluate --key" if answers else "no gold passages: see --evidence"
        sets = keyed and gives_sets(run)
        return {
            "Run": run.manifest.label or run.name,
            "Exam": run.exam.title,
            "Questions": len(run.exam),
            "Accuracy": score_cell(float(outcomes.accuracy.mean()) if keyed else None),
            **({"Exact": score_cell(float(outcomes.exact.mean()))} if sets else {}),
            "Reason": "bare answers have no MAP" if keyed else unkeyed,
        }

    return record_table(list(map(record, runs)), title="Not ranked")
