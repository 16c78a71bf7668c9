"""Every measure, the rule for when it applies, and which one leads."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation import options, rankings, written
from qa_bench.evaluation.statistics import Values
from qa_bench.progress import log
from qa_bench.run import Run, gives_sets

_Found = TypeVar("_Found")
_TOO_SHALLOW = (
    "Warning: %s may look beyond the %d hits of a run. Repeat it, and any retrieval that it reads, "
    "with --hits %d."
)


@dataclass(frozen=True)
class Measure:
    name: str
    """For programs, and for `--measure` and `--show`."""
    title: str
    applies: Callable[[Run], bool]
    values: Callable[[Run], Values]
    """In the order of the run's exam. NaN is a question that it does not judge."""
    of: Literal["answers", "passages"] = "answers"
    share: bool = False
    """Whether it counts questions or evidence, and so is shown in percent."""
    usual: bool = False
    """Whether a table shows it unasked."""
    meaning: str = ""
    """A footnote for its column."""
    summed: bool = False
    """Whether its figure is the total over questions, as NumRet's is, and not the mean."""


def _once(judge: Callable[[Run], _Found]) -> Callable[[Run], _Found]:
    """A run is judged once, however many tables it stands in."""
    known: WeakKeyDictionary[Run, _Found] = WeakKeyDictionary()
    return lambda run: known[run] if run in known else known.setdefault(run, judge(run))


def _answers(run: Run) -> bool:
    return run.task != "retrieval"


def _chooses(run: Run) -> bool:
    return run.task == "choice"


def _keyed(run: Run) -> bool:
    return _chooses(run) and bool(run.exam.key)


def _orders_options(run: Run) -> bool:
    return _keyed(run) and run.manifest.ranked


def _writes(run: Run) -> bool:
    return run.task == "text"


def _marked(run: Run) -> bool:
    return _keyed(run) or _writes(run)


def _retrieves(run: Run) -> bool:
    return run.task == "retrieval" and bool(run.qrels)


def _reads(run: Run) -> bool:
    return _answers(run) and bool(run.qrels) and bool(run.rankings)


def _ranks_passages(run: Run) -> bool:
    return _retrieves(run) or _reads(run)


def _unanswered(run: Run) -> Values:
    ids = (question.id for question in run.exam.questions)
    return np.array([id_ not in run.scores and id_ not in run.texts for id_ in ids], float)


def _among(family: Callable[[Run], Mapping[str, Values]], name: str) -> Callable[[Run], Values]:
    """One of the measures that are worked out together."""
    return lambda run: family(run)[name]


def _mark(name: str, title: str, applies: Callable[[Run], bool], **more: Any) -> Measure:
    return Measure(name, title, applies, _among(_marks, name), **more)


_RANKING = ("MAP", "MRR", "nDCG@10", "R@1", "R@5", "R@10")
_ranking = _once(partial(rankings.ir_values, names=_RANKING))
_marks = _once(lambda run: written.outcomes(run) if _writes(run) else options.outcomes(run))
_trec = _once(options.trec_outcomes)

ACCURACY = _mark("accuracy", "Accuracy", _marked, share=True, usual=True)
EXACT = _mark(
    "exact",
    "Exact",
    _keyed,
    share=True,
    meaning="Exact: the share of questions answered with just the right set of options. "
    "Accuracy asks only whether the options given are right.",
)
RECALL = Measure(
    "recall",
    "Recall",
    _reads,
    _once(rankings.recalls),
    "passages",
    share=True,
    usual=True,
    meaning="Recall: the share (%) of a question's gold evidence that was read.",
)
MISSING = Measure("missing", "No answer", _answers, _once(_unanswered), share=True)
_ALL = (
    ACCURACY,
    EXACT,
    *(_mark(name, name, _writes, share=True, usual=True) for name in ("EM", "F1", "contains")),
    _mark("map", "MAP", _orders_options),
    RECALL,
    _mark("ties", "Ties", _chooses, share=True, usual=True),
    _mark(
        "mrr",
        "MRR",
        _orders_options,
        usual=True,
        meaning="MRR ranks each question's options, not retrieved passages.",
    ),
    _mark("accuracy_worst", "Accuracy at worst", _keyed, share=True),
    _mark("accuracy_best", "Accuracy at best", _keyed, share=True),
    MISSING,
    *(Measure(n, n, _retrieves, _among(_ranking, n), "passages", usual=True) for n in _RANKING),
    Measure(
        "unjudged@10",
        "Unjudged@10",
        _retrieves,
        _once(partial(rankings.unjudged_share, depth=10)),
        "passages",
        share=True,
        meaning="Unjudged@10: the share (%) of a top 10 with no judgment, counted as not relevant.",
    ),
)
MEASURES = {measure.name: measure for measure in _ALL}

