"""Results as plain data for programs: the long table, and the objects of JSON and CSV."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_bench.evaluation.board import STEPS, Board, Verdict, board_of
from qa_bench.evaluation.grouping import Leaderboard
from qa_bench.evaluation.items import whole_estimate
from qa_bench.evaluation.measures import EXACT, MEASURES, TREC, Measure, agreement, misses
from qa_bench.evaluation.questions import Record, question_records
from qa_bench.evaluation.rows import Row
from qa_bench.evaluation.slices import Slice
from qa_bench.evaluation.statistics import Paired, count
from qa_bench.files.trec_files import PREDICTIONS, QRELS, RUN
from qa_bench.run import UNANSWERED, Run, gives_sets
from qa_bench.runs.recipes import Tokens
from qa_bench.settings import setting_text

if TYPE_CHECKING:
    from pandas import DataFrame


_OF_A_RANKING = (
    "rank baseline delta delta_ci p p_holm detectable needed wins losses with_best at_chance seeds "
    "seed_scores seed_sd verdict declined"
)
_OF_ONE_EXAM = (
    "name index train seed identity exam_hash run qrels predictions rotation cost seeds "
    "seed_scores seed_sd"
)
_FLAT = (
    "label system dataset split questions metric accuracy ci mrr map ties baseline delta delta_ci "
    "p p_holm with_best at_chance chance tuned missing seeds seed_sd seconds caveats name "
    "exact EM F1 contains clusters detectable needed stage ceiling unanswered cost outdated "
    "questions_are"
)
_GROUPS: dict[str, Any] = {
    "retrieval": float,
    "latency": float,
    "tokens": int,
    "rotation": int | float,
}


def long_table(leaderboard: Leaderboard) -> "DataFrame":
    """The long table, of which every other is a view. Several exams add the column `exam`."""
    from pandas import DataFrame, concat

    boards, blocks = [*leaderboard.boards, *leaderboard.unscored], []
    for board in boards:
        ids = np.array([question.id for question in board.exam.questions], object)
        measures = {m.name: m for m in (*MEASURES.values(), *board.measures)}.values()
        for row, measure in ((row, m) for row in board.rows for m in measures if row.has(m)):
            values = row.by_seed(measure)
            seeds, places = np.nonzero(~np.isnan(values))
            block = {
                "row": row.label,
                "seed": np.array([run.manifest.inputs.seed or 0 for run in row.runs])[seeds],
                "question": ids[places],
                "measure": measure.name,
                "value": values[seeds, places],
            }
            twins = sum(other.title == board.title for other in boards) > 1
            exam = board.title + f" (n={len(ids):,})" * twins
            blocks.append(DataFrame(block | ({"exam": exam} if boards[1:] else {})))
    if not blocks:
        return DataFrame(columns=["row", "seed", "question", "measure", "value"])
    return concat(blocks, ignore_index=True)


def summarise(runs: Run | Sequence[Run], measures: Sequence[str] = ()) -> Record:
    """What `evaluate --json` prints. Several runs are seeds of one system, and give their mean."""
    board = board_of([runs] if isinstance(runs, Run) else runs, measures=measures)
    row, run = board.rows[0], board.runs[0]
    record = _figures(board, row)
    record |= {"label": run.manifest.label, "questions": len(run.exam)}
    lacking = [{"question": id_, **g.record()} for id_, own in run.lacking.items() for g in own]
    record["retrieval"] |= {"lacking": lacking, "misses": Counter(misses(run).values()) or None}
    return record


def _metric(board: Board) -> str:
    """The key of the leading figure. `map` is of options, or of a retrieval's passages."""
    return "map" if board.lead == MEASURES["MAP"] else board.lead.name


