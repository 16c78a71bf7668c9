"""TREC run and qrels files."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from qa_bench.exam import Exam
from qa_bench.run import Run

_UNSAFE = re.compile(r"[\s%\x00-\x1f]|^#")  # trec_eval 10 takes a leading "#" for a comment


def trec_word(text: str) -> str:
    """An id or label as one field: white space and "%" are percent-encoded."""
    return _UNSAFE.sub(lambda match: quote(match[0]), text)


def score_text(score: float) -> str:
    """Nine significant digits, which is what a 32-bit float needs to be read back unchanged."""
    return f"{score:.9g}"


def run_lines(run: Run) -> Iterator[str]:
    """Every option of every scored question, best first."""
    system = trec_word(run.manifest.system)
    for question in run.exam.questions:
        if question.id not in run.scores:
            continue
        id_ = trec_word(question.id)
        scored = zip(question.labels, run.scores[question.id].tolist(), strict=True)
        for rank, (label, score) in enumerate(sorted(scored, key=lambda pair: -pair[1]), 1):
            yield f"{id_} Q0 {trec_word(label)} {rank} {score_text(score)} {system}\n"


def qrels_lines(exam: Exam) -> Iterator[str]:
    """Wrong options are listed too: evaluators drop a question that has no line."""
    for question in exam.questions:
        right = exam.right(question)
        for option in question.options:
            yield f"{trec_word(question.id)} 0 {trec_word(option.label)} {int(option in right)}\n"