TREC = tuple(
    Measure(name, name, applies, _among(_trec, name))
    for name, applies in {"P@1": _keyed, "MRR": _orders_options, "MAP": _orders_options}.items()
)
"""The cross-check of the options' figures, which ranks nothing."""


def lead(runs: Sequence[Run]) -> Measure:
    """What these runs of one exam are ranked by. The whole exam decides, so a sample agrees."""
    exam, sets = runs[0].exam, list(map(gives_sets, runs))
    if runs[0].task == "retrieval":
        # Among passages, MAP would favour the larger ones.
        whole = any(piece.is_document for own in exam.gold.values() for piece in own)
        quoted = exam.task != "choice" and runs[0].stretches and not whole
        return _candidates("TextR@500")[0] if quoted else MEASURES["MAP"]
    if exam.answering == "ranking" and not all(sets):
        return MEASURES["map"]
    return EXACT if any(sets) else ACCURACY


def named(names: Iterable[str], runs: Sequence[Run]) -> tuple[Measure, ...]:
    """The measures of these names that apply to any of the runs."""
    fitting = ((m for m in _candidates(name) if any(map(m.applies, runs))) for name in names)
    return tuple(dict.fromkeys(filter(None, (next(own, None) for own in fitting))))


def check_measures(names: Iterable[str], runs: Sequence[Run] = ()) -> None:
    """Refuse a name that means no measure or, if there are runs, none that they have."""
    for name in names:
        if not _candidates(name):
            raise unknown("measure", name, [*MEASURES, "P@10", "RR@10", "AP@100", "TextR@500"])
        if runs and not named([name], runs):
            needs = {"answers": "answers and a key", "passages": "passages and gold evidence"}
            raise QABenchError(
                f'The measure "{name}" applies to none of these runs. It needs '
                f"{needs[_candidates(name)[0].of]}."
            )
        depth = hits_for([name], 0)
        cuts = (rankings.cut_at(run) for run in runs if depth > 10 and _retrieves(run))
        if 0 < (hits := min(filter(None, cuts), default=0)) < depth:
            log.warning(_TOO_SHALLOW, name, hits, depth)


def hits_for(names: Iterable[str], least: int = 100) -> int:
    """How deep these measures look, if a passage has 20 words or more."""
    cutoffs = filter(None, (re.fullmatch(r"(?i)(Text)?.*@(\d{1,9})", name) for name in names))
    return min(max([least, *(int(n[2]) // (20 if n[1] else 1) for n in cutoffs)]), 10_000)


@cache
def _candidates(name: str) -> tuple[Measure, ...]:
    """Ours in any letter case, and then ir_measures'. Those of passages are spelt as given."""
    found = [measure for measure in _ALL if measure.name.lower() == name.lower()]
    of_passages = partial(Measure, name, name, of="passages")
    if depth := re.fullmatch(r"(?i)TextR@([1-9]\d{0,8})", name):
        meaning = f"{name}: the share of the gold text within the first {depth[1]} words retrieved."
        values = _once(partial(rankings.text_recalls, depth=int(depth[1])))
        found.append(of_passages(lambda run: bool(run.stretches), values, meaning=meaning))
    elif parsed := rankings.parse_measure(name):
        # Each is worked out alone: pytrec_eval mixes up measures whose parameters differ.
        values = _among(_once(partial(rankings.ir_values, names=[name])), name)
        summed = type(parsed.aggregator()).__name__ == "SumAgg"
        found.append(of_passages(_ranks_passages, values, summed=summed))
    return tuple(replace(m, name=name) if m.of == "passages" else m for m in found)


def agreement(runs: Sequence[Run]) -> tuple[float, int] | None:
    """How often the judge gave the user's own verdict, and how many of those there are."""
    same = [
        written.verdict(run, question) == run.corrections[question.id]
        for run in runs
        for question in (run.exam.questions if run.corrections else ())
        if question.id in run.corrections
    ]
    return (fmean(same), len(same)) if same else None


def misses(run: Run) -> dict[str, str]:
    """Each wrong answer's kind, of `CAUSES`. A tie with a wrong option is not right."""
    if not (_marked(run) and _reads(run)):
        return {}
    name = "accuracy" if _writes(run) else "exact" if gives_sets(run) else "accuracy_worst"
    marked = zip(run.exam.questions, MEASURES[name].values(run).tolist(), strict=True)
    return {q.id: rankings.cause(run, q.id) for q, value in marked if value < 1}
