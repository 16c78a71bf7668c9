"""The question browser's data.

What filters need is plain JSON, read when its exam is first shown. Scores, evidence and passages
are most of the bytes, so they lie in compressed blocks that are opened a question at a time.
"""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import Any

from qa_bench.audit.findings import Audit, Flag
from qa_bench.audit.tables import FINDINGS
from qa_bench.exam import Question
from qa_bench.page.blocks import ITEMS_PER_BLOCK, Block, json_block, json_blocks, text_blocks
from qa_bench.page.evidence import Answer, Passages
from qa_bench.page.slices import failure_choices, slice_choices, unanswered_choices
from qa_bench.page.terms import JAVASCRIPT_WORD, Analysis, matching_terms
from qa_bench.page.views import ExamView
from qa_bench.run import Run

LAYOUT = {"size": ITEMS_PER_BLOCK, "word": JAVASCRIPT_WORD}
_SOURCES = {"in-corpus": "passage ", "uncovered": "best passage "}


def question_index(view: ExamView, audit: Audit | None) -> dict[str, Any]:
    """The questions, and all that they can be filtered by."""
    questions = {record["id"]: record for record in view.exam.records()}
    contexts: dict[str, int] = {}
    for record in questions.values():
        record.pop("evidence", None)  # each answer has its own index's gold passages
        if "context" in record:
            record["context"] = contexts.setdefault(record["context"], len(contexts))
    for flag in audit.flags if audit else ():
        if flag.id in questions:
            questions[flag.id].setdefault("flags", []).append(_flag(flag, questions))
    return {
        "ranking": bool(view.board and view.board.metric == "map"),
        "retrieval": view.is_retrieval,
        "questions": list(questions.values()),
        "contexts": list(contexts),
        "systems": [
            {
                "label": system.label,
                "seeds": [run.manifest.inputs.seed for run in system.runs],
                "values": None if system.values is None else system.values.round(12).tolist(),
            }
            for system in view.systems
        ],
        "slices": list(map(vars, slice_choices(view, audit))),
        "failures": list(map(vars, failure_choices(view))),
        "unanswered": list(map(vars, unanswered_choices(view))),
    }


def packed_blocks(views: Sequence[ExamView], analysis: Analysis) -> Iterator[Block]:
    """All answers, then the passages that they cite, and the terms by which those are marked."""
    passages: Passages = {}
    analyzers: set[str] = set()
    for number, view in enumerate(views):
        answers = list(_answers(view, passages, analysis))
        analyzers |= {a["analyzer"] for q in answers for s in q for a in s if "analyzer" in a}
        yield from json_blocks(f"answers-{number}", answers)
    yield from json_blocks("sources", [(id_, source) for id_, source, _ in passages])
    words, blocks = text_blocks("passages", [text for _, _, text in passages])
    yield from blocks
    yield json_block("words", words)
    questions = (question for view in views for question in view.exam.questions)
    texts = [text for q in questions for text in (q.stem, *(option.text for option in q.options))]
    for name in sorted(analyzers):
        terms = matching_terms(texts, words, partial(analysis.tokenise, name))
        yield json_block(f"terms-{name}", list(terms.items()))


def _flag(flag: Flag, ids: Container[str]) -> dict[str, object]:
    is_question = flag.finding in ("duplicate", "near-duplicate") and flag.where in ids
    return {
        "name": FINDINGS[flag.finding],
        "where": flag.where and _SOURCES.get(flag.finding, "") + flag.where,
        "match": flag.text,
        "similarity": flag.similarity,
        "q": flag.where if is_question else None,
    }


def _answers(view: ExamView, passages: Passages, analysis: Analysis) -> Iterator[list[list[Any]]]:
    """For each question, each system's answer under each of its seeds."""
    own = {run: {q.id: q for q in run.exam.questions} for run in view.runs}

    def answer(run: Run, question: Question) -> dict[str, Any]:
        shown = Answer(run, own[run][question.id], question.labels, passages).shown()
        if shown.get("passages") or shown.get("gold"):
            shown["analyzer"] = analysis.analyzer_name(run)
        return shown

    for question in view.exam.questions:
        yield [[answer(run, question) for run in each.runs] for each in view.systems]
