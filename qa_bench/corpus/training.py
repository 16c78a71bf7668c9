"""An exam as a corpus: just what MappSent learns from, or its gold evidence."""

from collections.abc import Iterator
from pathlib import Path

from qa_bench.corpus.record import NoTextError, Record
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.exams import files
from qa_bench.exams.datasets import load_exam
from qa_bench.files.options import ReadOptions


def read_exam(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    """Each stem with its right answer. A question with no right option gives an empty record."""
    exam = load_exam(path, None, options)
    if exam.key is None:
        raise QABenchError(
            f"{path} is an exam with no key, so it has no answers to index. Name one with a key."
        )
    for question in exam.questions:
        answers = [option.text for option in exam.right(question)]
        yield Record(
            " ".join([question.stem, *answers]) if answers else "", f"question {question.id}"
        )


def read_evidence(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    """The file's own evidence, whatever qrels lie beside it.

    A record does not say whose evidence it is, since systems see a passage's source.
    """
    evidence = files.read_exam(path, options).gold
    texts = [gold.text for pieces in evidence.values() for gold in pieces if gold.text]
    if not texts:
        raise NoTextError(
            path, "it has no gold evidence as text. Name its column with --columns evidence=HEADER"
        )
    yield from map(Record, texts)
