"""What tables share: the user's layout, the columns to choose from, the marks and their notes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, starmap
from typing import NamedTuple

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.board import Board, Combined
from qa_bench.evaluation.measures import EXACT, MEASURES, Measure, agreement
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.statistics import ALPHA, FEWEST_CLUSTERS, POWER, Paired, Score, count
from qa_bench.exam import Exam
from qa_bench.report.table import (
    NOTHING,
    Cell,
    Table,
    Value,
    about_cell,
    counted,
    excerpt,
    make_table,
    p_cell,
    percent,
    score_cell,
    score_text,
)
from qa_bench.run import Run, gives_sets

MEANINGS = {
    "*": "The best, or cannot be told from it",
    "~": "Cannot be told from chance",
    "↓": "Below chance",
    "^": "A ceiling, never the best: it was given the gold evidence or the key",
    "†": "Tuned: its settings were chosen by this score, which flatters it",
    "!": "Has a caveat in the leaderboard",
}
SIGNS = ("", "▲", "▼")
PARTIAL_WINS = (
    "A win may be by part of a mark, as where options tie or seeds differ. The test weighs each "
    "by its size."
)
_FLATTERED = (
    "Generated questions flatter RM3 or, if each has one gold passage, any search by words alone. "
    "Its lead over another retriever is not marked as significant, whatever p is."
)
_CLUSTERED = (
    "Questions about one reading passage are not independent, so intervals and tests take the "
    "passage as the unit."
)
_TOO_FEW = f"With under {FEWEST_CLUSTERS} passages, no difference can be significant."
_ORDERS = ("score", "given")
_COLUMNS = "score ci delta p holm detectable needed time tokens cost latency"
_POWER = (
    "Detectable: the smallest true Δ that this many questions could show. Needed: about how many "
    f"questions the Δ seen needs. Both are for {POWER:.0%} power, before Holm's correction."
)


@dataclass(frozen=True)
class Layout:
    order: str = "score"
    show: Sequence[str] = ()
    """The columns beside the score, perhaps several in one text. `ci` stands for the intervals."""
    caption: str | None = None
    latex_label: str | None = None

    def __post_init__(self) -> None:
        if self.order not in _ORDERS:
            raise unknown("order", self.order, _ORDERS)
        known = [*_COLUMNS.split(), *map(str.lower, MEASURES)]
        for name in (name for name in self.names if name not in known):
            raise QABenchError(f"{unknown('column', name, known)} --measure adds any other.")
        if self.latex_label and not re.fullmatch(r"[\w:./+-]+", self.latex_label, re.ASCII):
            raise QABenchError(
                f'"{self.latex_label}" cannot be a LaTeX label. Use letters, digits and : . - _, '
                "as in tab:main."
            )

    @property
    def names(self) -> list[str]:
        return re.findall(r"[^\s,]+", " ".join(self.show).lower())

    @property
    def intervals(self) -> bool:
        return not self.names or "ci" in self.names

    def header(self, name: str) -> str:
        """For a column of figures that have intervals."""
        return name + " (95% CI)" * self.intervals

    def cell(self, score: Score | None, measure: Measure) -> Cell:
        interval = score.interval if score and self.intervals else None
        return score_cell(score and score.value, measure, interval)

    def ordered(self, board: Board) -> Sequence[Row]:
        return board.given if self.order == "given" else board.rows

    def labelled(self, tables: Sequence[Table], suffix: str = "") -> list[Table]:
        label = self.latex_label and self.latex_label + re.sub(r"[^a-z0-9-]", "", suffix)
        return [replace(table, latex_label=label) for table in tables]

    def captioned(self, tables: Sequence[Table]) -> list[Table]:
        """The caption is the first table's. Its title says what was measured, so it is kept."""
        tables = self.labelled(tables)
        if self.caption and tables:
            notes = (f"{tables[0].title}.", *tables[0].notes)
            tables[0] = replace(tables[0], title=self.caption, notes=notes)
        return tables


PLAIN = Layout()


