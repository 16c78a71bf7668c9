"""The gate for CI: whether a run is worse than a baseline, or under a floor."""

import re
from collections.abc import Mapping, Sequence
from math import isnan, nan
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import board_of
from qa_bench.evaluation.measures import check_measures, named
from qa_bench.evaluation.options import chosen, key_texts
from qa_bench.evaluation.rankings import gold_text
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.statistics import FEWEST_CLUSTERS, Paired, clusters, count, paired
from qa_bench.files.hashing import digest
from qa_bench.files.manifests import read_versioned, versioned_json
from qa_bench.files.writing import check_output, write_file
from qa_bench.run import FAILED, RESUMED, Run

FORMAT = 1
MARK = '"qa-bench baseline"'


class Baseline(BaseModel):
    """One run's marks. It names no passage, so it holds whatever becomes of the documents."""

    kind: Literal["qa-bench baseline"] = "qa-bench baseline"
    run: str
    measure: str
    judge: str = ""
    values: dict[str, tuple[str, float]]
    """By question id: a hash of what it asks and of its key, and the run's mark."""


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


class Gate(NamedTuple):
    run: Run
    checks: list[Check]
    broke: list[dict[str, Any]]
    """The questions that are worse than in the baseline."""
    test: Paired | None = None
    detectable: float | None = None
    """The smallest drop that these questions could have caught."""

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed


def baseline_of(run: Run, measures: Sequence[str] = ()) -> Baseline:
    board = board_of([run], measures=measures)
    if not board.scored:
        raise QABenchError(f"{run.name} has no key or gold evidence, so there is nothing to check.")
    (row,), measure = board.rows, next(iter(board.measures), board.lead)
    if measures[1:] or measure.summed or row.mean(measure) is None:
        raise QABenchError(f"A baseline takes one measure, of which {run.name} has a mean.")
    exam, values = board.exam, {}
    for question, value in zip(exam.questions, row.values(measure).tolist(), strict=True):
        if not isnan(value):
            asked = digest([question.stem.split(), sorted(key_texts(exam, question))])
            values[question.id] = asked[:8], round(value, 6)
    return Baseline(run=run.name, measure=measure.name, judge=run.manifest.judge, values=values)


def read_baseline(file: Path) -> Baseline:
    try:
        return Baseline.model_validate(read_versioned(file, FORMAT))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise QABenchError(
            f"{file} is no baseline. Make one with `qa-bench check RUN --save FILE`."
        ) from None


def save_baseline(baseline: Baseline, file: Path) -> None:
    """With a line for each question."""
    check_output(file, (), MARK)
    text = versioned_json(FORMAT, baseline.model_dump(mode="json")).decode()
    write_file(file, re.sub(r'\[\n +("\w+"),\n +(\S+)\n +\]', r"[\1, \2]", text))


def gate(
    run: Run, baseline: Baseline | None, floors: Mapping[str, Any], *, strict: bool, stale: bool
) -> Gate:
    """`stale` says that a later try at the same run did not finish."""
    row, failed = board_of([run]).rows[0], run.manifest.counts.get(FAILED, 0)
    unjudged = run.manifest.judge and len(run.exam.references) - len(row.exam)
    gaps = {
        "It went on from an interrupted try. Run it again.": run.manifest.counts.get(RESUMED),
        f"The judge gave no verdict on {unjudged} of its answers.": unjudged,
        "A later try at this run did not finish.": stale,
        f"{failed:,} of its requests failed.": failed,
        f"It lacks {row.absent:,} of its exam's questions.": row.absent,
        "It is a sample, made with --limit.": run.manifest.sample and floors and not baseline,
    }
    result = Gate(run, [_floor(run, name, least) for name, least in floors.items()], [])
    if baseline is not None:
        now = baseline_of(run, [baseline.measure])
        if now.judge != baseline.judge:
            raise QABenchError("The run and the baseline were marked by different judges. Use one.")
        # A sheet with no ids numbers its rows, so a question is known by what it asks.
        ids = {asked: id_ for id_, (asked, _) in now.values.items()}
        before = {
            id_ if now.values.get(id_, [""])[0] == asked else ids[asked]: value
            for id_, (asked, value) in baseline.values.items()
            if asked in ids
        }
        lost = sum(asked not in ids for asked, _ in baseline.values.values())
        whole = f"the baseline's {len(baseline.values):,} questions"
        gaps[f"It lacks {lost:,} of {whole}, or they were edited."] = lost
        result = _compared(result, now, before, strict) if before else result
    said = " ".join(text for text, holds in gaps.items() if holds)
    result.checks.insert(0, Check("complete", not said, said or "It ran every question."))
    return result


def _floor(run: Run, name: str, least: Any) -> Check:
    check_measures([name], [run])
    try:
        floor = float(str(least).removesuffix("%")) / (100 if str(least).endswith("%") else 1)
    except ValueError:
        floor = nan
    (measure,) = named([name], [run])
    if not (0 <= floor <= 1 or (measure.summed and floor > 1)):
        raise QABenchError(f'--min takes a share from 0 to 1, as in {name}=0.8, and not "{least}".')
    value = Row((run,), run.exam).mean(measure) or 0
    return Check(f"{name} ≥ {floor:g}", value >= floor - 1e-12, f"{name} is {value:.4f}.")


def _compared(result: Gate, now: Baseline, before: Mapping[str, float], strict: bool) -> Gate:
    run, exam = result.run, result.run.exam.subset(before)
    new, old = np.array([(now.values[q.id][1], before[q.id]) for q in exam.questions]).T
    test = paired(new, old, units := clusters(exam.questions))
    broke = [
        {"id": q.id, "stem": q.stem, "before": float(b), "now": float(a)}
        | {"answer": run.texts.get(q.id) or " ".join(chosen(run, q)), "gold": gold_text(run, q.id)}
        for q, a, b in zip(exam.questions, new, old, strict=True)
        if a < b
    ]
    said = f"{now.measure} is {new.mean():.4f} against {old.mean():.4f}, with p = {test.p:.3g}."
    checks = [*result.checks, Check("not significantly worse", test.sign >= 0, said)]
    if strict:
        said = f"{len(broke):,} of {len(new):,} broke."
        checks.append(Check("no question broke", not broke, said))
    # It takes this many losses, and no win, for the test to fire at all.
    fewest = FEWEST_CLUSTERS / (count(units) or len(new))
    could_fire = np.count_nonzero(old) >= FEWEST_CLUSTERS
    return Gate(run, checks, broke, test, test.detectable or (fewest if could_fire else None))
