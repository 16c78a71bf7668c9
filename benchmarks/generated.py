"""Whether generated questions rank retrievers as people's queries do."""

from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from random import Random
from statistics import fmean
from time import perf_counter

import numpy as np
from scipy.stats import kendalltau, t

import qa_bench as qb
from benchmarks.bench import Bench
from benchmarks.measure import show
from benchmarks.quality import COLLECTIONS
from qa_bench.corpus.splitting import sentences
from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.statistics import paired
from qa_bench.exam import Gold

TUNED_ON = COLLECTIONS[:2]
SETUPS = {
    "BM25": ("lucene", {}),
    "BM25, tuned": ("lucene", {"k1": 1.2, "b": 0.75}),
    "BM25, no frequencies": ("lucene", {"k1": 0}),
    "BM25, no saturation": ("lucene", {"k1": 20, "b": 0}),
    "RM3": ("rm3", {}),
    "RM3, drifting": ("rm3", {"fb_docs": 50, "original_query_weight": 0.1}),
    "dense": ("dense", {}),
    "dense, one cluster": ("dense", {"search": "approximate", "probes": 1}),
    "hybrid": ("hybrid", {}),
    "recommended": ("recommended", {}),
    "BM25, reranked": (
        "lucene",
        {"reranker": "sentence-transformers/all-MiniLM-L6-v2", "rerank_depth": 20},
    ),
}


def generated(bench: Bench) -> None:
    """Target: Kendall's τ of 0.75, a pick within 1 point, and 200 questions in 5 minutes."""
    found = defaultdict(dict)
    for name in COLLECTIONS:
        folder = bench.data / "collections" / name
        index = qb.index(folder / "corpus.jsonl", name=name, workspace=bench.folder)
        start = perf_counter()
        exam = qb.generate(bench.size(200), index=index, workspace=bench.folder)
        show(f"{name}: {len(exam)} questions", f"{perf_counter() - start:.0f} s")
        truth = scores(bench, qb.load_exam(folder), index)
        for way, own in ways(exam, index).items():
            found[way][name] = agreement(truth, scores(bench, own, index))
            show(
                f"  {way}",
                "τ {:.2f}, {:.1f} points lost, {} reversed, {} undeclined".format(
                    *found[way][name]
                ),
            )
    for way, own in found.items():
        for title, names in {"all": own, "held out": own.keys() - TUNED_ON}.items():
            taus, lost, wrong, kept = zip(*map(own.get, names), strict=True)
            margin = t.ppf(0.975, len(taus) - 1) * np.std(taus, ddof=1) / len(taus) ** 0.5
            figures = (
                f"{fmean(lost):.1f} points lost, {sum(wrong)} reversed, {sum(kept)} undeclined"
            )
            show(f"{way}: {title}", f"τ {fmean(taus):.2f} ± {margin:.2f}, {figures}")


def ways(exam: qb.Exam, index) -> dict[str, qb.Exam]:
    """Ours, and two baselines."""
    sources, draw = {id_: (Gold(own[0].doc),) for id_, own in exam.gold.items()}, Random(0)
    texts = index.find(own[0].doc for own in sources.values())
    quoted = (
        replace(q, stem=draw.choice([*sentences(texts[sources[q.id][0].doc].text)]))
        for q in exam.questions
    )
    return {
        "qa-bench generate": exam,
        "its questions, with the source as the only gold": replace(exam, gold=sources),
        "a sentence as the query": replace(exam, questions=tuple(quoted), gold=sources),
    }


def scores(bench: Bench, exam: qb.Exam, index) -> Board:
    given = {"index": index, "hits": 10, "workspace": bench.folder}
    runs = {
        k: [qb.retrieve(name, exam, settings=own, **given)] for k, (name, own) in SETUPS.items()
    }
    return board_of(runs, measures=["nDCG@10"])


def agreement(truth: Board, ours: Board) -> tuple[float, float, int, int]:
    """τ, the points that our pick loses, and the reversed pairs: all, and those not declined.

    A pair is reversed if it is significant in opposite ways, with no correction.
    """
    true, found = (np.array([row.values(b.lead) for row in b.given]) for b in (truth, ours))
    opposite = [
        ours.flatters(ours.given[a], ours.given[b])
        for a, b in permutations(range(len(SETUPS)), 2)
        if paired(found[a], found[b]).sign == 1 == paired(true[b], true[a]).sign
    ]
    true, found = true.mean(axis=1), found.mean(axis=1)
    lost = 100 * (true.max() - true[found.argmax()])
    return kendalltau(true, found).statistic, lost, len(opposite), opposite.count(False)
