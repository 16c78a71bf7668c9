"""Passages measured against gold evidence: a retrieval's ranking, and what a system read.

A question is judged if the corpus holds some of its evidence. What it lacks counts against no one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from qa_bench.passage import Passage
from qa_bench.run import Run
from qa_bench.runs.folder import read_run, trec_word

MEASURES = ("MAP", "MRR", "nDCG@10", "R@1", "R@5", "R@10")


def ranking_measures(run: Run) -> dict[str, dict[str, float]]:
    """By measure and judged question, as `trec_eval -c` gives them for the retrieval's files."""
    from ir_measures import AP, RR, R, nDCG, pytrec_eval

    names = dict(zip((AP, RR, nDCG @ 10, R @ 1, R @ 5, R @ 10), MEASURES, strict=True))
    ids = judged(run)
    # Ties are broken by a passage's id as the files spell it. For a question, a number serves.
    qrels = {str(n): {trec_word(p.id): 1 for p in run.gold[id_]} for n, id_ in enumerate(ids)}
    rankings = {
        str(n): {trec_word(passage): float(score) for passage, score in hits}
        for n, id_ in enumerate(ids)
        if (hits := run.evidence[id_]["ranking"])
    }
    values = {name: dict.fromkeys(ids, 0.0) for name in MEASURES}
    for found in pytrec_eval.iter_calc(list(names), qrels, rankings) if rankings else ():
        values[names[found.measure]][ids[int(found.query_id)]] = float(found.value)
    return values


def gold_ranks(run: Run, id_: str) -> list[int]:
    """Where a retrieval put each gold passage, from 1. Those that it missed are 0, and last."""
    gold = {passage.id for passage in run.gold[id_]}
    ranks = [n for n, (passage, _) in enumerate(run.evidence[id_]["ranking"], 1) if passage in gold]
    return ranks + [0] * (len(gold) - len(ranks))


def judged(run: Run) -> list[str]:
    return [question.id for question in run.exam.questions if question.id in run.gold]


def figures_only(evidence: Mapping[str, Any], gold: Sequence[Passage]) -> dict[str, Any]:
    """What of a question's evidence any figure depends on.

    In a ranking, the passages below the last gold one change no measure.
    """
    ids = {passage.id for passage in gold}
    if "passages" in evidence and "ranking" in evidence and _is_ranking(evidence["ranking"]):
        hits = evidence["ranking"]
        scores = np.array([score for _, score in hits], np.float32)  # as trec_eval reads them
        least = scores[[passage in ids for passage, _ in hits]].min(initial=np.inf)
        kept = {"ranking": [hits[place] for place in np.flatnonzero(scores >= least)]}
    else:
        kept = {}
    if "read" in evidence or "passages" in evidence:
        kept["read"] = [passage.id for passage in compress(gold, _read(evidence, gold))]
    return kept


def _is_ranking(value: object) -> bool:
    """A user's system may keep anything under that name."""
    return isinstance(value, list) and all(
        isinstance(hit, list | tuple) and list(map(type, hit)) == [str, float] for hit in value
    )


def without_evidence(run: Run) -> Run:
    """A lighter run with the same figures."""
    kept = {id_: figures_only(run.evidence.get(id_, {}), gold) for id_, gold in run.gold.items()}
    return replace(run, evidence=kept)


def read_figures(folder: Path) -> Run:
    """A stored run, as `without_evidence` leaves it. Its evidence is never all in memory."""
    return read_run(folder, lambda _, parse, gold: figures_only(parse(), gold) if gold else {})


def recalls(run: Run) -> dict[str, float]:
    """The share of each judged question's gold passages that the system read, if it reads any."""
    reads = run.gold and any("read" in own or "passages" in own for own in run.evidence.values())
    if run.manifest.stage == "retrieval" or not reads:
        return {}
    return {id_: sum(gold_read(run, id_)) / len(run.gold[id_]) for id_ in judged(run)}


def gold_read(run: Run, id_: str) -> list[bool]:
    """For each of the question's gold passages. A copy of one under another id is as good."""
    return _read(run.evidence.get(id_, {}), run.gold.get(id_, ()))


def _read(evidence: Mapping[str, Any], gold: Sequence[Passage]) -> list[bool]:
    shown = {p.get("id"): p.get("text") for p in _passages(evidence)}
    read = set(evidence.get("read", shown))
    texts = {text for passage, text in shown.items() if text and passage in read}
    return [passage.id in read or passage.text in texts for passage in gold]


def _passages(evidence: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A user's system may keep anything under that name."""
    passages = evidence.get("passages")
    listed = passages if isinstance(passages, list) else []
    return [each if isinstance(each, dict) else {"id": str(each)} for each in listed]
