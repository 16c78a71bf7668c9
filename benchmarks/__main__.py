"""`python -m benchmarks [NAME…]`, with the folder of real data in QA_BENCH_DATA."""

import argparse
import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, dense, generated, quality, retrieval, scaling, waits
from benchmarks.bench import Bench
from qa_bench.retrieval.retriever import cores

BENCHMARKS = {
    "help": commands.help_text,
    "index": commands.indexing,
    "command": commands.whole_command,
    "stored": commands.stored,
    "beir": retrieval.beir,
    "million": retrieval.million,
    "rm3": retrieval.rm3,
    "encoding": retrieval.encoding,
    "sweep": commands.sweep,
    "mappsent": commands.mappsent,
    "qqaa": scaling.qqaa_memory,
    "scaling": scaling.ten_times,
    "first-vectors": waits.first_vectors,
    "compiling": waits.compiling,
    "many-runs": waits.many_runs,
    "audit": waits.audit,
    "large-exam": waits.large_exam,
    "approximate": dense.approximate,
    "recommended": quality.recommended,
    "judge": quality.judge,
    "items": quality.items,
    "generated": generated.generated,
}


def main() -> int:
    listing = "\n".join(f"  {name:15}{run.__doc__}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        epilog=f"benchmarks (by default all, which takes hours):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes")
    parser.add_argument("--scale", type=float, default=1, help="below 1, a quick trial")
    parser.add_argument("--keep", metavar="FOLDER", help="a workspace to keep, with its vectors")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if given.rounds < 1 or not 0 < given.scale <= 1:
        parser.error("--rounds is 1 or more, and --scale is above 0 and at most 1")
    data = Path(os.environ.get("QA_BENCH_DATA", "")).resolve()
    if not all((data / folder).is_dir() for folder in ("textbooks", "arc-easy")):
        parser.error("set QA_BENCH_DATA to the folder that holds textbooks/ and arc-easy/")

    print(f"{platform.platform()}, Python {platform.python_version()}, {cores()} cores")
    print(f"Medians of {given.rounds} rounds, with the lowest and highest in brackets.")
    with TemporaryDirectory() as folder:
        bench = Bench(data, Path(given.keep or folder).resolve(), given.rounds, given.scale)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in given.names or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
            BENCHMARKS[name](bench)
    return int(bench.disagreed)


if __name__ == "__main__":
    sys.exit(main())
