"""A leaderboard for programs: an object per row, and the same as one flat table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qa_bench.evaluation.leaderboard import Board, Leaderboard, Row
from qa_bench.evaluation.retrieval import MEASURES
from qa_bench.evaluation.slices import Slice
from qa_bench.evaluation.statistics import clusters, score_interval
from qa_bench.evaluation.summary import read_record, rotation_record, summarise
from qa_bench.progress import log
from qa_bench.report.table import Table, Value, record_table
from qa_bench.report.tables.evidence import verdict_record
from qa_bench.report.tables.figures import counted
from qa_bench.report.tables.layout import PLAIN, Layout
from qa_bench.run import Run

_AVERAGED = ("accuracy", "exact", "ties", "accuracy_worst", "accuracy_best", "mrr", "map")
_OF_A_ROW = (
    "rank baseline delta delta_ci p p_holm wins losses with_best at_chance seeds seed_scores "
    "seed_sd detectable needed verdict"
)
_FLAT = (
    "label system dataset split questions metric accuracy ci mrr map ties baseline delta delta_ci "
    "p p_holm with_best at_chance chance tuned missing seeds seed_sd seconds caveats name "
    "exact clusters detectable needed stage ceiling unanswered cost"
)


def leaderboard_records(leaderboard: Leaderboard, layout: Layout = PLAIN) -> list[dict[str, Any]]:
    """Exam by exam, in the layout's order, then the runs that cannot be ranked.

    A row of several seeds has the mean of their figures, and the name and files of the first.
    """
    boards = leaderboard.boards
    for note in (note for board in boards for note in disputed_notes(board, board.slices)):
        log.warning("Warning: %s", note)
    ranked = [_record(board, row) for board in boards for row in layout.ordered(board.rows)]
    return ranked + [_unranked(run) for run in leaderboard.unranked]


def flat_table(leaderboard: Leaderboard, layout: Layout = PLAIN) -> Table:
    """The records under one header, for a spreadsheet or a data frame."""
    return record_table([dict(_flatten(r)) for r in leaderboard_records(leaderboard, layout)])


def disputed_notes(board: Board, fields: Iterable[str]) -> list[str]:
    return [
        f'The runs on {board.title} disagree about "{field}" for {counted(count, "question")}. '
        "The newest run's values are used."
        for field in dict.fromkeys(fields)
        if (count := board.disputed.get(field))
    ]


def _record(board: Board, row: Row) -> dict[str, Any]:
    entry, versus = row.entry, row.versus
    whole = (run if len(run.exam) == len(entry.ids) else _part(run, entry.ids) for run in row.runs)
    seeds = list(map(summarise, whole))
    rotation, rank = entry.rotation, 1 + sum(_beats(other, row) for other in board.rows)
    scores = entry.seed_scores(board.metric)
    return {
        **seeds[0],
        "label": row.label,
        **_means(seeds, _AVERAGED),
        board.metric: row.score,
        "trec": _means([seed["trec"] for seed in seeds]),
        "seconds": _means([seed["seconds"] for seed in seeds]),
        "retrieval": _retrieval(board, row, seeds[0]["retrieval"]),
        "rotation": rotation and rotation_record(rotation, entry.rotated),
        "tokens": entry.tokens._asdict() if entry.tokens else seeds[0]["tokens"],
        "cost": entry.cost,
        "verdict": verdict_record(board.verdicts.get(entry)),
        "ceiling": row.ceiling,
        "missing": entry.missing,
        "unanswered": entry.unanswered,
        "metric": board.metric,
        "ci": list(row.interval),
        "chance": board.chance,
        "tuned": entry.tuned,
        "caveats": entry.caveats,
        "runs": [run.name for run in entry.runs + entry.copies],
        "rank": None if row.ceiling else rank,
        "baseline": board.baseline.runs[0].name,
        "delta": versus and versus.delta,
        "delta_ci": versus and list(versus.interval),
        "p": versus and versus.p,
        "p_holm": row.p_holm,
        "detectable": versus and versus.detectable,
        "needed": versus and versus.needed,
        "wins": versus and versus.wins,
        "losses": versus and versus.losses,
        "with_best": row.with_best,
        "at_chance": row.at_chance,
        "seeds": [seed["seed"] for seed in seeds if seed["seed"] is not None],
        "seed_scores": scores.tolist(),
        "seed_sd": float(scores.std(ddof=1)) if len(scores) > 1 else None,
        "slices": {
            field: {part.name: _slice_record(board, row, part) for part in parts}
            for field, parts in board.slices.items()
        },
    }


def _part(run: Run, ids: Sequence[str]) -> Run:
    return replace(run, exam=run.exam.subset(ids))


def _beats(other: Row, row: Row) -> bool:
    return not other.ceiling and other.score > row.score + 1e-12


def _retrieval(board: Board, row: Row, first: dict[str, Any]) -> dict[str, Any]:
    if board.is_retrieval:
        return first | row.entry.measures
    read = first["read"] and read_record(row.runs, row.entry.ids, board.metric)
    return first | {"recall": row.entry.recall, "read": read}


def _unranked(run: Run) -> dict[str, Any]:
    nulls = dict.fromkeys(_OF_A_ROW.split())
    label = run.manifest.label or run.name
    return {**summarise(run), "label": label, "runs": [run.name], **nulls, "slices": {}}


def _slice_record(board: Board, row: Row, part: Slice) -> dict[str, Any]:
    values = row.values[part.places]
    units = clusters([board.exam.questions[place] for place in part.places])
    return {
        "questions": len(part),
        board.metric: float(values.mean()) if len(part) else None,
        "ci": list(score_interval(values, board.metric, units)) if len(part) else None,
    }


def _means(objects: list[dict[str, Any]], names: tuple[str, ...] = ()) -> dict[str, float | None]:
    columns = {name: [fields[name] for fields in objects] for name in names or objects[0]}
    return {name: None if None in c else float(np.mean(c)) for name, c in columns.items()}


def _flatten(record: Mapping[str, Any]) -> Iterator[tuple[str, Value]]:
    for name in _FLAT.split():
        value = record[name]
        if name.endswith("ci"):
            yield from zip((f"{name}_low", f"{name}_high"), value or (None, None), strict=True)
        elif name == "seconds":
            yield name, sum(value.values()) or None  # an imported run was not timed
        elif name in ("seeds", "caveats"):
            yield name, " ".join(map(str, value or ()))
        else:
            yield name, value
    for name in ("recall", *MEASURES):
        if record["retrieval"].get(name) is not None:
            yield f"retrieval.{name}", record["retrieval"][name]
    for name, value in (*record["tokens"].items(), *(record["rotation"] or {}).items()):
        if value is not None and not isinstance(value, list):
            yield f"{'tokens' if name in record['tokens'] else 'rotation'}.{name}", value
    for field, parts in record["slices"].items():
        for part, figures in parts.items():
            yield f"{field}={part}", figures[record["metric"]]
            yield f"{field}={part} questions", figures["questions"]
