"""Test collections, which bring their own corpus: a folder, or a name that ir_datasets knows."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import SPLITS, Exam, Gold, Question
from qa_bench.exams.folders import Dataset, describe, exam_name, splits_among
from qa_bench.exams.formats import holds_exam, read_exam
from qa_bench.exams.trec import with_evidence
from qa_bench.files.hashing import files_in
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

_QUERIES = re.compile(r"(?i)(?<![a-z])(quer(y|ies)|topics?|questions)(?![a-z])")
_CORPUS = re.compile(r"(?i)(corp(us|ora)|collection|doc(ument)?s?)(?![a-z])")


def find_collection(folder: Path, options: ReadOptions) -> Dataset | None:
    """A folder with one file of queries, and beside it their judgments or a corpus."""
    entries = sorted(folder.glob("[!.]*"))
    judged = [entry for entry in entries if "qrel" in entry.name.lower()]
    queries = [e for e in entries if e.is_file() and e not in judged and _QUERIES.search(e.name)]
    corpus = tuple(e for e in entries if e not in (*judged, *queries) and _CORPUS.match(e.name))
    if len(queries) != 1 or not (corpus or (judged and not holds_exam(queries[0], options))):
        return None
    files = [file for entry in judged for file in sorted(files_in(entry)) if file.name[0] != "."]
    qrels = {describe(file).split: file for file in files}
    if len(qrels) < len(files):
        names = ", ".join(file.name for file in files)
        raise QABenchError(
            f"{folder} has several qrels ({names}). Give --dataset {queries[0]}, and one of them "
            "as --evidence."
        )

    def load(word: str) -> Exam:
        exam, split = read_exam(queries[0], options), SPLITS.get(word, "")
        exam = replace(exam, name=exam_name(folder), split=split, corpus=corpus)
        own = qrels.get(split) or qrels.get("")
        return _judged_only(with_evidence(exam, own)) if own else exam

    splits = splits_among(qrels)
    # A collection is known by its figures on test.
    return Dataset(splits, "".join(splits[-1:]), load, corpus=corpus)


def named_collection(id_: str) -> Dataset:
    """Its splits are its own, which ends its name, and any training split beside it."""
    parent, _, last = id_.rpartition("/")
    own, corpus = SPLITS.get(last, ""), (Path(id_),)
    splits = splits_among([own, "train"] if own and is_known(f"{parent}/train") else [own])

    def load(word: str) -> Exam:
        name, split = parent if own else id_, SPLITS.get(word, "")
        exam = _fetched(id_ if split == own else f"{name}/{split if own else word}")
        return _judged_only(replace(exam, name=name.replace("/", "-"), split=split, corpus=corpus))

    return Dataset(splits, own, load, corpus=corpus)


def _fetched(id_: str) -> Exam:
    import ir_datasets

    if not is_known(id_):
        raise QABenchError(f"ir_datasets has no {id_}. Name another split.")
    dataset, gold = ir_datasets.load(id_), defaultdict(list)
    if not (dataset.has_queries() and dataset.has_qrels()):
        raise QABenchError(f"{id_} has no judged queries. Name a split of it, such as /test.")
    try:
        questions = [Question(q.query_id, q.default_text().strip()) for q in dataset.queries_iter()]
        for qrel in dataset.qrels_iter():
            gold[qrel.query_id].append(Gold(qrel.doc_id, grade=qrel.relevance))
    except Exception as error:  # its failures share no base class
        raise QABenchError(f"ir_datasets could not give {id_}: {error!s:.200}.") from error
    return Exam("", "", tuple(questions), gold={query: tuple(own) for query, own in gold.items()})


def is_known(name: str) -> bool:
    """Whether ir_datasets has a dataset of this name."""
    import ir_datasets

    with suppress(KeyError):
        return ir_datasets.load(name) is not None
    return False


def _judged_only(exam: Exam) -> Exam:
    if rest := sum(question.id not in exam.gold for question in exam.questions):
        count = f"{rest:,} of the {len(exam):,} queries"
        log.info("%s have no judgment in %s, and are left out.", count, exam.title)
    return exam.subset(exam.gold)
