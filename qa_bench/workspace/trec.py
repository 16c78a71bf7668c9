"""TREC run and qrels files."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from qa_bench.exam import Exam, Question
from qa_bench.run import Run

_UNSAFE = re.compile(r"[\s%\x00-\x1f\ufeff]|^#")  # trec_eval 10 takes a leading "#" for a comment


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


def option_topic(question: Question, label: str) -> str:
    return f"{trec_word(question.id)}#{trec_word(label)}"


def ranking_lines(run: Run) -> Iterator[str]:
    """A retrieval's passages for every question, best first."""
    tag = trec_word(Path(run.manifest.settings["retriever"]).name)
    for question in run.exam.questions:
        id_ = trec_word(question.id)
        for rank, (passage, score) in enumerate(run.evidence[question.id]["ranking"], 1):
            yield f"{id_} Q0 {trec_word(passage)} {rank} {score!r} {tag}\n"


def gold_lines(run: Run) -> Iterator[str]:
    for id_, passages in run.gold.items():
        yield from (f"{trec_word(id_)} 0 {trec_word(passage.id)} 1\n" for passage in passages)


def topic_lines(run: Run) -> Iterator[str]:
    """One query for each question. Where each option was searched for, it holds them all."""
    settings = run.manifest.settings
    query = settings.get("query") or settings["retriever.query"]
    for question in run.exam.questions:
        options = {"options": question.options, "answer": run.exam.right(question)}.get(query, ())
        yield _topic(trec_word(question.id), question.stem, *(option.text for option in options))


def option_topic_lines(exam: Exam) -> Iterator[str]:
    for question in exam.questions:
        for option in question.options:
            yield _topic(option_topic(question, option.label), question.stem, option.text)


def _topic(id_: str, *texts: str) -> str:
    return f"{id_}\t{' '.join(' '.join(texts).split())}\n"
