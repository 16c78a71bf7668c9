"""One question's answers and their evidence, as tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qa_bench.evaluation.options import chosen
from qa_bench.evaluation.rankings import gold_records
from qa_bench.exam import Question
from qa_bench.report.table import Cell, Table, make_table
from qa_bench.run import Run

_WORDS = {"dropped": "Words dropped", "unknown": "Words with no vector"}


def answer_tables(question: Question, runs: Sequence[Run], passages: int = 3) -> list[Table]:
    """The systems' answers side by side, then each system's evidence and the gold."""
    columns, exam = [_scores(question, run) for run in runs], runs[0].exam
    rows, right = [], exam.right(question)
    for option in question.options:
        name = Cell(option.label, f"{option.label}. {option.text}", "✓" * (option in right))
        rows.append([name, *(_score(scores, option.label) for scores in columns)])
    notes = ["* The system's answer." + " ✓ The key." * bool(exam.key)]
    if any(columns) or (rows and runs[0].task == "choice"):
        tables = [make_table(question.stem, ["Option", *(run.name for run in runs)], rows, notes)]
    else:
        texts = [(run.name, run.texts[question.id]) for run in runs if question.id in run.texts]
        texts += [("Reference", text) for text in exam.references.get(question.id, ())]
        tables = [make_table(question.stem, ["From", "Answer"] * bool(texts), texts)]
    for run, scores in zip(runs, columns, strict=True):
        chosen = max(scores, key=scores.__getitem__, default="")
        if evidence := [*_evidence(question, chosen, run, passages), *_gold(question, run)]:
            index = f' over the index "{run.manifest.index}"' if run.manifest.index else ""
            tables.append(make_table(f"{run.name}{index}", ["Evidence", "Detail"], evidence))
    return tables


def _scores(question: Question, run: Run) -> dict[str, float]:
    """By label; none if the system gave no answer."""
    row = run.scores.get(question.id)
    return {} if row is None else dict(zip(question.labels, row.tolist(), strict=True))


def _score(scores: Mapping[str, float], label: str) -> Cell:
    if not scores:
        return Cell(None, "no answer")
    best = scores[label] == max(scores.values())
    return Cell(scores[label], f"{scores[label]:.3f}", "*" * best, strong=best)


def _evidence(question: Question, chosen: str, run: Run, most: int) -> Iterator[tuple[str, str]]:
    for kind, value in run.evidence.get(question.id, {}).items():
        try:
            yield from list(_known(question, chosen, kind, value, most))
        except (AttributeError, LookupError, TypeError, ValueError):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield kind.capitalize(), text


def _known(
    question: Question, chosen: str, kind: str, value: Any, most: int
) -> Iterator[tuple[str, str]]:
    if kind == "passages":
        best = sorted(value, key=lambda passage: -passage["scores"].get(chosen, 0) if chosen else 0)
        for number, passage in enumerate(best[:most], 1):
            source, found_for = passage.get("source") or passage["id"], ", ".join(passage["scores"])
            which = f"for {found_for}" if chosen and found_for else number
            yield f"Passage {which}", f"{passage['text']} ({source})"
    elif kind == "neighbours":
        for near in value:
            yield f"Neighbour at {near['similarity']:.2f}", f"{near['stem']} → {near['answer']}"
    elif kind == "parts":
        for name, numbers in value.items():
            pairs = zip(question.labels, numbers, strict=False)
            yield name, "  ".join(f"{label} {number:.3f}" for label, number in pairs)
    elif title := _WORDS[kind]:
        yield from [(title, ", ".join(value))] * bool(value)


def _gold(question: Question, run: Run) -> Iterator[tuple[str, str]]:
    for piece in gold_records(run, question.id):
        place = "not retrieved" if piece["held"] else "not in the corpus"
        if piece["rank"]:
            place = f"at rank {piece['rank']}" + ", unread" * (not piece["read"])
        yield f"Gold, {place}", f"{piece['text']} ({piece['id']})".strip()


def answer_records(question: Question, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each system: the labels that it puts first, every score, any text, and the evidence."""
    return [
        {
            "system": run.name,
            "answers": list(chosen(run, question)),
            "scores": _scores(question, run),
            "text": run.texts.get(question.id),
            "evidence": run.evidence.get(question.id, {}),
            "gold": gold_records(run, question.id),
        }
        for run in runs
    ]
