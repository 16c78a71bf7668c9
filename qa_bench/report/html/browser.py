"""The question browser's data.

What filters need is plain JSON, read when its exam is first shown. Scores, evidence and passages
are most of the bytes, so they lie in compressed blocks that are opened a question at a time.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.report.html.blocks import ITEMS_PER_BLOCK, Block, json_block, json_blocks, text_blocks
from qa_bench.report.html.evidence import Passages, shown_evidence
from qa_bench.report.html.terms import JAVASCRIPT_WORD, matching_terms
from qa_bench.report.html.views import ExamView
from qa_bench.run import Run
from qa_bench.workspace.audits import read_audit
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.trec import score_text

LAYOUT = {"size": ITEMS_PER_BLOCK, "word": JAVASCRIPT_WORD}


def question_index(workspace: Workspace, view: ExamView) -> dict[str, Any]:
    """The questions, and all that they can be filtered by."""
    exam = view.exam
    return {
        "ranking": bool(view.board and view.board.metric == "map"),
        "questions": list(exam.records()),
        "systems": [
            {
                "label": system.label,
                "seeds": [run.manifest.inputs.seed for run in system.runs],
                "values": None if system.values is None else system.values.round(12).tolist(),
            }
            for system in view.systems
        ],
        "slices": [
            *([part.field, part.name, part.places.tolist()] for part in view.slices),
            *_flagged(workspace, view),
        ],
    }


def packed_blocks(views: Sequence[ExamView]) -> Iterator[Block]:
    """All answers, then the passages that they cite, and the terms by which those are marked."""
    passages: Passages = {}
    for number, view in enumerate(views):
        yield from json_blocks(f"answers-{number}", list(_answers(view, passages)))
    yield from json_blocks("sources", [(id_, source) for id_, source, _ in passages])
    words, blocks = text_blocks("passages", [text for _, _, text in passages])
    yield from blocks
    yield json_block("words", words)
    questions = (question for view in views for question in view.exam.questions)
    texts = (text for q in questions for text in (q.stem, *(option.text for option in q.options)))
    yield json_block("terms", list(matching_terms(texts, words).items()))


def _flagged(workspace: Workspace, view: ExamView) -> Iterator[list[object]]:
    """The audit's findings, as slices. Its tables have already warned if it is damaged."""
    with suppress(QABenchError):
        if audit := read_audit(workspace, view.runs[0].manifest.exam_hash):
            for finding in audit.checked:
                ids = audit.ids(finding)
                if places := [i for i, q in enumerate(view.exam.questions) if q.id in ids]:
                    yield ["audit", finding, places]


def _answers(view: ExamView, passages: Passages) -> Iterator[list[list[object]]]:
    """For each question, each system's answer under each of its seeds."""
    labels = {run: {q.id: q.labels for q in run.exam.questions} for run in view.runs}

    def answer(run: Run, question: Question) -> object:
        if question.id not in run.scores:
            return None
        # Runs on one exam may hold its options in different orders.
        order = list(map(labels[run][question.id].index, question.labels))
        scores = run.scores[question.id].tolist()
        evidence = shown_evidence(run.evidence.get(question.id, {}), order, passages)
        return {"scores": [float(score_text(scores[i])) for i in order], **evidence}

    for question in view.exam.questions:
        yield [[answer(run, question) for run in each.runs] for each in view.systems]
