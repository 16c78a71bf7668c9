"""A leaderboard for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from qa_bench.evaluation.board import Board, Combined, judged_exam
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.measures import ACCURACY, MEASURES, RECALL, Measure
from qa_bench.evaluation.records import flat_records, leaderboard_records
from qa_bench.evaluation.rows import Row, grouped
from qa_bench.evaluation.slices import Slice
from qa_bench.progress import log
from qa_bench.report.columns import (
    PLAIN,
    SIGNS,
    Choice,
    Layout,
    board_notes,
    column_table,
    held_text,
    marked_score,
    marks,
    paired_columns,
    seed_notes,
    shared_notes,
    signs_note,
    with_sign,
)
from qa_bench.report.explaining import explaining_tables
from qa_bench.report.render import json_text, render
from qa_bench.report.table import (
    Cell,
    Table,
    Value,
    cost_cell,
    counted,
    decimal_cell,
    make_table,
    measure_title,
    notes_once,
    record_table,
    score_cell,
    score_phrase,
    share_cell,
    time_cell,
)
from qa_bench.run import called
from qa_bench.runs.recipes import is_on_own_corpus

_MOST_SLICE_COLUMNS = 6


def render_leaderboard(
    leaderboard: Leaderboard, format: str = "table", layout: Layout = PLAIN
) -> str:
    """What `qa-bench leaderboard` prints. CSV and JSON hold every exam's rows in one list."""
    if format not in ("json", "csv"):
        return render(leaderboard_tables(leaderboard, layout), format)
    for board in leaderboard.boards:
        for note in _disputes(board, board.slices):
            log.warning("Warning: %s", note)
    if format == "json":
        return json_text(leaderboard_records(leaderboard, layout.order))
    return render([record_table(flat_records(leaderboard, layout.order))], format)


def leaderboard_tables(leaderboard: Leaderboard, layout: Layout = PLAIN) -> list[Table]:
    """One exam is one table. Several stand side by side, with each one's comparisons below."""
    boards, tables = leaderboard.boards, []
    for alike in _by_kind(leaderboard):
        tables += [overview_table(alike, layout)] if alike[1:] else []
        tables += [board_table(board, layout, brief=bool(alike[1:])) for board in alike]
    tables += [table for board in boards for table in explaining_tables(board, layout)]
    tables += [slice_table(b, parts, layout) for b in boards for parts in b.slices.values()]
    tables += [_unscored_table(leaderboard.unscored)] if leaderboard.unscored else []
    return layout.captioned(notes_once(table for table in tables if len(table.columns) > 1))


def overview_tables(leaderboard: Leaderboard, layout: Layout = PLAIN) -> list[Table]:
    tables = [overview_table(alike, layout) for alike in _by_kind(leaderboard) if alike[1:]]
    return [*tables, *(board_table(mean, layout) for mean in leaderboard.means)]


def _by_kind(leaderboard: Leaderboard) -> list[list[Board]]:
    boards = sorted([*leaderboard.boards, *leaderboard.means], key=lambda board: board.lead.of)
    return grouped(boards, lambda board: (board.lead.of, bool(board.outdated)))


def _heading(board: Board) -> str:
    return "Retriever" if board.lead.of == "passages" else "System"


def overview_table(boards: Sequence[Board], layout: Layout = PLAIN) -> Table:
    """Systems by exams: for one dataset, dev beside test as in the paper's Table 1."""
    exams = [board for board in boards if not isinstance(board, Combined)]
    # The fullest board sets the order, and test does where it is as full as dev.
    leaders = sorted(boards, key=lambda b: (-len(b.rows), b in exams, b.exam.split != "test"))
    labels = {row.setup: row.label for board in leaders for row in layout.ordered(board)}
    leads, datasets = {b.lead.name: b.lead for b in boards}, {b.exam.name for b in exams}
    dataset = f"{boards[0].exam.name} " if len(datasets) == 1 else ""

    def header(board: Board) -> str:
        title = board.title.removeprefix(dataset).replace(" retrieval", "")
        lead = f" {board.lead.title}" * (len(leads) > 1 and board.lead != ACCURACY)
        return f"{title}{lead} (n={len(board.exam):,})" if board in exams else f"Mean{lead}"

    # Where the baseline has no run, another row stands in for it, which this table cannot say.
    tested = [board for board in boards if any(row.setup in board.against for row in board.rows)]

    def cell(board: Board, row: Row) -> Cell:
        test = board.tests().get(row) if board in tested else None
        return with_sign(marked_score(board, row, layout), test)

    cells = [{row.setup: cell(board, row) for row in board.rows} for board in boards]
    notes = _notes(boards)
    if any(set(cell.marks) & set(SIGNS) for column in cells for cell in column.values()):
        notes.append(signs_note(tested[0].baseline.label))
    if len(exams) < len(boards):
        notes.append("Mean: each exam counts alike. A system that lacks one has no mean.")
    counting = {part for board in boards if isinstance(board, Combined) for part in board.parts}
    if counting and (left := [header(board) for board in exams if board not in counting]):
        notes.append(f"Each exam counts once, so the mean leaves out {', '.join(left)}.")
    systems = grouped((row for board in exams for row in board.rows), lambda row: row.setup)
    searched = ((rows[0].label, text) for rows in systems if (text := _indexes_text(rows)))
    notes += shared_notes(searched, joint=" ")
    if max(Counter(board.title.partition(" #")[0] for board in boards).values()) > 1:
        notes.append(
            "Columns of one name differ in their questions or key. --common compares them on what "
            "they share."
        )
    measured = " or ".join(measure_title(leads[name]) for name in sorted(leads))
    return make_table(
        f"{dataset.strip() or 'Systems by exams'}: {measured}"
        + " with 95% intervals" * layout.intervals,
        [_heading(boards[0]), *map(header, boards)],
        ([label, *(column.get(setup) for column in cells)] for setup, label in labels.items()),
        notes,
    )


