"""What a run did with each question, as plain data."""

import json
from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np

from qa_bench.evaluation import written
from qa_bench.evaluation.board import Board
from qa_bench.evaluation.measures import RECALL, misses
from qa_bench.evaluation.options import chosen, key_texts
from qa_bench.evaluation.rankings import CAUSES, gold_ranks, gold_text
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import metadata_fields
from qa_bench.evaluation.statistics import differences
from qa_bench.exam import Question
from qa_bench.run import UNANSWERED, Run, gives_sets

Record = dict[str, Any]
_EXCHANGE = (UNANSWERED, "prompt", "reply", "reasoning", "finish_reason", "usage", "model")


def question_records(board: Board) -> list[Record]:
    """A flat record per question. `winner` is "a", "b" or "neither"; metadata comes last."""
    exam, (a, b) = board.exam, board.given
    fields = metadata_fields(exam)
    gaps = differences(a.values(board.lead), b.values(board.lead)).tolist()
    sides = {"a": _details(board, a), "b": _details(board, b)}
    records = []
    for question, gap in zip(exam.questions, gaps, strict=True):
        record: Record = {
            "id": question.id,
            "stem": question.stem,
            "answer": " ".join(option.label for option in exam.right(question)),
            "answer_text": " | ".join(key_texts(exam, question)),
            "winner": "a" if gap > 0 else "b" if gap < 0 else "neither",
            "difference": gap + 0.0,
        }
        for side, details in sides.items():
            record |= {f"{side}_{key}": value for key, value in next(details).items()}
        for field in fields:
            column = f"metadata.{field}" if field in record else field
            record[column] = exam.metadata.get(question.id, {}).get(field)
        records.append(record)
    return records


def _details(board: Board, row: Row) -> Iterator[Record]:
    """What a side did with each question. Its ranks, prompt and reply are its first seed's."""
    run, reads = row.runs[0], row.has(RECALL)
    measures = {"score": board.lead} | {m.name: m for m in (RECALL, *board.measures) if row.has(m)}
    columns = {name: row.values(measure).tolist() for name, measure in measures.items()}
    kept = [key for key in _EXCHANGE if any(key in own for own in run.evidence.values())]
    # Runs may hold the options in different orders.
    asked = [(seed, {q.id: q for q in seed.exam.questions}) for seed in row.runs]
    joint = " " if gives_sets(run) else "="
    for place, question in enumerate(board.exam.questions):
        id_, evidence = question.id, run.evidence.get(question.id, {})
        record: Record = {n: None if np.isnan(v[place]) else v[place] for n, v in columns.items()}
        if board.lead.of == "passages":
            record["gold_ranks"] = " ".join(str(rank or "-") for rank in gold_ranks(run, id_))
        elif not question.options:
            record["choice_text"] = run.texts.get(id_, "")
        else:
            picks = [sorted(chosen(seed, own[id_])) for seed, own in asked]
            record |= _choice(picks, question, joint)
        if reads:
            record["gold"] = gold_text(run, id_)
        yield record | {key: _as_text(evidence.get(key)) for key in kept}


def run_records(board: Board, *, wrong: bool = False) -> list[Record]:
    """What the first row did with each question. If only those that it got `wrong` are wanted, or
    there is a second row that it lost them to, the worst come first.
    """
    (row, *rivals), exam, records = board.given, board.exam, []
    own = row.values(board.lead) if board.scored else np.zeros(len(exam))
    gaps = differences(own, rivals[0].values(board.lead) if rivals else np.ones(len(exam)))
    kinds = misses(row.runs[0])
    for question, details in zip(exam.questions, _details(board, row), strict=True):
        key = " | ".join(key_texts(exam, question))
        why = {"cause": CAUSES.get(kinds.get(question.id, ""))} if kinds else {}
        record = {"id": question.id, "stem": question.stem, "answer_text": key}
        records.append(record | details | why)
    order = np.argsort(gaps, kind="stable").tolist()
    return [records[n] for n in order if gaps[n] < 0] if wrong or rivals else records


def verdict_records(run: Run) -> list[Record]:
    """A sheet for the user to correct. `judge` keeps what `right` was."""
    records = []
    for question in (q for q in run.exam.questions if q.id in run.texts):
        own = written.verdict(run, question)
        right, judge = (
            None if isnan(v) else int(v) for v in (run.corrections.get(question.id, own), own)
        )
        references = " | ".join(run.exam.references[question.id])
        record = {"id": question.id, "answer": run.texts[question.id], "right": right}
        records.append(
            record | {"question": question.stem, "reference": references, "judge": judge}
        )
    return records


def _choice(picks: Sequence[Sequence[str]], question: Question, joint: str) -> dict[str, str]:
    """The labels, with `joint` within one seed's and "," between seeds, and the options' texts."""
    seeds, picked = list(map(joint.join, picks)), {label for pick in picks for label in pick}
    return {
        "choice": ", ".join(seeds if len(set(seeds)) > 1 else seeds[:1]),
        "choice_text": " | ".join(o.text for o in question.options if o.label in picked),
    }


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
