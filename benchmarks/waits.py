"""The waits that users meet: a first run, many runs, and a large exam."""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import Bench
from benchmarks.measure import Cost, in_turn, python, show, show_costs, show_ratio, spread, times

LARGE = 140_000


def first_vectors(bench: Bench) -> None:
    """The first mappsent-plus with architecture=svd. Target: 6× the indexing."""
    words = ("--train", bench.split("train"), "--index", bench.index, "--set", "architecture=svd")

    def first() -> Cost:
        for kind in ("lemmas", "word-vectors"):
            shutil.rmtree(bench.folder / ".qa_bench_cache" / kind, ignore_errors=True)
        return bench.run("mappsent-plus", bench.split("dev"), *words)

    indexing, runs = in_turn(
        bench.rounds,
        lambda: bench.command("index", bench.corpus(), "--name", "timed", "--force"),
        first,
    )
    show_costs("qa-bench index", indexing)
    show_costs("the first mappsent-plus", runs)
    show_ratio("its time over the indexing's", times(runs), times(indexing))
    found = {json.loads(run.output)["accuracy"] for run in runs}
    bench.agree("the rounds", len(found) == 1, f"accuracy {min(found):.3f}")


def compiling(bench: Bench) -> None:
    """The first ir-plus after installing, against the next."""
    with TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        bench.command("index")
        first, later = (bench.run("ir-plus", Path("starter")) for _ in range(2))
        del os.environ["NUMBA_CACHE_DIR"]
    show("compiling", spread([first.seconds - later.seconds], " s"))
    show_ratio("the first run's time over the next's", [first.seconds], [later.seconds])


def many_runs(bench: Bench) -> None:
    """A leaderboard of 200 runs with tied scores. Target: 10× that of 20."""
    sides = []
    for count in (20, max(21, bench.size(200))):
        folder = bench.folder / f"runs-{count}"
        python("benchmarks.plain", "tied-runs", bench.split("dev"), folder, count)
        sides.append(lambda folder=folder: python("qa_bench", "leaderboard", "--workspace", folder))
    few, many = in_turn(bench.rounds, *sides)
    show_costs("20 runs", few)
    show_costs("200 runs", many)
    show_ratio("time grew", times(many), times(few))


def audit(bench: Bench) -> None:
    """The audit of 2,500 questions and of 140,000. Target: linear, within 2 GB."""
    sizes = bench.size(2500), bench.size(LARGE)
    words = [("audit", "--dataset", bench.questions(n), "--index", bench.index) for n in sizes]
    small, large = [bench.command(*words[0]) for _ in range(bench.rounds)], bench.command(*words[1])
    show_costs(f"{sizes[0]:,} questions", small)
    show_costs(f"{sizes[1]:,} questions", [large])
    show_ratio(
        "time for a question grew", [large.seconds / sizes[1]], [small[-1].seconds / sizes[0]]
    )


def large_exam(bench: Bench) -> None:
    """What every run pays on 140,000 questions, and the memory of their leaderboard and report."""
    exam, folder = bench.questions(bench.size(LARGE)), bench.folder / "large"

    def command(*words: object) -> Cost:
        return python("qa_bench", *words, "--workspace", folder)

    copy, runs = in_turn(
        bench.rounds,
        lambda: python("benchmarks.plain", "copy", exam, bench.folder / "copy.jsonl"),
        lambda: command("run", "--system", "random", "--dataset", exam, "--force"),
    )
    show_costs("reading and writing the exam's JSON", copy)
    show_costs("qa-bench run --system random", runs)
    show_ratio("its time over the copy's", times(runs), times(copy))
    for system in ("first", "longest"):
        command("run", "--system", system, "--dataset", exam)
    for name in ("leaderboard", "report"):
        cost = command(name)
        show_costs(f"qa-bench {name}, three runs", [cost])
        show_ratio("its memory over the copy's", [cost.megabytes], [copy[0].megabytes])
    show("the page", f"{(folder / 'report.html').stat().st_size / 1e6:.0f} MB")