def _indexes_text(rows: Sequence[Row]) -> str:
    """Where a system searched another index for each exam, and not just the exam's own."""
    own = (row.manifest for row in rows)
    used = {m.inputs.index: m for m in own if m.inputs.index and not is_on_own_corpus(m)}
    each = ", ".join(f"{manifest.index} for {manifest.dataset}" for manifest in used.values())
    return f"searched different indexes: {each}." * (len(used) > 1)


def board_table(board: Board, layout: Layout = PLAIN, *, brief: bool = False) -> Table:
    """One exam's ranking. `brief` leaves out what `overview_table` has already said."""
    rows = layout.ordered(board)
    first: dict[str, Sequence[Cell | Value]] = {_heading(board): [row.label for row in rows]}
    if not brief:
        first[layout.header(board.lead.title)] = [marked_score(board, r, layout) for r in rows]
    others = [measure for measure in board.measures if measure != board.lead]
    for measure in others:
        cells = (score_cell(row.mean(measure), measure) for row in rows)
        first[measure.title] = list(map(with_sign, cells, map(board.tests(measure).get, rows)))
    columns = paired_columns(board, rows, layout) | dict(_other_columns(board, rows))
    title = f"{board.title}: {counted(len(board.exam), 'question')}"
    table = column_table(title, first, columns, layout, [] if brief else _notes([board]))
    notes = [*table.notes, *seed_notes(board, f" on {board.title}" * brief)]
    if board.rows[1:] and others:
        notes.append(f"Δ and p are of {board.lead.title}. Each other measure has its own ▲ ▼.")
    if board.defaults[1:]:
        notes.append("Several rows are Lucene's, so the best row is the baseline by default.")
    if any(t.sign and {row, board.baseline} <= board.with_best for row, t in board.tests().items()):
        notes.append("A row with ▲ or ▼ keeps its * if it is level with the best over all pairs.")
    return replace(table, notes=tuple(notes))


def _other_columns(board: Board, rows: Sequence[Row]) -> Iterator[tuple[str, Choice]]:
    shown = {measure.title for measure in (board.lead, *board.measures)}
    for measure in MEASURES.values():
        if measure.title in shown or not any(row.has(measure) for row in rows):
            continue
        cells = [_figure(row.mean(measure), measure) for row in rows]
        notes = [measure.meaning] * bool(measure.meaning)
        if measure == RECALL:
            notes += shared_notes(_held_notes(row for row in rows if row.has(RECALL)))
        title = "P@1" if measure == ACCURACY and board.lead.name == "map" else measure.title
        usual = measure.usual and not (board.measures and measure.of == board.lead.of)
        yield measure.name.lower(), Choice(title, cells, notes, usual)
    if any(waits := [row.manifest.latency for row in rows]):
        timed = [w and Cell(w[0], f"{1000 * w[0]:,.0f} / {1000 * w[1]:,.0f} ms") for w in waits]
        yield "latency", Choice("Latency", timed, ["Latency: the median and the 95th percentile."])
    if any(used := [row.tokens for row in rows]):
        tokens = [own and Cell(sum(own), f"{own.input:,} + {own.output:,}") for own in used]
        yield "tokens", Choice("Tokens in + out", tokens)
    if any(row.cost is not None for row in rows):
        yield "cost", Choice("Cost", [cost_cell(row.cost) for row in rows])
    trained = sum(bool(run.manifest.inputs.train) for run in board.runs)
    cached = ["Time leaves out what an earlier run had cached, such as word vectors."]
    times = [time_cell(row.seconds) if row.seconds else None for row in rows]
    yield "time", Choice("Time", times, cached * (trained > 1))


