"""Approximate against exact search, on the textbooks' vectors and on a million made from them."""

import json
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.bench import Bench
from benchmarks.measure import show, show_ratio, spread
from qa_bench.exams.datasets import load_exam
from qa_bench.models.encoder import Encoder
from qa_bench.models.pretrained import find_model
from qa_bench.retrieval.approximate import ClusterIndex
from qa_bench.retrieval.dense import ENCODER, SHARD, DenseSettings, nearest
from qa_bench.retrieval.retriever import option_queries
from qa_bench.runs.workspace import Workspace


def approximate(bench: Bench) -> None:
    """search=approximate. Target: recall@10 of 0.95; 10× as fast on a million made-up vectors."""
    index = bench.folder / "indexes/textbooks"
    words = ("--index", index if index.exists() else bench.index, "--set", "search=approximate")
    figures = json.loads(bench.run("dense", bench.split("dev"), *words).output)
    show("recall@10 on the textbooks", f"{figures['retrieval']['approximate_recall']:.3f}")

    cache = Workspace(bench.folder).cache
    real = np.vstack([np.load(f) for f in sorted(cache.root.glob("passage-vectors/*/*.npy"))])
    shards = _made_up(real, bench.size(1_000_000), bench.folder / f"made-up-{bench.scale}")
    asked = option_queries(load_exam(bench.split("dev")).questions[:100])
    queries = Encoder(find_model(ENCODER), cache).queries(asked)
    start = perf_counter()
    clusters = ClusterIndex(shards, SHARD * len(shards), cache)
    show(
        f"clustering {SHARD * len(shards):,} made-up vectors",
        spread([perf_counter() - start], " s"),
    )
    sides = {
        "exact": lambda: nearest(queries, map(np.load, shards), 10)[0],
        "approximate": lambda: clusters.nearest(queries, 10, DenseSettings().probes)[0],
    }
    seconds, found = {name: [] for name in sides}, {}
    for _ in range(bench.rounds):
        for name, side in sides.items():
            start = perf_counter()
            found[name] = side()
            seconds[name].append(perf_counter() - start)
    for name, own in seconds.items():
        show(f"{name} search, {len(queries)} queries", spread(own, " s"))
    show_ratio("speed of approximate search", *seconds.values())
    recall = (found["exact"][:, :, None] == found["approximate"][:, None, :]).any(axis=2).mean()
    show("its recall@10 there", f"{recall:.3f}")


def _made_up(real: np.ndarray, count: int, folder: Path) -> list[Path]:
    """Each is four parts of one passage's vector and one part of another's."""
    folder.mkdir(exist_ok=True)
    random, files = np.random.default_rng(0), []
    for number in range(-(-count // SHARD)):
        one, other = real[random.integers(len(real), size=(2, SHARD))]
        mixed = 4 * one + other
        files.append(folder / f"{number}.npy")
        np.save(files[-1], mixed / np.linalg.norm(mixed, axis=1, keepdims=True))
    return files
