"""The files of a run that people and other tools read: TREC runs, qrels, topics and predictions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import numpy as np

from qa_bench.exam import Exam, Option, Question, once_per_exam
from qa_bench.files.writing import csv_text
from qa_bench.run import UNANSWERED, Ranking, Run, called, flat

RUN = "run.trec"
QRELS = "qrels.trec"
PASSAGES = "passages.trec"
"""A retrieval's hits, where `run.trec` ranks their documents."""
PREDICTIONS = "predictions.csv"
TOPICS = "topics.tsv"
OPTION_TOPICS = "option-topics.tsv"
GOLD_TAG, KEY_TAG = "+gold-evidence", "+right-answer"
"""A ranking's tag ends in what it was given, so that a copy of the file still says so."""
_UNSAFE = re.compile(r'[\s%\x00-\x1f\ufeff]|^#|^[{\[](?=["{\[])')
"""trec_eval 10 takes a leading "#" for a comment, and we would take the last for JSON."""


def trec_word(text: str) -> str:
    """An id or label as one field: white space and "%" are percent-encoded."""
    return _UNSAFE.sub(lambda match: quote(match[0]), text) if _UNSAFE.search(text) else text


def option_topic(question: Question, label: str) -> str:
    return f"{trec_word(question.id)}#{trec_word(label)}"


def text_files(run: Run, texts: Sequence[str]) -> dict[str, Iterable[str]]:
    """The TREC files of a system rank options, and those of a retrieval passages."""
    if run.task == "retrieval":
        return _retrieval_files(run)
    files: dict[str, Iterable[str]] = {PREDICTIONS: [csv_text(predictions(run))]}
    if run.task == "choice":
        files[RUN] = _option_run(run, texts)
        if run.exam.key:
            files[QRELS] = [_option_qrels(run.exam)]
    return files


def predictions(run: Run) -> Iterator[tuple[str, str]]:
    """The form that shared tasks take. A tie goes to the first, and a refusal is left empty."""
    yield "id", "answer"
    tied = run.manifest.settings.get(UNANSWERED) == "tie"
    for question in run.exam.questions:
        row = run.scores.get(question.id)
        if row is None or (tied and UNANSWERED in run.evidence.get(question.id, ())):
            yield question.id, run.texts.get(question.id, "")
        else:
            top = max(scores := row.tolist())
            best = [o.label for o, own in zip(question.options, scores, strict=True) if own == top]
            yield question.id, ";".join(best) if run.manifest.sets else best[0]


@once_per_exam
def _option_words(exam: Exam) -> tuple[list[str], list[str]]:
    """The question's id and the label of each option."""
    options = flat(exam)
    ids = np.array(list(map(trec_word, options.ids)), object)[options.question].tolist()
    words = {label: trec_word(label) for label in set(options.labels)}
    return ids, [words[label] for label in options.labels]


@once_per_exam
def _option_qrels(exam: Exam) -> str:
    """Wrong options are listed too, as evaluators drop a question that has no line."""
    judged = zip(*_option_words(exam), flat(exam).right.tolist(), strict=True)
    return "".join(f"{id_} 0 {label} {right:d}\n" for id_, label, right in judged)


def _option_run(run: Run, texts: Sequence[str]) -> Iterator[str]:
    """Every option of every scored question, best first. `texts` are their scores, end to end."""
    options, system = flat(run.exam), trec_word(run.manifest.system)
    (scores, scored), (ids, labels) = options.scores(run.scores), _option_words(run.exam)
    ranks = np.arange(1, len(scores) + 1) - options.firsts[options.question]
    order, kept = np.lexsort((-scores, options.question)), scored[options.question]
    ranked = zip(order[kept].tolist(), ranks[kept].tolist(), strict=True)
    return (f"{ids[n]} Q0 {labels[n]} {rank} {texts[n]} {system}\n" for n, rank in ranked)


def _retrieval_files(run: Run) -> dict[str, Iterable[str]]:
    manifest, questions, word = run.manifest, run.exam.questions, lru_cache(None)(trec_word)
    tag = trec_word(Path(called(manifest)).name)
    tag += GOLD_TAG if manifest.ceiling else KEY_TAG * manifest.used_key

    def ranked(rankings: Mapping[str, Ranking]) -> Iterator[str]:
        for id_, ranking in zip(map(word, rankings), rankings.values(), strict=True):
            for rank, (passage, score) in enumerate(ranking, 1):
                yield f"{id_} Q0 {word(passage)} {rank} {score!r} {tag}\n"

    def topic(id_: str, stem: str, options: Iterable[Option]) -> str:
        return f"{id_}\t{' '.join(' '.join([stem, *(o.text for o in options)]).split())}\n"

    def searched(question: Question) -> Iterable[Option]:
        """Where each option was searched for, the question's one query holds them all."""
        query = manifest.settings.get("query", "options")
        return {"options": question.options, "answer": run.exam.right(question)}.get(query, ())

    files: dict[str, Iterable[str]] = {
        RUN: ranked(run.rankings),
        TOPICS: (topic(word(q.id), q.stem, searched(q)) for q in questions),
    }
    if run.hits and run.hits != run.rankings:
        files[PASSAGES] = ranked(run.hits)
    if run.qrels:
        judged = ((id_, *pair) for id_, own in run.qrels.items() for pair in own.items())
        files[QRELS] = (f"{word(id_)} 0 {word(doc)} {grade}\n" for id_, doc, grade in judged)
    if run.exam.task == "choice":
        pairs = ((q, option) for q in questions for option in q.options)
        files[OPTION_TOPICS] = (topic(option_topic(q, o.label), q.stem, [o]) for q, o in pairs)
    return files