class Choice(NamedTuple):
    """A column that a table could have. Its `notes` are shown only with it."""

    header: str
    cells: Sequence[Cell | Value]
    notes: Sequence[str] = ()
    usual: bool = True


def column_table(
    title: str,
    leading: Mapping[str, Sequence[Cell | Value]],
    columns: Mapping[str, Choice],
    layout: Layout,
    notes: Iterable[str] = (),
) -> Table:
    """The leading columns, by header, and then those that the layout chooses by name."""
    names = layout.names or [name for name, column in columns.items() if column.usual]
    shown = [columns[name] for name in dict.fromkeys(names) if name in columns]
    return make_table(
        title,
        [*leading, *(column.header for column in shown)],
        zip(*leading.values(), *(column.cells for column in shown), strict=True),
        dict.fromkeys([*notes, *(note for column in shown for note in column.notes)]),
    )


def paired_columns(
    board: Board, rows: Sequence[Row | None], layout: Layout = PLAIN, reference: str = ""
) -> dict[str, Choice]:
    """Each row against the baseline. Power is usual only where a difference is not significant."""
    tests, lead, reference = board.tests(), board.lead, reference or board.baseline.label
    if not tests:
        return {}

    def cells(cell: Callable[[Paired], Cell], word: str = NOTHING) -> list[Cell]:
        return [cell(tests[r]) if r in tests else Cell(None, word if r else NOTHING) for r in rows]

    method = [
        f"Δ and p: paired sign-flip test against {reference}. Holm: p, and Δ's interval, corrected "
        f"over this table's {counted(len(tests), 'other row')}."
    ]
    signs = [test.sign for test in tests.values()]
    deltas = cells(lambda test: delta_cell(test, lead, layout), "baseline")
    detectable = cells(lambda test: score_cell(test.detectable, lead))
    needed = cells(lambda test: about_cell(test.needed))
    return {
        "delta": Choice(layout.header("Δ"), deltas, [signs_note(reference)] * any(signs) + method),
        "p": Choice("p", cells(lambda test: p_cell(test.p)), method),
        "holm": Choice("Holm", cells(lambda test: p_cell(test.p_holm)), method),
        "detectable": Choice("Detectable", detectable, [_POWER], not all(signs)),
        "needed": Choice("Needed", needed, [_POWER], not all(signs)),
    }


def signs_note(reference: str) -> str:
    return f"▲ ▼ Significantly above or below {reference} (Holm ≤ {ALPHA:g})."


def with_sign(cell: Cell, test: Paired | None) -> Cell:
    return replace(cell, marks=cell.marks + SIGNS[test.sign]) if test else cell


def delta_cell(test: Paired, measure: Measure, layout: Layout = PLAIN) -> Cell:
    cell = score_cell(test.delta, measure, test.interval if layout.intervals else None, signed=True)
    return with_sign(cell, test)


def marked_score(board: Board, row: Row, layout: Layout = PLAIN, *, ranked: bool = True) -> Cell:
    if not (score := board.score(row)):
        return Cell(None, "no key")
    symbols = marks(board, row, ranked=ranked)
    return replace(layout.cell(score, board.lead), marks=symbols, strong="*" in symbols)


def marks(board: Board, row: Row, *, ranked: bool = True) -> str:
    """The symbols beside a row's score. Some of them only a ranking has."""
    shown = {
        "*": ranked and len(board.rows) > 1 and row in board.with_best,
        "~": ranked and board.at_chance(row),
        "↓": ranked and board.below_chance(row),
        "^": row in board.ceilings,
        "†": row.tuned,
        "!": row.caveats or row.missing,
    }
    return "".join(mark for mark, applies in shown.items() if applies)


