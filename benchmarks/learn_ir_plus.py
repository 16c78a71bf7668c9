"""Learn `ir-plus`'s built-in weights again, after any change to its features.

    python -m benchmarks.learn_ir_plus WORKSPACE INDEX EXAM…

Each EXAM is a folder or a name, of which only the training split is read.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qa_bench.exams.datasets import load_train_argument
from qa_bench.parts.declaration import Context
from qa_bench.retrieval.index import open_index
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.ir_plus import WEIGHTS
from qa_bench.systems.ir_plus_features import FEATURES, PRECEDENTS
from qa_bench.systems.ir_plus_kernels import MEASURES
from qa_bench.systems.ranker import Matrix, fit_ranker
from qa_bench.systems.registry import SYSTEMS

PENALTY = 60


def table(names: Sequence[str], values: Matrix) -> dict[str, float]:
    return {name: float(f"{value:.4g}") for name, value in zip(names, values, strict=True)}


def main(root: str, index: str, *datasets: str) -> None:
    opened = open_index(Path(root) / "indexes" / index)
    context = Context(cache=Workspace(Path(root)).cache, opened_index=opened)
    exams = [load_train_argument(dataset) for dataset in datasets]
    examples = [SYSTEMS.part("ir-plus").build(context).examples(exam) for exam in exams]
    links, precedents, right = (
        [x for part in side for x in part] for side in zip(*examples, strict=True)
    )
    spreads = np.sqrt(np.mean([each.measures.var(axis=0) for each in links], axis=0))
    alone = [each.features(spreads) for each in links]
    both = [np.hstack(pair) for pair in zip(alone, precedents, strict=True)]
    learnt = {
        "from": f"{' and '.join(exam.title for exam in exams)}, over {index}",
        "spreads": table(MEASURES, spreads),
        "without_training": table(FEATURES, fit_ranker(alone, right, PENALTY)),
        "with_training": table((*FEATURES, *PRECEDENTS), fit_ranker(both, right, PENALTY)),
    }
    WEIGHTS.write_text(json.dumps(learnt, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
