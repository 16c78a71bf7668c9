"""`retrieve` and batch_search in turn in one process, from question text to hits. Prints JSON."""

import json
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.pyserini_peer import Searcher
from qa_bench.exams.datasets import load_exam
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Spec
from qa_bench.retrieval.index import open_index
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import RETRIEVE, SYSTEMS

HITS = 100


def main(folder: str, root: str, exam: str, rounds: str) -> None:
    index, questions = open_index(Path(folder)), load_exam(exam).questions
    context = Context(cache=Workspace(Path(root)).cache, opened_index=index)
    searcher = Searcher(index.path)
    sides = {"batch_search": lambda batch: searcher.search(batch, HITS)}
    for engine in ("pyserini", "shared"):
        part = SYSTEMS.part(Spec(RETRIEVE, {"engine": engine, "hits": HITS}))
        sides[f"engine={engine}"] = part.build(context).score
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(1 + int(rounds)):
        for name, side in sides.items():
            start = perf_counter()
            for first in range(0, len(questions), 100):
                side(questions[first : first + 100])
            seconds[name].append(perf_counter() - start)
    print(json.dumps({name: own[1:] for name, own in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
