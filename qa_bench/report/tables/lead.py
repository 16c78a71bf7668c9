"""A board's result in a sentence."""

from qa_bench.evaluation.leaderboard import Board
from qa_bench.report.tables.figures import score_text
from qa_bench.report.tables.marks import marks

_UNITS = {"map": " MAP", "exact": "% exact", "accuracy": "%"}


def lead(board: Board) -> str:
    """What follows the label of the best row."""
    best = board.rows[0]
    rivals = [] if best.ceiling else [row for row in board.rows[1:] if not row.ceiling]
    level = [row.label for row in rivals if row.with_best]
    score = score_text(best.score, board.metric) + _UNITS[board.metric]
    first = f"scores highest, at {score}" if rivals else f"scores {score}"
    if level:
        others = " or from ".join(level) if len(level) < 3 else f"{len(level)} other systems"
        first += f", but cannot be told from {others}"
        first += " once every pair is corrected for" * (len(board.rows) > 2)
    elif rivals:
        first += ", and its lead over every other system passes the paired test"
    more = {
        "It cannot be told from chance": best.at_chance,
        "That is below chance": best.below_chance,
        "It is a ceiling, and no result of a real system": best.ceiling,
        "Ceilings (^) are not in the running": board.rows[-1].ceiling and not best.ceiling,
        "Its settings were chosen by this score": best.entry.tuned,
        "Read its note (!)": "!" in marks(board, best),
    }
    return ". ".join([first, *(text for text, holds in more.items() if holds)]) + "."