def _figures(board: Board, row: Row) -> Record:
    """The mean of the seeds' figures, and the name and files of the first.

    A figure that does not apply is null. `ci` and `chance` belong to `metric`.
    """
    run, manifest, score = row.runs[0], row.manifest, board.score(row)
    means = {name: row.mean(measure) for name, measure in MEASURES.items()}
    answers = {name: mean for name, mean in means.items() if MEASURES[name].of == "answers"}
    if board.lead != EXACT and not gives_sets(run):
        answers["exact"] = None
    if board.lead.of == "passages":
        answers |= {"map": means["MAP"], "mrr": means["MRR"]}

    def file(name: str, written: bool = True) -> str | None:
        return str((run.path / name).resolve()) if run.path and written else None

    return {
        "name": run.name,
        "label": row.label,
        "system": manifest.system,
        "stage": manifest.stage,
        "dataset": board.exam.name,
        "split": board.exam.split,
        "questions": len(board.exam),
        "clusters": count(board.clusters),
        "metric": _metric(board),
        **answers,
        **({_metric(board): score.value} if score else {}),
        "ci": score and list(score.interval),
        "chance": board.chance,
        "estimate": whole_estimate(row, board.lead),
        "questions_are": "model-written" if any(r.exam.is_generated for r in row.runs) else None,
        "judge": manifest.judge or None,
        "agreement": (agreement(row.runs) or [None])[0],
        "latency": manifest.latency and dict(zip(("median", "p95"), manifest.latency, strict=True)),
        "missing": row.missing,
        "unanswered": row.unanswered,
        "trec": {measure.name: row.mean(measure) for measure in TREC},
        "retrieval": _retrieval(board, row),
        "rotation": rotation_record(row),
        "tokens": row.tokens._asdict() if row.tokens else dict.fromkeys(Tokens._fields),
        "cost": row.cost,
        "seconds": {
            part: fmean(getattr(each.manifest.seconds, part) for each in row.runs)
            for part in ("fit", "score")
        },
        "settings": manifest.settings,
        "index": manifest.index,
        "train": manifest.train,
        "seed": manifest.inputs.seed,
        "tuned": row.tuned,
        "ceiling": row in board.ceilings,
        "used_key": manifest.used_key,
        "outdated": manifest.outdated or None,
        "counts": manifest.counts,
        "caveats": row.caveats,
        "identity": manifest.identity,
        "exam_hash": manifest.exam_hash,
        "run": file(RUN, run.task != "text"),
        "qrels": file(QRELS, board.scored and run.task != "text"),
        "predictions": file(PREDICTIONS, board.lead.of == "answers"),
    }


def _retrieval(board: Board, row: Row) -> Record:
    """The measures of passages, and for a system its score by how much evidence it read."""
    run, gold, reading = row.runs[0], row.manifest.gold, board.reading(row).items()
    measures = (m for m in (*MEASURES.values(), *board.measures) if m.of == "passages")
    return {
        "judged": sum(question.id in run.qrels for question in board.exam.questions),
        "unjudged": sum(question.id not in run.qrels for question in run.exam.questions),
        "evidence": gold and gold.model_dump(exclude={"hash"}),
        "approximate_recall": run.manifest.approximate_recall,
        **{measure.name: row.mean(measure) for measure in measures},
        "read": {n: {"questions": round(s.questions), _metric(board): s.score} for n, s in reading}
        or None,
    }


def rotation_record(row: Row) -> Record | None:
    """The mean over the seeds that were rotated. `favoured` is a position, from 1."""
    if not (seeds := [rotation.model_dump(exclude={"counts"}) for _, rotation in row.rotated]):
        return None
    record = {
        name: None if value is None else np.mean([seed[name] for seed in seeds], axis=0).tolist()
        for name, value in seeds[0].items()
    }
    shares = np.round(record["positions"] or [], 6)
    favoured = int(shares.argmax()) + 1 if (shares == shares.max()).sum() == 1 else None
    refusals = (sum(each.counts.get(UNANSWERED, 0) for each in seed) for seed in row.rotated)
    return record | {"favoured": favoured, "unanswered": max(refusals)}


def leaderboard_records(leaderboard: Leaderboard, order: str = "score") -> list[Record]:
    """An object for each row: exam by exam, then any means, then the runs that have no score."""

    def rows(boards: Iterable[Board]) -> Iterator[tuple[Board, Row]]:
        return ((b, row) for b in boards for row in (b.given if order == "given" else b.rows))

    no_exam, no_ranking = (dict.fromkeys(names.split()) for names in (_OF_ONE_EXAM, _OF_A_RANKING))
    return [
        *(_ranked(*each) | _seeds(*each) for each in rows(leaderboard.boards)),
        *(_ranked(*each) | no_exam for each in rows(leaderboard.means)),
        *(
            _figures(board, row) | no_ranking | {"runs": _names(row), "slices": {}, "measures": {}}
            for board, row in rows(leaderboard.unscored)
        ),
    ]


def _names(row: Row) -> list[str]:
    return [run.name for run in row.all_runs]


def _ranked(board: Board, row: Row) -> Record:
    def part(own: Slice) -> Record:
        score, test = board.score(row, places=own.places), board.tests(places=own.places).get(row)
        figures = {_metric(board): score and score.value, "ci": score and list(score.interval)}
        return {"questions": len(own), **figures, **_test(test)}

    def asked(measure: Measure) -> Record:
        score, test = board.score(row, measure), board.tests(measure).get(row)
        return {"value": row.mean(measure), "ci": score and list(score.interval), **_test(test)}

    return {
        **_figures(board, row),
        "runs": _names(row),
        "rank": board.rank(row),
        "baseline": board.baseline.runs[0].name,
        **_test(board.tests().get(row)),
        "with_best": row in board.with_best,
        "at_chance": board.at_chance(row),
        "verdict": verdict_record(board.verdict(row)),
        "measures": {measure.name: asked(measure) for measure in board.measures},
        "slices": {
            field: {p.name: part(p) for p in parts} for field, parts in board.slices.items()
        },
    }


