"""How good the defaults are, against people's judgments."""

import csv
import json
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

import qa_bench as qb
from benchmarks.bench import Bench
from benchmarks.measure import python, show, show_costs
from qa_bench.evaluation.board import board_of
from qa_bench.evaluation.items import Items, whole_estimate
from qa_bench.evaluation.rows import Row

COLLECTIONS = ("cranfield", "cacm", "vaswani", "nfcorpus", "scifact")
_GRID = {"dense_weight": (0.4, 0.6), "fb_docs": (3, 10), "fb_weight": (0.5, 1)}


def recommended(bench: Bench) -> None:
    """Target: 7 points of nDCG@10 over BM25, with settings chosen on the other collections."""
    points = [dict(zip(_GRID, values, strict=True)) for values in product(*_GRID.values())]
    tests = {}
    for name in COLLECTIONS:
        given = {"dataset": bench.data / "collections" / name, "workspace": bench.folder}
        base, runs = (
            qb.retrieve(**given),
            (qb.retrieve("recommended", settings=p, **given) for p in points),
        )
        tests[name] = [qb.compare(run, base, measures="nDCG@10").attrs for run in runs]
    gains, held_out = np.array([[test["delta"] for test in own] for own in tests.values()]), []
    for place, (name, own) in enumerate(tests.items()):
        best = int(np.delete(gains, place, 0).mean(axis=0).argmax())
        held_out.append((test := own[best])["delta"])
        scores = f"{test['b']['nDCG@10']:.4f} to {test['a']['nDCG@10']:.4f}, p = {test['p']:.1g}"
        show(name, f"{scores}, with {points[best]}")
    show("mean gain", f"{100 * fmean(held_out):+.1f} points")


def judge(bench: Bench) -> None:
    """The default judge on EVOUNA's NQ. Target: 91%, and each system within 3 points."""
    by_system, agreed = defaultdict(list), defaultdict(list)
    for line in (bench.data / "written/evouna-nq.jsonl").read_bytes().splitlines():
        by_system[(row := json.loads(line))["system"]].append(row)
    for system, rows in by_system.items():
        said = {row["id"]: str(row["answer"]) for row in rows}
        exam = [{"id": r["id"], "stem": r["question"], "answers": r["answers"]} for r in rows]
        run = qb.run(lambda question, said=said: said[question.id], exam, workspace=bench.folder)
        values = qb.results(run).pivot(index="question", columns="measure", values="value")
        people = np.array([row["right"] for row in rows])
        for measure in ("accuracy", "contains", "EM"):
            agreed[measure] += list(values[measure][list(said)] == people)
        show(
            f"{system}: the judge less people",
            f"{100 * (values.accuracy.mean() - people.mean()):+.1f}",
        )
    for measure, own in agreed.items():
        show(f"{measure} agrees with people", f"{fmean(own):.1%}")


def items(bench: Bench) -> None:
    """MMLU-Redux. Target: 80% of 50 suspects and 60% of 100; 100 questions within 1.8 points."""
    folder, given = bench.data / "mmlu-redux", {"workspace": bench.folder / "redux"}
    exam = qb.load_exam(folder / "exam.jsonl")
    qb.import_run(folder / "answers.csv", exam, **given)
    rows = csv.DictReader((folder / "faults.csv").read_text().splitlines())
    faulty, found = {row["id"] for row in rows if row["fault"] != "ok"}, qb.items(exam, **given)
    ids = np.array([question.id for question in exam.questions])
    margins = [
        max(n for label, n in votes.items() if label not in exam.key[id_])
        - votes[min(exam.key[id_])]
        for id_, votes in zip(ids, found.votes(found.rows), strict=True)
    ]
    rankings = {
        "qa-bench items": [suspect.id for suspect in found.suspects],
        "votes for the best rival less the key": ids[
            np.argsort(np.negative(margins), kind="stable")
        ],
        "point-biserial correlation": ids[np.argsort(found.separation(), kind="stable")],
    }
    for name, ranked in rankings.items():
        shares = (f"{fmean(id_ in faulty for id_ in ranked[:n]):.0%} of {n}" for n in (50, 100))
        show(f"faulty, by {name}", ", ".join(shares))
    _shortened(found)
    _large(bench)


def _shortened(found: Items) -> None:
    """Each model is left out in turn, under 50 seeds."""
    lead, errors, covered, plain = found.board.lead, [], [], []
    draws = np.random.default_rng(0)
    for row in found.rows:
        others = Items(board_of({r.label: r.runs for r in found.rows if r is not row}))
        for seed in range(50):
            guess = whole_estimate(Row(row.runs, others.shortened(100, seed)), lead)
            errors.append(abs(guess["accuracy"] - (truth := row.mean(lead))))
            covered.append(guess["low"] <= truth <= guess["high"])
            plain.append(abs(draws.choice(row.values(lead), 100, replace=False).mean() - truth))
    show("qa-bench shorten, 100 questions", f"{100 * fmean(errors):.2f} points off")
    show("its intervals cover the truth", f"{fmean(covered):.1%}")
    show("100 random questions", f"{100 * fmean(plain):.2f} points off")


def _large(bench: Bench) -> None:
    exam, place = bench.questions(size := bench.size(14_000)), bench.folder / "fifty"
    draws, asked = np.random.default_rng(0), qb.load_exam(exam)
    rows = [["id", *(f"model {n}" for n in range(50))]]
    for q in asked.questions:
        right = draws.random(50) < np.linspace(0.6, 0.9, 50)
        rows.append([q.id, *np.where(right, min(asked.key[q.id]), draws.choice(q.labels, 50))])
    Path(sheet := bench.folder / "fifty.csv").write_text("\n".join(map(",".join, rows)))
    qb.import_run(sheet, exam, workspace=place)
    for words in (["items"], ["shorten", "--count", 100, "-o", place / "short.jsonl"]):
        cost = python("qa_bench", *words, "--dataset", exam, "--workspace", place)
        show_costs(f"{words[0]}, 50 runs of {size:,} questions", [cost])
