"""Test collections, which bring their own corpus: a folder, or a name that ir_datasets knows."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import SPLITS, Exam, Gold, Question
from qa_bench.exams.folders import describe, exam_name, split_named
from qa_bench.exams.formats import holds_exam, read_exam
from qa_bench.exams.trec import with_evidence
from qa_bench.files.hashing import files_in
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log

_QUERIES = re.compile(r"(?i)(?<![a-z])(quer(y|ies)|topics?|questions)(?![a-z])")
_CORPUS = re.compile(r"(?i)(corp(us|ora)|collection|doc(ument)?s?)(?![a-z])")


@dataclass(frozen=True)
class Collection:
    name: str
    queries: Path
    qrels: Mapping[str, Path]
    """By split. A lone file that names none is under ""."""
    corpus: list[Path]
    options: ReadOptions
    lone: bool = False

    @property
    def splits(self) -> list[str]:
        return [split for split in ("train", "dev", "test") if split in self.qrels]

    def default_split(self) -> str:
        """A collection is known by its figures on test."""
        return "".join(self.splits[-1:])

    def dev_is_examples(self) -> bool:
        return False

    def load(self, word: str) -> Exam:
        split = word and split_named(word)
        exam = read_exam(self.queries, self.options)
        exam = replace(exam, name=self.name, split=split, corpus=tuple(self.corpus))
        if qrels := self.qrels.get(split) or self.qrels.get(""):
            return _judged_only(with_evidence(exam, qrels))
        return exam


def find_collection(folder: Path, options: ReadOptions) -> Collection | None:
    """A folder with one file of queries, and beside it their judgments or a corpus."""
    entries = sorted(folder.glob("[!.]*"))
    judged = [entry for entry in entries if "qrel" in entry.name.lower()]
    queries = [e for e in entries if e.is_file() and e not in judged and _QUERIES.search(e.name)]
    corpus = [e for e in entries if e not in (*judged, *queries) and _CORPUS.match(e.name)]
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
    return Collection(exam_name(folder), queries[0], qrels, corpus, options)


@dataclass(frozen=True)
class NamedCollection:
    id: str
    lone: bool = False

    @property
    def corpus(self) -> list[Path]:
        return [Path(self.id)]

    @property
    def splits(self) -> list[str]:
        """Its own, which ends its name, and any training split beside it."""
        parent, _, last = self.id.rpartition("/")
        own = [SPLITS[last]] if last in SPLITS else []
        return (
            ["train", *own] if own not in ([], ["train"]) and is_known(f"{parent}/train") else own
        )

    def default_split(self) -> str:
        return "".join(self.splits[-1:])

    def dev_is_examples(self) -> bool:
        return False

    def load(self, word: str) -> Exam:
        import ir_datasets

        name = self.id.rpartition("/")[0] if self.splits else self.id
        dataset = ir_datasets.load(self.id if word == self.default_split() else f"{name}/{word}")
        if not (dataset.has_queries() and dataset.has_qrels()):
            raise QABenchError(
                f"{self.id} has no judged queries. Name a split of it, such as /test."
            )
        gold = defaultdict(list)
        try:
            questions = [
                Question(q.query_id, q.default_text().strip()) for q in dataset.queries_iter()
            ]
            for qrel in dataset.qrels_iter():
                gold[qrel.query_id].append(Gold(qrel.doc_id, grade=qrel.relevance))
        except Exception as error:  # its failures share no base class
            raise QABenchError(f"ir_datasets could not give {self.id}: {error!s:.200}.") from error
        judged = {id_: tuple(own) for id_, own in gold.items()}
        exam = Exam(name.replace("/", "-"), word, tuple(questions), corpus=tuple(self.corpus))
        return _judged_only(replace(exam, gold=judged))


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
