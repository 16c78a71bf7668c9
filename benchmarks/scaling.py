"""Benchmarks on inputs made larger. Each runs once."""

from benchmarks.bench import Bench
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
    show_costs("indexing, 1× corpus", built[:1])
    show_costs("indexing, 10× corpus", built[1:])
    show_ratio("time grew", [built[1].seconds], [built[0].seconds])
    size = bench.size(2000)
    base = _shared(bench, "x1", size)
    _show_run(f"{size:,} questions, 1× corpus", base)
    for index, questions in (("x10", size), ("x1", 10 * size)):
        cost = _shared(bench, index, questions)
        _show_run(f"{questions:,} questions, {index[1:]}× corpus", cost)
        show_ratio("time grew", [cost.seconds], [base.seconds])


def _shared(bench: Bench, index: str, questions: int) -> Cost:
    return bench.run("lucene", bench.questions(questions), "--index", index)


def _show_run(what: str, cost: Cost) -> None:
    show_costs(what, [cost])
    show("of which scoring", spread([scoring_seconds(cost)], " s"))
