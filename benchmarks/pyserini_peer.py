"""The least that a Pyserini user would write: `INDEX EXAM K1,B…` prints each point's accuracy.

It calls Anserini's searcher as Pyserini's `LuceneSearcher` does, without importing that class,
which would cost it seconds for torch.
"""

import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from qa_bench.exam import Exam, Question
from qa_bench.exams.datasets import load_exam
from qa_bench.retrieval.lucene.jvm import java, java_list
from qa_bench.retrieval.retriever import cores

TOP = 3


class Searcher:
    def __init__(self, index: Path) -> None:
        self.anserini = java("io.anserini.search.SimpleSearcher")(str(index))
        self.anserini.set_bm25(0.9, 0.4)

    def search(self, questions: Sequence[Question], k: int) -> list[Any]:
        queries = option_queries(questions)
        ids = [str(number) for number in range(len(queries))]
        found = self.anserini.batch_search(java_list(queries), java_list(ids), k, cores())
        return [found.get(id_) for id_ in ids]

    def scores(self, questions: Sequence[Question]) -> list[float]:
        return [sum(hit.score for hit in hits) for hits in self.search(questions, TOP)]


def option_queries(questions: Sequence[Question]) -> list[str]:
    return [f"{q.stem} {option.text}" for q in questions for option in q.options]


def accuracy(exam: Exam, scores: Sequence[float]) -> float:
    total, stream = 0.0, iter(scores)
    for question in exam.questions:
        own = list(islice(stream, len(question.options)))
        best = [o for o, score in zip(question.options, own, strict=True) if score == max(own)]
        total += sum(option in exam.right(question) for option in best) / len(best)
    return total / len(exam)


if __name__ == "__main__":
    searcher, questions = Searcher(Path(sys.argv[1]) / "lucene"), load_exam(sys.argv[2])
    accuracies = {}
    for point in sys.argv[3:]:
        searcher.anserini.set_bm25(*map(float, point.split(",")))
        accuracies[point] = accuracy(questions, searcher.scores(questions.questions))
    print(json.dumps(accuracies))
