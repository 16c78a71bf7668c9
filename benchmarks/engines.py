"""Each BM25 engine in turn in one process, from question text to scores. Prints JSON."""

import gc
import json
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from time import perf_counter

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray
from qa_bench.retrieval.postings.terms import Vocabulary

from benchmarks.pyserini_peer import TOP, Searcher, option_queries
from qa_bench.exam import Question
from qa_bench.exams.datasets import load_exam
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.index import Index, open_index
from qa_bench.retrieval.retriever import Retriever, cores
from qa_bench.runs.workspace import Workspace

Engine = Callable[[Sequence[Question]], Sequence[float]]


def solver(retriever: Retriever) -> Engine:
    def score(questions: Sequence[Question]) -> list[float]:
        found = retriever.search_options(questions, TOP)
        return [sum([hit.score for hit in hits]) for options in found for hits in options]

    return score


def with_new_words(engine: SharedBM25) -> Engine:
    """As on an exam never seen before: every word goes through Lucene's analyzer."""

    def score(questions: Sequence[Question]) -> Sequence[float]:
        engine.vocabulary = Vocabulary(engine.postings, engine.index.analyzer_name, keep=False)
        return solver(engine)(questions)

    return score


def bm25s_engine(texts: list[str]) -> Engine:
    """It has a tokenizer of its own and exact lengths, so its scores are near Lucene's at best."""
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("porter"), "show_progress": False}
    model = bm25s.BM25(k1=0.9, b=0.4, method="lucene", backend="numba")
    model.index(bm25s.tokenize(texts, **options), show_progress=False)

    def score(questions: Sequence[Question]) -> list[float]:
        tokens = bm25s.tokenize(option_queries(questions), **options)
        _, scores = model.retrieve(tokens, k=TOP, n_threads=cores(), show_progress=False)
        return list(scores.sum(axis=1))

    return score


def agreement(
    questions: Sequence[Question], scores: NDArray[np.float64], reference: NDArray[np.float64]
) -> dict[str, float]:
    """The largest difference, and the share of clear winners that are the same."""
    ends = np.cumsum([len(question.options) for question in questions])[:-1]
    same = [
        mine.argmax() == theirs.argmax()
        for mine, theirs in zip(np.split(scores, ends), np.split(reference, ends), strict=True)
        if np.diff(np.sort(theirs))[-1] > 2e-3
    ]
    return {"difference": np.abs(scores - reference).max(), "winners": float(np.mean(same))}


def compare(index: Index, workspace: Workspace, questions: Sequence[Question], rounds: int) -> None:
    searcher, shared = Searcher(index.path), open_engine(index, workspace.cache)
    texts = [passage.text for passage in shared.postings.read(np.arange(len(shared.postings)))]
    engines: dict[str, Engine] = {
        "batch_search": searcher.scores,
        "lucene": lambda questions: solver(open_engine(index, cache, engine="pyserini"))(questions),
        "shared, new words": with_new_words(open_engine(index, workspace.cache)),
        "shared, known words": solver(shared),
        "bm25s": bm25s_engine(texts),
    }
    gc.set_threshold(100_000)  # as the command does
    # An untimed round lets Java and Numba compile, and gives the answers.
    scores = {name: np.array(engine(questions), float) for name, engine in engines.items()}
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            # Or a full collection, of every engine's objects, falls on the same one each round.
            gc.collect()
            start = perf_counter()
            engine(questions)
            seconds[name].append(perf_counter() - start)
    reference = scores["batch_search"]
    results = {
        name: {"seconds": seconds[name], **agreement(questions, scores[name], reference)}
        for name in engines
    }
    print(json.dumps({"queries": len(reference), "engines": results}))


if __name__ == "__main__":
    folder, root, exam, count = sys.argv[1:]
    compare(open_index(Path(folder)), Workspace(Path(root)), load_exam(exam).questions, int(count))