def board_notes(boards: Sequence[Board], *, ranked: bool = True) -> list[str]:
    """What the marks on these boards mean, and all else that must stand beside their scores."""
    rows = [(board, row) for board in boards for row in board.rows]
    notes = list(_mark_notes(boards, ranked))
    caveats = [(row.label, caveat) for _, row in rows for caveat in row.caveats]
    for board, row in rows:
        if row.absent:
            lacking = f"{counted(row.absent, 'question')} of {board.exam.title}"
            caveats.append((row.label, f"lacks {lacking}, counted as wrong."))
    notes += shared_notes(caveats, "! ")
    if counts := list(filter(None, (count(board.clusters) for board in boards))):
        notes += [_CLUSTERED, _TOO_FEW] if min(counts) < FEWEST_CLUSTERS else [_CLUSTERED]
    single = "gives one option, so it is never exact where several are right."
    sets = [row for board, row in rows if board.lead == EXACT and not gives_sets(row.runs[0])]
    notes += [board.lead.meaning for board in boards if board.lead.meaning]
    notes += shared_notes((row.label, single) for row in sets)
    notes += shared_notes((r.label, text) for _, r in rows if (text := agreement_text(r.runs)))
    for board in boards:
        notes += exam_notes(board.exam)
        if board.exam.is_generated and any(starmap(board.flatters, permutations(board.rows, 2))):
            notes.append(_FLATTERED)
        notes += (f"{board.title}: {why}. Run those again." for why in board.outdated)
    return list(dict.fromkeys(notes))


def _mark_notes(boards: Sequence[Board], ranked: bool) -> Iterator[str]:
    used = {b: "".join(marks(b, row, ranked=ranked) for row in b.rows) for b in boards}
    for mark in "*~↓^†":
        if marked := [board for board in boards if mark in used[board]]:
            detail = f" (Holm over all pairs of rows, at {ALPHA:.0%})" * (mark == "*")
            if mark in "~↓":
                levels = {b.title: score_text(b.chance or 0, b.lead) for b in marked}
                distinct = set(levels.values())
                each = (f"{level} on {title}" for title, level in levels.items())
                detail = f" ({', '.join(each if len(distinct) > 1 else distinct)})"
            yield f"{mark} {MEANINGS[mark]}{detail}."


def agreement_text(runs: Sequence[Run]) -> str:
    if not (found := agreement(runs)):
        return ""
    share, size = found
    return f"the judge agreed with {percent(share)} of your {size:,} verdicts, which win."


def exam_notes(exam: Exam) -> Iterator[str]:
    if exam.is_generated:
        yield f"{exam.title}: its questions and gold are model-written and model-labelled."
    if exam.is_shortened:
        yield f"{exam.title} is a shortened exam. These scores are of its questions, not the whole."


def seed_notes(board: Board, place: str = "") -> Iterator[str]:
    for row in (row for row in board.rows if row.runs[1:] and not isinstance(board, Combined)):
        scores = row.seed_scores(board.lead)
        figures = min(scores), max(scores), scores.std(ddof=1)
        low, high, sd = (score_text(figure, board.lead) for figure in figures)
        yield f"{row.label}{place}: mean of {len(scores)} seeds, from {low} to {high} (SD {sd})."


def shared_notes(
    labelled: Iterable[tuple[str, str]], mark: str = "", joint: str = ": "
) -> list[str]:
    """Each text once, after the labels of all the rows that it is about."""
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for label, text in labelled:
        about[text][label] = None
    notes = []
    for text, labels in about.items():
        names = ("; " if any("," in label for label in labels) else ", ").join(labels)
        notes.append(mark + (text if text.startswith(f"{names} ") else f"{names}{joint}{text}"))
    return notes


def held_text(run: Run) -> str:
    """How much of the gold evidence its corpus holds, for a run on an exam that has some."""
    gold = run.manifest.gold
    assert gold is not None
    pieces = f"{counted(gold.pieces, 'piece')} of gold evidence"
    held = f"the corpus holds {gold.held:,} of {pieces}"
    if run.manifest.index is None:
        held = f"no index was searched, so {pieces} are taken on trust"
    elif lacking := [piece.text or piece.id for own in run.lacking.values() for piece in own]:
        names = ", ".join(excerpt(name, 40).text for name in list(dict.fromkeys(lacking))[:3])
        held += f", and the rest are misses ({names}{', …' * (len(lacking) > 3)})"
    return f"{held}; {len(run.qrels):,} of {counted(len(run.exam), 'question')} judged"
