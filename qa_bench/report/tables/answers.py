"""One question's answers and their evidence, as tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qa_bench.exam import Question
from qa_bench.report.table import Cell, Table, make_table
from qa_bench.run import Run

_PASSAGES = 3
_WORDS = {"dropped": "Words dropped", "unknown": "Words with no vector"}


def answer_tables(question: Question, runs: Sequence[Run]) -> list[Table]:
    """The systems' scores side by side, then each system's evidence."""
    columns = [_scores(question, run) for run in runs]
    rows: list[list[Cell | str]] = [
        [f"{option.label}. {option.text}", *(_score(scores, option.label) for scores in columns)]
        for option in question.options
    ]
    headers = ["Option", *(run.name for run in runs)]
    tables = [make_table(question.stem, headers, rows, ["* The system's answer."])]
    for run, scores in zip(runs, columns, strict=True):
        chosen = max(scores, key=scores.__getitem__, default="")
        if evidence := list(_evidence(question, chosen, run.evidence.get(question.id, {}))):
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


def _evidence(
    question: Question, chosen: str, evidence: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    for kind, value in evidence.items():
        if kind == "passages":
            for passage in sorted(value, key=lambda p: -p["scores"].get(chosen, 0))[:_PASSAGES]:
                source = passage.get("source") or passage["id"]
                yield f"Passage for {', '.join(passage['scores'])}", f"{passage['text']} ({source})"
        elif kind == "neighbours":
            for near in value:
                yield f"Neighbour at {near['similarity']:.2f}", f"{near['stem']} → {near['answer']}"
        elif kind == "parts":
            for name, numbers in value.items():
                pairs = zip(question.labels, numbers, strict=False)
                yield name, "  ".join(f"{label} {number:.3f}" for label, number in pairs)
        elif kind in _WORDS:
            if value:
                yield _WORDS[kind], ", ".join(value)
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield kind.capitalize(), text


def answer_records(question: Question, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each system: the labels that it puts first, every score, and the evidence."""
    records = []
    for run in runs:
        scores = _scores(question, run)
        answers = [label for label, score in scores.items() if score == max(scores.values())]
        evidence = run.evidence.get(question.id, {})
        records.append(
            {"system": run.name, "answers": answers, "scores": scores, "evidence": evidence}
        )
    return records
