"""Whole commands on test collections, each beside its peers' scripts."""

import json
import random
import re
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measure import Cost, in_turn, python, show, show_costs, show_ratio, times


def beir(bench: Bench) -> None:
    """Index, search and judge SciFact. Target: ahead of bm25s with ir_measures, and PyTerrier."""
    _against_peers(bench, bench.data / "collections/scifact", bench.rounds)


def million(bench: Bench) -> None:
    """The same with a million passages, and a quarter. Target: ahead, under 4 GB, and linear."""
    quarter = _afresh(bench, _made_up(bench, bench.size(250_000)))
    whole = _against_peers(bench, _made_up(bench, bench.size(1_000_000)), 1)
    show_ratio("time grew, for four times the passages", [whole.seconds], [quarter.seconds])


def rm3(bench: Bench) -> None:
    """RM3 on SciFact, each side with its index built. Target: 5× Anserini's, with its scores."""
    folder, index = bench.data / "collections/scifact", bench.folder / "anserini"
    python("benchmarks.peers", "anserini_index", folder, index)
    words = ("retrieve", "--dataset", folder, "--retriever", "rm3", "--force", "--json")
    bench.command(*words)
    peer = partial(python, "benchmarks.peers", "anserini_rm3", folder, index)
    _compare(bench, "Anserini", *in_turn(bench.rounds, peer, lambda: bench.command(*words)), 1e-4)


def encoding(bench: Bench) -> None:
    """Dense search of Cranfield. Target: 2× sentence-transformers, with nDCG@10 within 0.002."""
    folder = bench.data / "collections/cranfield"
    dense = partial(_afresh, bench, folder, "--retriever", "dense", "--set")
    sides = {
        precision: partial(dense, f"precision={precision}") for precision in ("float32", "int8")
    }
    peer = partial(python, "benchmarks.peers", "sentence_transformers", folder)
    theirs, *ours = in_turn(bench.rounds, peer, *sides.values())
    for precision, costs in zip(sides, ours, strict=True):
        _compare(bench, f"the library, {precision}", theirs, costs, 0.002)


def _afresh(bench: Bench, folder: Path, *words: str) -> Cost:
    shutil.rmtree(place := bench.folder / "afresh", ignore_errors=True)
    return python(
        "qa_bench", "retrieve", "--dataset", folder, "--json", "--workspace", place, *words
    )


def _against_peers(bench: Bench, folder: Path, rounds: int) -> Cost:
    # PyTerrier fetches its jar when it first starts, and a download must not be timed.
    if not (has_jar := any(Path.home().glob(".pyterrier/*.jar"))):
        show("pyterrier", "left out: call pyterrier.java.init() once, to fetch its jar")
    for name in ("bm25s", "pyterrier")[: 1 + has_jar]:
        peer = partial(python, "benchmarks.peers", name, folder)
        theirs, ours = in_turn(rounds, peer, partial(_afresh, bench, folder))
        _compare(bench, name, theirs, ours, 0.03)  # their tokenizers are their own
    return ours[0]


def _compare(bench: Bench, name: str, theirs: list[Cost], ours: list[Cost], within: float) -> None:
    show_costs(name, theirs)
    show_costs("qa-bench retrieve", ours)
    show_ratio(f"speed over {name}", times(theirs), times(ours))
    one = json.loads(ours[0].output)["retrieval"]["nDCG@10"]
    other = json.loads(theirs[0].output.splitlines()[-1])
    bench.agree("nDCG@10", abs(one - other) <= within, f"{one:.4f} against {other:.4f}")


def _made_up(bench: Bench, size: int) -> Path:
    """Each of 500 queries is the opening of one passage, which is its gold."""
    (folder := bench.folder / f"made-up-{size}").joinpath("qrels").mkdir(
        parents=True, exist_ok=True
    )
    texts = enumerate(islice(_passages(bench), size))
    bench.write(f"{folder.name}/corpus.jsonl", ({"_id": f"p{n}", "text": t} for n, t in texts))
    asked = [text.split()[::4] for text in islice(_passages(bench), min(500, size))]
    queries = ({"_id": f"q{n}", "text": " ".join(words)} for n, words in enumerate(asked))
    bench.write(f"{folder.name}/queries.jsonl", queries)
    rows = "".join(f"q{n}\tp{n}\t1\n" for n in range(len(asked)))
    (folder / "qrels/test.tsv").write_text(f"query-id\tcorpus-id\tscore\n{rows}")
    return folder


def _passages(bench: Bench) -> Iterator[str]:
    """Three of the textbooks' sentences each: about 55 words, as in MS MARCO."""
    sentences = [s for text in bench.texts() for s in re.split(r"(?<=[.?!]) ", text)]
    sentences, draw = [s for s in sentences if 6 <= len(s.split()) <= 40], random.Random(0)
    while True:
        yield " ".join(draw.choices(sentences, k=3))
