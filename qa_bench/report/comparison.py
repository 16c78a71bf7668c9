"""Two rows side by side: the paired test, what differs, and the questions that flipped."""

from collections.abc import Iterator
from dataclasses import replace

from qa_bench.evaluation.board import Board
from qa_bench.evaluation.questions import question_records
from qa_bench.evaluation.records import comparison_record, differing
from qa_bench.evaluation.statistics import differences
from qa_bench.report.columns import PARTIAL_WINS, board_notes, delta_cell, marked_score, seed_notes
from qa_bench.report.render import json_text, render
from qa_bench.report.table import (
    Cell,
    Table,
    Value,
    about_cell,
    counted,
    excerpt,
    make_table,
    record_table,
    score_cell,
    score_text,
)

_MOST_FLIPS = 10
_FLIPS = {
    "choice": {"Key": "answer", "A chose": "a_choice", "B chose": "b_choice"},
    "text": {"Reference": "answer_text", "A wrote": "a_choice_text", "B wrote": "b_choice_text"},
    "retrieval": {"Gold's ranks in A": "a_gold_ranks", "In B": "b_gold_ranks"},
}


def render_comparison(board: Board, format: str = "table") -> str:
    """What `qa-bench compare` prints. CSV is the row per question, and JSON holds everything."""
    if format == "json":
        return json_text(comparison_record(board))
    if format == "csv":
        return render([record_table(question_records(board))], format)
    names = (", ".join(run.name for run in row.runs) for row in board.given)
    differs = list(differing(*board.given))
    notes = [] if differs else ["Their inputs are the same."]
    inputs = make_table("What differs", ["Input", "A", "B"], [("run", *names), *differs], notes)
    return render([_test(board), inputs, *_flips(board)], format)


def _test(board: Board) -> Table:
    (a, b), lead = board.given, board.lead
    test = board.pair(a, b)
    others = [measure for measure in board.measures if measure != lead]
    rows: list[list[Cell | Value]] = []
    for row, wins in ((a, test.wins), (b, test.losses)):
        score = marked_score(board, row, ranked=False)
        more = (score_cell(row.mean(measure), measure) for measure in others)
        rows.append([f"{row.setup}: {row.label}", score, wins, *more])
    gaps = (delta_cell(own, m) if (own := board.tests(m).get(a)) else None for m in others)
    rows.append(["A - B", replace(delta_cell(test, lead), marks=""), None, *gaps])
    name, ahead = ("A", a) if test.delta > 0 else ("B", b)
    better = f"{name} is {'higher, but is a ceiling' if ahead in board.ceilings else 'better'}"
    found = better if test.sign else "They cannot be told apart"
    p = f"p = {test.p:.3g}" if test.p > 1e-300 else "p < 1e-300"
    notes = [f"{found}: {p}, by the paired sign-flip test."]
    notes += [*board_notes([board], ranked=False), *seed_notes(board)]
    if (differences(a.values(lead), b.values(lead)) % 1).any():
        notes.append(PARTIAL_WINS)
    if test.detectable is None:
        units = "questions" if board.clusters is None else "passages"
        notes.append(f"They disagree on too few {units} to show any gap with 80% power.")
    else:
        gap = score_text(test.detectable, lead) + " points" * lead.share
        notes.append(f"The smallest gap that this pair could show with 80% power is {gap}.")
    if test.needed:
        needed = about_cell(test.needed).text
        notes.append(f"A true gap of the size seen needs about {needed} questions for that power.")
    headers = ["System", f"{lead.title} (95% CI)", "Questions won", *(m.title for m in others)]
    title = f"{board.exam.title}: {counted(len(board.exam), 'question')}"
    return make_table(title, headers, rows, notes)


def _flips(board: Board) -> Iterator[Table]:
    """For each side, the questions that it won, the clearest first."""
    records = sorted(question_records(board), key=lambda record: -abs(record["difference"]))
    task = "retrieval" if board.lead.of == "passages" else board.exam.task
    fields = {"Question": "id", **_FLIPS[task], "Stem": "stem"}
    more = f"The first {_MOST_FLIPS} are shown. --output FILE.csv writes every question."
    for row in board.given:
        if won := [record for record in records if record["winner"] == row.setup.lower()]:
            title = f"{row.setup} ({row.label}) did better on {counted(len(won), 'question')}"
            texts = (map(record.get, fields.values()) for record in won[:_MOST_FLIPS])
            cells = ([excerpt(text, 120) if text else None for text in own] for own in texts)
            yield make_table(title, list(fields), cells, [more] * (len(won) > _MOST_FLIPS))