def _figure(value: float | None, measure: Measure) -> Cell:
    if value is not None and measure.name == "ties":
        return share_cell(value)
    return score_cell(value) if measure.share else decimal_cell(value)


def slice_table(board: Board, parts: Sequence[Slice], layout: Layout = PLAIN) -> Table:
    """Each row's score on each slice. Many slices run down the page rather than across it."""

    def cells(part: Slice) -> Iterator[Cell]:
        tests = board.tests(places=part.places)
        for row in layout.ordered(board):
            score = board.score(row, places=part.places)
            yield with_sign(layout.cell(score, board.lead), tests.get(row))

    field, labels = parts[0].field, [row.label for row in layout.ordered(board)]
    title = f"{board.title} (n={len(board.exam):,}): {measure_title(board.lead)} by {field}"
    notes = slice_notes(board, [field])
    if len(parts) > _MOST_SLICE_COLUMNS:
        rows: Iterable[list[Cell | Value]] = ([p.name, len(p), *cells(p)] for p in parts)
        return make_table(title, [field, "Questions", *labels], rows, notes)
    headers = [_heading(board), *(f"{part.name} (n={len(part):,})" for part in parts)]
    return make_table(title, headers, zip(labels, *map(cells, parts), strict=True), notes)


def slice_notes(board: Board, fields: Iterable[str]) -> list[str]:
    tested = (
        f"▲ ▼ Significantly above or below {board.baseline.label} within a slice. That is "
        "corrected over the rows, but not over the slices."
    )
    return [*[tested] * bool(board.rows[1:]), *_disputes(board, fields)]


def _disputes(board: Board, fields: Iterable[str]) -> Iterator[str]:
    for field in filter(board.disputed.get, fields):
        size = counted(board.disputed[field], "question")
        yield (
            f'The runs on {board.title} disagree about "{field}" for {size}. The newest run\'s '
            "values are used."
        )


def _held_notes(rows: Iterable[Row]) -> Iterator[tuple[str, str]]:
    """By label, where some of the gold evidence is missing, or some question goes unmeasured."""
    for row in rows:
        run, gold = row.runs[0], row.manifest.gold
        if gold and (gold.held < gold.pieces or gold.questions < len(run.exam)):
            yield row.label, f"{held_text(run)}."


def _notes(boards: Sequence[Board]) -> list[str]:
    boards = [board for board in boards if not (boards[1:] and isinstance(board, Combined))]
    notes = board_notes(boards)
    notes += (f"{called(r.manifest)} has {r.unsaid}." for b in boards for r in b.rows if r.unsaid)
    for board in (board for board in boards if not isinstance(board, Combined)):
        if board.lead.of == "passages":
            held = list(_held_notes(board.rows))
            alike = len({text for _, text in held}) == 1 and len(held) == len(board.rows)
            notes += shared_notes((board.title if alike else label, text) for label, text in held)
        largest = max(len(judged_exam([run])) for row in board.rows for run in row.all_runs)
        if largest > len(board.exam):
            size = f"{len(board.exam):,} of {largest:,} questions"
            notes.append(f"{board.title}: only {size} are compared. Times are of whole runs.")
    return list(dict.fromkeys(notes))


def _unscored_table(boards: Sequence[Board]) -> Table:
    why = {"answers": "no key: see evaluate --key", "passages": "no gold passages: see --evidence"}
    rows = (
        (row.manifest.label or row.runs[0].name, b.exam.title, len(b.exam), why[b.lead.of])
        for b in boards
        for row in b.given
    )
    return make_table("Not ranked", ["Run", "Exam", "Questions", "Reason"], rows)


def lead_sentence(board: Board) -> str:
    """What follows the label of the best row."""
    best, lead = board.rows[0], board.lead
    is_ceiling = best in board.ceilings
    rivals = [] if is_ceiling else [row for row in board.rows[1:] if row not in board.ceilings]
    level = [board.short(row) for row in rivals if row in board.with_best]
    score = score_phrase(best.mean(lead) or 0, lead)
    score += f" {measure_title(lead).removesuffix(' (%)')}" * (lead != ACCURACY)
    first = f"scores highest, at {score}" if rivals else f"scores {score}"
    if level:
        others = " or from ".join(level) if len(level) < 3 else f"{len(level)} other systems"
        first += f", but cannot be told from {others}"
        first += " once every pair is corrected for" * (len(board.rows) > 2)
    elif rivals:
        first += ", and its lead over every other system passes the paired test"
    more = {
        "It cannot be told from chance": board.at_chance(best),
        "That is below chance": board.below_chance(best),
        "It is a ceiling, and no result of a real system": is_ceiling,
        "Ceilings (^) are not in the running": board.ceilings and not is_ceiling,
        "Its settings were chosen by this score": best.tuned,
        "Read its note (!)": "!" in marks(board, best),
    }
    return ". ".join([first, *(text for text, holds in more.items() if holds)]) + "."
