"""TREC run and qrels files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from qa_bench.exam import Exam, Question
from qa_bench.flat import flat
from qa_bench.run import Run

_UNSAFE = re.compile(r"[\s%\x00-\x1f\ufeff]|^#")  # trec_eval 10 takes a leading "#" for a comment
GOLD_TAG, KEY_TAG = "+gold-evidence", "+right-answer"
"""A ranking's tag ends in what it was given, so that a copy of the file still says so."""


def trec_word(text: str) -> str:
    """An id or label as one field: white space and "%" are percent-encoded."""
    return _UNSAFE.sub(lambda match: quote(match[0]), text) if _UNSAFE.search(text) else text


score_text = "%.9g".__mod__
"""Nine significant digits, which is what a 32-bit float needs to be read back unchanged."""


def option_files(run: Run, texts: Sequence[str]) -> tuple[Iterator[str], Iterator[str]]:
    """The lines of the run and of the qrels. `texts` are the scores of all options, end to end.

    The run has every option of every scored question, best first. The qrels list wrong options
    too, as evaluators drop a question that has no line.
    """
    options, system = flat(run.exam), trec_word(run.manifest.system)
    scores, scored = options.scores(run.scores)
    ids = np.array(list(map(trec_word, options.ids)), object)[options.question].tolist()
    labels = list(map({x: trec_word(x) for x in set(options.labels)}.get, options.labels))
    ranks = np.arange(1, len(scores) + 1) - options.firsts[options.question]
    order, kept = np.lexsort((-scores, options.question)), scored[options.question]
    ranked = zip(order[kept].tolist(), ranks[kept].astype(str).tolist(), strict=True)
    judged = zip(ids, labels, options.right.tolist(), strict=True)
    return (
        (f"{ids[n]} Q0 {labels[n]} {rank} {texts[n]} {system}\n" for n, rank in ranked),
        (f"{id_} 0 {label} {'01'[right]}\n" for id_, label, right in judged),
    )


def option_topic(question: Question, label: str) -> str:
    return f"{trec_word(question.id)}#{trec_word(label)}"


def ranking_lines(run: Run) -> Iterator[str]:
    """A retrieval's passages for every question, best first."""
    tag = trec_word(Path(run.manifest.settings["retriever"]).name)
    tag += GOLD_TAG if run.manifest.ceiling else KEY_TAG * run.manifest.used_key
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
