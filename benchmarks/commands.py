"""Benchmarks on the textbooks and ARC-Easy as they are."""

import json
import shutil
from functools import partial

from benchmarks.bench import Bench
from benchmarks.measure import Cost, in_turn, python, show, show_costs, show_ratio, spread, times

K1 = (0.6, 0.9, 1.2, 1.5, 1.8)
B = (0.2, 0.4, 0.6, 0.75, 0.9)


def help_text(bench: Bench) -> None:
    """Start-up. Target: under 0.3 s."""
    show_costs("qa-bench --help", [python("qa_bench", "--help") for _ in range(3 * bench.rounds)])


def indexing(bench: Bench) -> None:
    """Indexing the textbooks. Target: about 10 s, under 2 GB."""
    words = ("index", bench.corpus(), "--name", "timed", "--force")
    show_costs("qa-bench index", [bench.command(*words) for _ in range(bench.rounds)])


def whole_command(bench: Bench) -> None:
    """`run --system lucene` on ARC-Easy test. Target: 10× a plain Pyserini script."""
    exam, index = bench.split("test"), bench.index
    peer, ours = in_turn(
        bench.rounds,
        lambda: python("benchmarks.pyserini_peer", index, exam, "0.9,0.4"),
        lambda: bench.run("lucene", exam, "--index", index),
    )
    show_costs("a plain Pyserini script", peer)
    show_costs("qa-bench run", ours)
    show_ratio("speed over the script", times(peer), times(ours))
    _agree(bench, [(json.loads(ours[0].output)["accuracy"], json.loads(peer[0].output)["0.9,0.4"])])


def stored(bench: Bench) -> None:
    """The demo when its runs are stored, and a typo. Target: about `leaderboard`, and `--help`."""
    command = partial(python, "qa_bench", "experiment", "--workspace", bench.folder / "demo")
    (typo := bench.folder / "typo.toml").write_text('[[systems]]\nsytem = "lucene"')
    command()
    again, table, mistake, usage = in_turn(
        bench.rounds,
        command,
        partial(python, "qa_bench", "leaderboard", "--workspace", bench.folder / "demo"),
        partial(command, typo, status=2),
        partial(python, "qa_bench", "--help"),
    )
    for name, own, other in (("stored", again, table), ("a typo", mistake, usage)):
        show_costs(name, own)
        show_ratio("its time over the other command's", times(own), times(other))


def sweep(bench: Bench) -> None:
    """25 points of k1 × b on ARC-Easy dev. Target: faster than Pyserini's five."""
    exam, index, config = bench.split("dev"), bench.index, bench.folder / "sweep.toml"
    config.write_text(
        f"[exams.arc-easy]\ndataset = {json.dumps(str(exam))}\nsplits = 'dev'\n"
        f"index = '{index.name}'\n[[systems]]\nsystem = 'lucene'\n"
        f"grid = {{ k1 = {list(K1)}, b = {list(B)} }}\n",
        encoding="utf-8",
    )

    def experiment() -> Cost:
        shutil.rmtree(bench.folder / "runs", ignore_errors=True)

        return bench.command("experiment", config)

    points = [f"{k1},{b}" for k1, b in zip(K1, B, strict=True)]
    peer, ours = in_turn(
        bench.rounds, lambda: python("benchmarks.pyserini_peer", index, exam, *points), experiment
    )
    show_costs("a bare Pyserini script, 5 points", peer)
    show_costs("qa-bench experiment, 25 points", ours)
    show_ratio("speed of our 25 over its 5", times(peer), times(ours))
    pairs = []
    for point, accuracy in json.loads(peer[0].output).items():
        k1, b = point.split(",")
        words = ["run", "--system", "lucene", "--dataset", exam, "--index", index, "--json"]
        words += ["--set", f"k1={k1}", "--set", f"b={b}"]
        pairs.append((json.loads(bench.command(*words).output)["accuracy"], accuracy))
    _agree(bench, pairs)


def mappsent(bench: Bench) -> None:
    """Target: ARC-Easy with training in 20 s and 2 GB; 10,000 questions in 5 s once trained."""
    train, dev, many = bench.split("train"), bench.split("dev"), bench.size(10_000)

    def untrained(system: str) -> Cost:
        for kind in ("lemmas", "word-vectors"):
            shutil.rmtree(bench.folder / ".qa_bench_cache" / kind, ignore_errors=True)
        return bench.run(system, dev, "--train", train)

    for system in ("mappsent-qa", "mappsent-qqaa"):
        show_costs(f"{system}, training and dev", [untrained(system) for _ in range(bench.rounds)])
        cost = bench.run(system, bench.questions(many), "--train", train)
        show(f"{system}, scoring {many:,} questions", spread([scoring_seconds(cost)], " s"))
        show_costs("the whole of that command", [cost])


def scoring_seconds(cost: Cost) -> float:
    return float(json.loads(cost.output)["seconds"]["score"])


def _agree(bench: Bench, pairs: list[tuple[float, float]]) -> None:
    """Options within 2e-3 of each other may change places, and so move accuracy a little."""
    gap = max(abs(ours - theirs) for ours, theirs in pairs)
    bench.agree("accuracies", gap <= 0.003 / bench.scale, f"within {100 * gap:.2f} points")