def _seeds(board: Board, row: Row) -> Record:
    seeds = (run.manifest.inputs.seed for run in row.runs)
    return {
        "seeds": [seed for seed in seeds if seed is not None],
        "seed_scores": row.seed_scores(board.lead).tolist(),
        "seed_sd": row.seed_sd(board.lead),
    }


def _test(test: Paired | None) -> Record:
    names = ("p", "p_holm", "detectable", "needed", "wins", "losses", "declined")
    delta = {"delta": test and test.delta, "delta_ci": test and list(test.interval)}
    return delta | {name: test and getattr(test, name) for name in names}


def verdict_record(verdict: Verdict | None) -> Record | None:
    if verdict is None:
        return None
    gaps = {
        step: {"delta": gap.delta, "ci": list(gap.interval), "questions": gap.questions}
        | {"p": gap.test and gap.test.p, "p_holm": gap.test and gap.test.p_holm}
        for step, gap in verdict.gaps.items()
    }
    return {**dict.fromkeys(STEPS), **gaps, "gold_recall": verdict.gold_recall}


def flat_records(leaderboard: Leaderboard, order: str = "score") -> list[Record]:
    """The main figures of `leaderboard_records`, for a spreadsheet or a data frame."""
    flat = [dict(_flatten(record)) for record in leaderboard_records(leaderboard, order)]
    nulls = dict.fromkeys(name for record in flat for name in record)
    return [nulls | record for record in flat]


def _flatten(record: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name in (*_FLAT.split(), *filter(MEASURES.__contains__, record["measures"])):
        value = record.get(name)
        if name.endswith("ci"):
            yield from zip((f"{name}_low", f"{name}_high"), value or (None, None), strict=True)
        elif name == "seconds":
            yield name, sum(record[name].values()) or None  # an imported run was not timed
        elif name in ("seeds", "caveats"):
            yield name, " ".join(map(str, value or ()))
        elif name in record:
            yield name, value
    for group, kinds in _GROUPS.items():
        figures = (record[group] or {}).items()
        yield from ((f"{group}.{name}", v) for name, v in figures if isinstance(v, kinds))
    for field, parts in record["slices"].items():
        for part, figures in parts.items():
            yield f"{field}={part}", figures[record["metric"]]
            yield f"{field}={part} questions", figures["questions"]


def comparison_record(board: Board) -> Record:
    """For a board of two rows. The difference is A less B."""
    a, b = board.given
    records = {"a": _ranked(board, a), "b": _ranked(board, b)}
    shared = ("dataset", "split", "questions", "clusters", "metric", "questions_are")
    names = ("label", "runs", _metric(board), "ci", "missing", "tuned", "ceiling", "caveats")
    return {
        **{name: records["a"][name] for name in shared},
        **{side: {n: own[n] for n in (*names, "measures")} for side, own in records.items()},
        "differs": {name: {"a": one, "b": other} for name, one, other in differing(a, b)},
        **_test(board.pair(a, b)),
        "rows": question_records(board),
    }


def differing(a: Row, b: Row) -> Iterator[tuple[str, str | None, str | None]]:
    """Each input in which two rows differ, and what it is in each."""
    ours, theirs = _inputs(a), _inputs(b)
    one_system = a.manifest.system == b.manifest.system
    changed = {f"--set {name}" for row in (a, b) for name in row.manifest.changed}
    for name in ours | theirs:
        content, text = ours.get(name, (None, None))
        other_content, other = theirs.get(name, (None, None))
        # That two systems have their own code, libraries and default settings goes without saying.
        telling = name not in ("code", "scores") and name in (ours.keys() & theirs) | changed
        # Some are known only by name, as are the index and training set of a system with members.
        by_name = content is None or other_content is None
        if (text != other if by_name else content != other_content) and (one_system or telling):
            yield name, text, f"{other} (other contents)" if text == other else other


def _inputs(row: Row) -> dict[str, tuple[object, str | None]]:
    """Each input's content, which decides whether it differs, and its name for people."""
    manifest, inputs = row.manifest, row.manifest.inputs
    seeds = [run.manifest.inputs.seed for run in row.runs]
    # As they are stored, so that a run in memory is equal to itself on disk.
    contents = inputs.model_dump(mode="json")["settings"]
    return {
        "system": (manifest.system, manifest.system),
        "questions": (manifest.exam_hash, f"{len(row.runs[0].exam):,}"),
        "index": (inputs.index, manifest.index),
        "training set": (inputs.train, manifest.train),
        "language": (inputs.language, inputs.language),
        "seed": (None, None if inputs.seed is None else setting_text(seeds)),
        **{f"--set {k}": (contents.get(k), setting_text(v)) for k, v in manifest.settings.items()},
        "members": (inputs.members, ", ".join(member[:8] for member in inputs.members) or None),
        "code": (inputs.code, inputs.code[:8] or None),
        **{f"version of {name}": (version, version) for name, version in inputs.versions.items()},
        "scores": (inputs.scores, inputs.scores and inputs.scores[:8]),
    }
