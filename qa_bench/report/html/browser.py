"""The question browser's data.

What filters need is plain JSON, read when its exam is first shown. Scores, evidence and passages
are most of the bytes, so they lie in compressed blocks that are opened a question at a time.
"""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.report.html.evidence import Passages, shown_evidence
from qa_bench.report.html.sittings import Sitting
from qa_bench.report.html.terms import JAVASCRIPT_WORD, matching_terms
from qa_bench.run import Run
from qa_bench.workspace.audits import read_audit
from qa_bench.workspace.layout import Workspace
from qa_bench.workspace.trec import score_text

_QUESTIONS_PER_BLOCK = 50
_PASSAGES_PER_BLOCK = 200
LAYOUT = {
    "answers": _QUESTIONS_PER_BLOCK,
    "passages": _PASSAGES_PER_BLOCK,
    "word": JAVASCRIPT_WORD,
}


def question_index(workspace: Workspace, sitting: Sitting) -> dict[str, Any]:
    """The questions, and all that they can be filtered by."""
    exam = sitting.exam
    return {
        "ranking": bool(sitting.board and sitting.board.metric == "map"),
        "questions": list(exam.records()),
        "systems": [
            {
                "label": candidate.label,
                "seeds": [run.manifest.inputs.seed for run in candidate.runs],
                "values": None if candidate.values is None else candidate.values.round(12).tolist(),
            }
            for candidate in sitting.candidates
        ],
        "slices": [
            *([part.field, part.name, part.places.tolist()] for part in sitting.slices),
            *_flagged(workspace, sitting),
        ],
    }


def packed_blocks(sittings: Sequence[Sitting]) -> Iterator[tuple[str, str]]:
    """Each block's name, and its JSON deflated and in Base64."""
    passages: Passages = {}
    for number, sitting in enumerate(sittings):
        answers = list(_answers(sitting, passages))
        yield from _blocks(f"answers-{number}", answers, _QUESTIONS_PER_BLOCK)
    yield from _blocks("passages", list(passages), _PASSAGES_PER_BLOCK)
    questions = (question for sitting in sittings for question in sitting.exam.questions)
    texts = (text for q in questions for text in (q.stem, *(option.text for option in q.options)))
    terms = matching_terms(texts, (text for _, _, text in passages))
    yield "terms", _packed(list(terms.items()))


def _flagged(workspace: Workspace, sitting: Sitting) -> Iterator[list[object]]:
    """The audit's findings, as slices. Its tables have already warned if it is damaged."""
    with suppress(QABenchError):
        if audit := read_audit(workspace, sitting.runs[0].manifest.exam_hash):
            for finding in audit.checked:
                ids = audit.ids(finding)
                if places := [i for i, q in enumerate(sitting.exam.questions) if q.id in ids]:
                    yield ["audit", finding, places]


def _answers(sitting: Sitting, passages: Passages) -> Iterator[list[list[object]]]:
    """For each question, each candidate's answer under each of its seeds."""
    labels = {run: {q.id: q.labels for q in run.exam.questions} for run in sitting.runs}

    def answer(run: Run, question: Question) -> object:
        if question.id not in run.scores:
            return None
        # Runs on one exam may hold its options in different orders.
        order = list(map(labels[run][question.id].index, question.labels))
        scores = run.scores[question.id].tolist()
        evidence = shown_evidence(run.evidence.get(question.id, {}), order, passages)
        return {"scores": [float(score_text(scores[i])) for i in order], **evidence}

    for question in sitting.exam.questions:
        yield [[answer(run, question) for run in each.runs] for each in sitting.candidates]


def _blocks(name: str, items: Sequence[object], size: int) -> Iterator[tuple[str, str]]:
    for number, start in enumerate(range(0, len(items), size)):
        yield f"{name}-{number}", _packed(items[start : start + size])


def _packed(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair becomes its JSON escape. Levels above 4 gain little, slowly.
    return b64encode(zlib.compress(text.encode(errors="backslashreplace"), 4)).decode()
