"""Benchmarks on inputs made larger. Each runs once."""

import random
import re
from collections.abc import Iterator
from itertools import islice

from benchmarks.bench import Bench, passages
from benchmarks.commands import scoring_seconds
from benchmarks.measure import Cost, show, show_costs, show_ratio, spread


def qqaa_memory(bench: Bench) -> None:
    """mappsent-qqaa with 100,000 training questions. Target: under 2 GB."""
    size = bench.size(100_000)
    # One epoch, since it is the neighbour search that is measured.
    words = ("--train", bench.questions(size), "--set", "epochs=1")
    show_costs(
        f"{size:,} training questions", [bench.run("mappsent-qqaa", bench.split("dev"), *words)]
    )


def ten_times(bench: Bench) -> None:
    """Ten times the corpus, and the questions. Target: at most 10× the time, under 2 GB."""
    built = [
        bench.command("index", bench.corpus(copies), "--name", f"x{copies}") for copies in (1, 10)
    ]
    first = [_shared(bench, f"x{copies}", 20) for copies in (1, 10)]
    for what, costs in (("indexing", built), ("first run, which copies the postings", first)):
        show_costs(f"{what}, 1× corpus", costs[:1])
        show_costs(f"{what}, 10× corpus", costs[1:])
        show_ratio("time grew", [costs[1].seconds], [costs[0].seconds])
    size = bench.size(2000)
    base = _shared(bench, "x1", size)
    _show_run(f"{size:,} questions, 1× corpus", base)
    for index, questions in (("x10", size), ("x1", 10 * size)):
        cost = _shared(bench, index, questions)
        _show_run(f"{questions:,} questions, {index[1:]}× corpus", cost)
        show_ratio("time grew", [cost.seconds], [base.seconds])


def five_million(bench: Bench) -> None:
    """Five million one-line passages. Target: indexing within 2 GB."""
    size, questions = bench.size(5_000_000), bench.size(500)
    corpus = bench.write("lines.jsonl", passages(islice(_lines(bench), size)))
    show_costs(f"indexing {size:,} passages", [bench.command("index", corpus, "--name", "lines")])
    show_costs("first run, which copies the postings", [_shared(bench, "lines", 20)])
    shared = _shared(bench, "lines", questions)
    lucene = bench.run("lucene", bench.questions(questions), "--index", "lines")
    _show_run(f"{questions} questions, engine=shared", shared)
    _show_run(f"{questions} questions, engine=pyserini", lucene)
    show_ratio("speed of scoring", [scoring_seconds(lucene)], [scoring_seconds(shared)])
    show_ratio("speed of the whole command", [lucene.seconds], [shared.seconds])


def _shared(bench: Bench, index: str, questions: int) -> Cost:
    return bench.run(
        "lucene", bench.questions(questions), "--index", index, "--set", "engine=shared"
    )


def _show_run(what: str, cost: Cost) -> None:
    show_costs(what, [cost])
    show("of which scoring", spread([scoring_seconds(cost)], " s"))


def _lines(bench: Bench) -> Iterator[str]:
    """Half of one of the textbooks' sentences and half of another, so that few lines repeat."""
    sentences = [s.split() for text in bench.texts() for s in re.split(r"(?<=[.?!]) ", text)]
    sentences = [words for words in sentences if 6 <= len(words) <= 40]
    draw = random.Random(0)
    while True:
        start, end = draw.choices(sentences, k=2)
        yield " ".join(start[: len(start) // 2] + end[len(end) // 2 :])
