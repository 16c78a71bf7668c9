"""The symbols beside a score or a difference, and the footnotes that explain them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from qa_bench.evaluation.entries import Entry
from qa_bench.evaluation.leaderboard import Board, Row
from qa_bench.evaluation.metrics import gives_sets
from qa_bench.evaluation.statistics import ALPHA, FEWEST_CLUSTERS, Clusters, count
from qa_bench.report.tables.figures import counted, score_text

MEANINGS = {
    "*": "The best, or cannot be told from it",
    "~": "Cannot be told from chance",
    "↓": "Below chance",
    "^": "A ceiling, never the best: it was given the gold evidence or the key",
    "†": "Tuned: its settings were chosen by this score, which flatters it",
    "!": "Has a caveat in the leaderboard",
}
TUNED_NOTE = f"† {MEANINGS['†']}."
CEILING_NOTE = f"^ {MEANINGS['^']}."
PARTIAL_WINS = (
    "A win may be by part of a mark, as where options tie or seeds differ. The test weighs each "
    "by its size."
)
BY_PASSAGE = (
    "Questions about one reading passage are not independent, so intervals and tests take the "
    "passage as the unit."
)
EXACT = (
    "Exact: the share of questions answered with just the right set of options. Accuracy asks "
    "only whether the options given are right."
)


def marks(board: Board, row: Row) -> str:
    """The symbols that stand beside a row's score."""
    shown = {
        "*": row.with_best and len(board.rows) > 1,
        "~": row.at_chance,
        "↓": row.below_chance,
        "^": row.ceiling and not row.entry.manifest.ceiling,
    }
    return "".join(mark for mark, applies in shown.items() if applies) + entry_marks(row.entry)


def entry_marks(entry: Entry) -> str:
    """Those that qualify a score in any table, whatever it is ranked against."""
    return (
        "^" * entry.manifest.ceiling
        + "†" * entry.tuned
        + "!" * bool(entry.caveats or entry.missing)
    )


def mark_notes(boards: Sequence[Board]) -> Iterator[str]:
    """What the marks on these boards mean."""
    if any("*" in marks(board, row) for board in boards for row in board.rows):
        yield f"* {MEANINGS['*']} (Holm over all pairs of rows, at {ALPHA:.0%})."
    for mark in "~↓":
        levels = {
            board.title: score_text(board.chance, board.metric)
            for board in boards
            if board.chance is not None and any(mark in marks(board, row) for row in board.rows)
        }
        if len(set(levels.values())) == 1:
            yield f"{mark} {MEANINGS[mark]} ({levels.popitem()[1]})."
        elif levels:
            each = ", ".join(f"{level} on {title}" for title, level in levels.items())
            yield f"{mark} {MEANINGS[mark]} ({each})."
    if any(row.ceiling for board in boards for row in board.rows):
        yield CEILING_NOTE
    yield from entry_notes([(row.label, row.entry) for board in boards for row in board.rows])


def entry_notes(labelled: Sequence[tuple[str, Entry]]) -> list[str]:
    """The footnotes of `entry_marks`."""
    caveats = [(label, caveat) for label, entry in labelled for caveat in entry.caveats]
    for label, entry in labelled:
        if entry.lacking:
            lacking = f"{counted(entry.lacking, 'question')} of {entry.runs[0].exam.title}"
            caveats.append((label, f"lacks {lacking}, counted as wrong."))
    tuned = any(entry.tuned for _, entry in labelled)
    ceiling = any(entry.manifest.ceiling for _, entry in labelled)
    return [CEILING_NOTE] * ceiling + [TUNED_NOTE] * tuned + shared_notes(caveats, "! ")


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
        notes.append(
            f"{mark}{text}" if text.startswith(f"{names} ") else f"{mark}{names}{joint}{text}"
        )
    return notes


def passage_notes(*exams: Clusters) -> Iterator[str]:
    """What the unit of the statistics is, where it is not the question."""
    if counts := list(filter(None, map(count, exams))):
        yield BY_PASSAGE
        if min(counts) < FEWEST_CLUSTERS:
            yield f"With under {FEWEST_CLUSTERS} passages, no difference can be significant."


def exact_notes(labelled: Sequence[tuple[str, Entry]]) -> Iterator[str]:
    """For rows that are scored by exact."""
    if labelled:
        yield EXACT
    single = "gives one option, so it is never exact where several are right."
    yield from shared_notes(
        (label, single)
        for label, entry in labelled
        if not gives_sets(run := entry.runs[0]) and max(map(len, (run.exam.key or {}).values())) > 1
    )
