"""From runs to boards: which of them may stand in one ranking, and against which baseline."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path

from qa_bench.errors import QABenchError, unknown
from qa_bench.evaluation.board import Board, Combined, combined, judged_exam, make_board
from qa_bench.evaluation.labels import for_each_label, labelled, without_shared
from qa_bench.evaluation.measures import check_measures, lead
from qa_bench.evaluation.rows import Row, gather, grouped
from qa_bench.evaluation.slices import Tags, metadata_fields, slice_by, slice_fields, tagged
from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest, gold_hash
from qa_bench.progress import log
from qa_bench.run import Run, called, listed

_SPLITS = ("train", "dev", "test")


@dataclass(frozen=True, eq=False)
class Leaderboard:
    boards: tuple[Board, ...]
    means: tuple[Combined, ...] = ()
    unscored: tuple[Board, ...] = ()
    """Of the runs that have no key or, if they are retrievals, no gold evidence."""


@dataclass(frozen=True, eq=False)
class _Sitting:
    """Runs that can be compared, and the questions to compare them on."""

    exam: Exam
    runs: list[Run]


def judge(
    runs: Sequence[Run],
    *,
    baseline: str | Sequence[str] | None = None,
    by: Sequence[str] = (),
    common: bool = False,
    mean: bool = False,
    measures: Sequence[str] = (),
    tags: Tags | None = None,
    only: Collection[str] | None = None,
) -> Leaderboard:
    """One board for each exam that the runs were made on.

    A `baseline` is a run's name or folder, a glob of names, a row's label or a system's name. `by`
    names metadata fields or weak points, and `tags` are the user's own slices. `common` compares
    runs on the questions that they share, and `only` on these.
    """
    check_measures(measures, runs)
    scored = [run for run in runs if _is_scored(run)]
    sittings = [part for whole in _sittings(scored, common) for part in _by_lead(whole)]
    if only is not None:
        kept = (_Sitting(sitting.exam.subset(only), sitting.runs) for sitting in sittings)
        if not (sittings := [sitting for sitting in kept if sitting.exam.questions]):
            raise QABenchError("No question of these runs has any of the ids given to --only.")
        if strays := sorted(set(only) - {q.id for own in sittings for q in own.exam.questions}):
            log.warning(
                'Warning: %d id(s) match no question, such as "%s".', len(strays), strays[0]
            )
    boards = _boards(sittings, measures)
    against = _baselines(listed(baseline), boards)
    boards = _sliced(_titled([replace(board, against=against) for board in boards]), by, tags or {})
    unscored = _boards(_sittings([run for run in runs if not _is_scored(run)], common=False), ())
    return Leaderboard(tuple(boards), tuple(_means(boards)) if mean else (), tuple(unscored))


def judge_pair(
    a: Sequence[Run], b: Sequence[Run], *, common: bool = False, measures: Sequence[str] = ()
) -> Board:
    """Two runs, or two systems' seeds, with B as the baseline. Of several exams, dev is taken."""
    check_measures(measures, [*a, *b])
    sitting = _shared_sitting([a, b], common)
    exam, disputed = _with_all_metadata(sitting)
    sides = [gather([run for run in side if run in sitting.runs], exam) for side in (a, b)]
    for rows in (rows for rows in sides if rows[1:]):
        raise QABenchError(
            f"These runs differ by more than their seed. Name one of: {_choices_text(rows)}."
        )
    rows = list(labelled([*sides[0], *sides[1]]).values())
    # Two rows leave room to name the settings that only one of them has changed.
    unsaid = without_shared({row: row.unsaid for row in rows})
    first, second = (
        replace(row, label=f"{row.label} {unsaid[row]}".rstrip(), setup=side, unsaid="")
        for side, row in zip("AB", rows, strict=True)
    )
    board = make_board([first, second], measures)
    bare = [run for run in sitting.runs if not board.lead.applies(run)]
    shared = lead(bare) if bare else board.lead
    return replace(board, lead=shared, against=frozenset("B"), disputed=disputed)


def _is_scored(run: Run) -> bool:
    return lead([run]).applies(run)


def comparable(run: Run) -> str:
    """Equal for runs on the same questions and key. Retrievals need the same gold evidence too."""
    if run.task != "retrieval":
        return run.manifest.exam_hash
    return digest([run.manifest.exam_hash, gold_hash(run.exam.gold)])


def _kind(run: Run) -> tuple[bool, bool, str]:
    """Retrievals, figures that were made the old way, and each judge's have boards of their own."""
    return run.task == "retrieval", bool(run.manifest.outdated), run.manifest.judge


def _choices_text(rows: Sequence[Row]) -> str:
    """For a message: each row's label, and a run that stands for it."""
    return ", ".join(f'"{row.label}" ({row.runs[0].name})' for row in labelled(rows).values())


def _sittings(runs: Sequence[Run], common: bool) -> list[_Sitting]:
    """By dataset, dev before test, and a whole exam before a sample of it.

    An exam goes by the name under which it was first run, so that a copy of it renames nothing.
    """
    sharing = grouped(runs, lambda run: (id(run.exam), run.task))  # runs share an exam in memory
    keys = {run: key for own in sharing for key in [comparable(own[0])] for run in own}
    groups = grouped(runs, lambda run: (keys[run], _kind(run)))
    found = [_Sitting(judged_exam(sorted(g, key=lambda r: r.manifest.created)), g) for g in groups]

    def order(sitting: _Sitting) -> tuple[object, ...]:
        exam, run = sitting.exam, sitting.runs[0]
        place = _SPLITS.index(exam.split) if exam.split in _SPLITS else len(_SPLITS)
        return exam.name, place, exam.split, _kind(run), -len(run.exam), keys[run]

    found.sort(key=order)
    return _merged(found, runs) if common else found


def _merged(separate: Sequence[_Sitting], runs: Sequence[Run]) -> list[_Sitting]:
    """Join the versions of one exam. A stray question that dev and test share joins nothing."""
    contents = {sitting: _contents(sitting) for sitting in separate}

    def related(a: _Sitting, b: _Sitting) -> bool:
        alike = a.exam.title == b.exam.title and a.runs[0].task != "retrieval"
        same_kind = _kind(a.runs[0]) == _kind(b.runs[0])
        return same_kind and (alike or _overlap(contents[a], contents[b]))

    joined = {sitting: {sitting} for sitting in separate}
    for a, b in combinations(separate, 2):
        if related(a, b):
            both = joined[a] | joined[b]
            joined |= dict.fromkeys(both, both)

    merged = []
    for group in grouped(separate, lambda sitting: frozenset(joined[sitting])):
        if not (shared := set.intersection(*(contents[sitting] for sitting in group))):
            names = ", ".join(sitting.runs[0].name for sitting in group)
            raise QABenchError(
                f"These runs share no question with the same text and key: {names}. "
                "Name the runs to compare, or leave out --common."
            )
        own = {run for sitting in group for run in sitting.runs}
        exam = group[0].exam.subset(id_ for id_, _ in shared)
        merged.append(_Sitting(exam, [run for run in runs if run in own]))
    return merged


def _overlap(ours: Set[object], theirs: Set[object]) -> bool:
    """Whether two exams are versions of one: they share half of the smaller's questions."""
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _contents(sitting: _Sitting) -> set[tuple[str, object]]:
    exam = sitting.exam

    def truth(question: Question) -> frozenset[object]:
        if sitting.runs[0].task == "retrieval":
            return frozenset(exam.gold.get(question.id, ()))
        return frozenset(exam.right(question) or exam.references.get(question.id, ()))

    return {(q.id, (q.context, q.stem, frozenset(q.options), truth(q))) for q in exam.questions}


def _by_lead(sitting: _Sitting) -> Iterator[_Sitting]:
    """Runs that lack the leading measure, as bare answers lack MAP, are ranked by their own."""
    applies = lead(sitting.runs).applies
    yield _Sitting(sitting.exam, [run for run in sitting.runs if applies(run)])
    if rest := [run for run in sitting.runs if not applies(run)]:
        yield _Sitting(sitting.exam, rest)


def _boards(sittings: Sequence[_Sitting], measures: Sequence[str]) -> list[Board]:
    exams = list(map(_with_all_metadata, sittings))
    groups = [gather(own.runs, exam) for own, (exam, _) in zip(sittings, exams, strict=True)]
    groups = for_each_label(groups)
    named = labelled([row for rows in groups for row in rows])
    return [
        replace(make_board([named[row] for row in rows], measures), disputed=disputed)
        for rows, (_, disputed) in zip(groups, exams, strict=True)
    ]


def _with_all_metadata(sitting: _Sitting) -> tuple[Exam, dict[str, int]]:
    """One exam may have been read from several files, not all with the same extra columns.

    Each field comes from the newest run whose exam has it. Disagreements are counted by field.
    """
    exam, runs = sitting.exam, sitting.runs
    newest = sorted(runs, key=lambda r: (r.manifest.latest, r.manifest.identity), reverse=True)
    versions = [own[0].exam for own in grouped(newest, lambda run: run.manifest.inputs.exam)]
    if not versions[1:]:
        return replace(exam), {}
    known: dict[str, dict[str, str]] = {question.id: {} for question in exam.questions}
    disputed = defaultdict(set)
    for version in versions:
        for field in metadata_fields(version):
            for id_, fields in known.items():
                value = version.metadata.get(id_, {}).get(field, "")
                if fields.setdefault(field, value) != value:
                    disputed[field].add(id_)
    metadata = {id_: {k: v for k, v in fields.items() if v} for id_, fields in known.items()}
    return replace(exam, metadata=metadata), {field: len(ids) for field, ids in disputed.items()}


def is_called(run: Run, name: str) -> bool:
    return (
        name in (run.name, called(run.manifest), run.manifest.label)
        or fnmatchcase(run.name, name)
        or (run.path is not None and run.path.resolve() == Path(name).resolve())
    )


def _baselines(names: Sequence[str], boards: Sequence[Board]) -> frozenset[str]:
    """The setups that the names pick. A run on one exam also picks its like on the others."""
    picked = set()
    for board in boards if names else ():
        rows = board.given
        by_run = [row for row in rows if any(run.name in names for run in row.all_runs)]
        found = (
            [row for row in by_run if row.label in names]
            or by_run
            or [row for row in rows if row.label in names]
            or [r for r in rows if any(is_called(run, n) for run in r.all_runs for n in names)]
        )
        if found[1:]:
            raise QABenchError(
                f'--baseline "{names[0]}" fits {len(found)} rows. Name one of: '
                f"{_choices_text(found)}."
            )
        picked |= {row.setup for row in found}
    if names and boards and not picked:
        rows = tuple(row for board in boards for row in board.given)
        known = {
            name for row in rows for name in (row.label, row.runs[0].name, called(row.manifest))
        }
        raise unknown("run on these questions for --baseline", names[0], known)
    return frozenset(picked)


def _titled(boards: Sequence[Board]) -> list[Board]:
    """Tell apart boards of one name and size, such as before and after a key was fixed."""

    def title(board: Board) -> str:
        runs = board.given[0].runs
        ranked = (b for b in boards if b.exam.questions is board.exam.questions and b is not board)
        bare = not all(b.lead.applies(runs[0]) for b in ranked if b.lead.of == board.lead.of)
        _, outdated, model = _kind(runs[0])
        remarks = {"bare answers": bare, "outdated": outdated, f"judged by {model}": model}
        return board.title + "".join(f" ({text})" for text, holds in remarks.items() if holds)

    titles = {board: title(board) for board in boards}
    uses = Counter((titles[board], len(board.exam)) for board in boards)
    for board in (board for board in boards if uses[titles[board], len(board.exam)] > 1):
        titles[board] += f" #{comparable(board.given[0].runs[0])[:6]}"
    return [replace(board, title=titles[board]) for board in boards]


def _sliced(boards: Sequence[Board], fields: Sequence[str], tags: Tags) -> list[Board]:
    found = [
        {name: slice_by(board.exam, name) for name in fields}
        | {name: tagged(board.exam, name, own) for name, own in tags.items()}
        for board in boards
    ]
    for name in (*fields, *tags):
        if name in tags and not any(slices[name] for slices in found):
            raise QABenchError(f'No question of these runs has an id that is tagged by "{name}".')
        if boards and not any(slices[name] for slices in found):
            raise unknown("field", name, {f for board in boards for f in slice_fields(board.exam)})
    return [
        replace(board, slices={parts[0].field: parts for parts in slices.values() if parts})
        for board, slices in zip(boards, found, strict=True)
    ]


def _means(boards: Sequence[Board]) -> Iterator[Combined]:
    """One for each measure that leads on several exams."""
    kinds = grouped(boards, lambda board: (board.lead.name, _kind(board.given[0].runs[0])))
    alike = list(map(_once_each, kinds))
    if not any(own[1:] for own in alike):
        raise QABenchError("--mean needs runs on two or more exams that are ranked by one measure.")
    for own in (own for own in alike if own[1:]):
        if mean := combined(own):
            yield mean
        else:
            titles = ", ".join(board.title for board in own)
            log.warning("Warning: no system has a run on each of %s, so none has a mean.", titles)


def _once_each(boards: Sequence[Board]) -> list[Board]:
    """Of an exam's samples and versions, the largest and newest. Beside others, its last split."""
    several = len({board.exam.name for board in boards}) > 1
    asked = {board: {(q.id, q.stem) for q in board.exam.questions} for board in boards}

    def merit(board: Board) -> tuple[object, ...]:
        split = ("", *_SPLITS).index(board.exam.split) if board.exam.split in _SPLITS else 0
        return split, *max((len(judged_exam([run])), run.manifest.latest) for run in board.runs)

    def repeats(board: Board, other: Board) -> bool:
        same_split = board.exam.split == other.exam.split
        return _overlap(asked[board], asked[other]) if same_split else several

    kept: list[Board] = []
    for board in sorted(boards, key=merit, reverse=True):
        if not any(k.exam.name == board.exam.name and repeats(board, k) for k in kept):
            kept.append(board)
    return [board for board in boards if board in kept]


def _shared_sitting(sides: Sequence[Sequence[Run]], common: bool) -> _Sitting:
    """The exam that both sides sat."""
    for run in (side[0] for side in sides if not any(map(_is_scored, side))):
        raise QABenchError(
            f"{run.name} has no gold evidence to be measured by. Repeat it with --evidence."
            if run.task == "retrieval"
            else f"{run.name} has no key, so it has no score to compare. Give it one with "
            f"`qa-bench evaluate {run.name} --key FILE`."
        )
    scored = list(dict.fromkeys(run for side in sides for run in side if _is_scored(run)))
    shared = [
        sitting
        for sitting in _sittings(scored, common)
        if all(any(run in sitting.runs for run in side) for side in sides)
    ]
    if not shared:
        raise QABenchError(_why_apart(sides, common))
    whole = {own.exam.title for own in shared if not own.runs[0].manifest.sample}
    shared = [s for s in shared if not (s.runs[0].manifest.sample and s.exam.title in whole)]
    if not shared[1:]:
        return shared[0]
    dev = [sitting for sitting in shared if sitting.exam.split == "dev"]
    exams = ", ".join(_exam_text(sitting.runs[0]) for sitting in shared)
    if len(dev) != 1:
        how = "Choose with --dataset and --split, or name two runs"
        if len({sitting.exam.title for sitting in shared}) == 1:
            how = "Name two runs, from `qa-bench runs`"
        raise QABenchError(f"Both have runs on {exams}. {how}.")
    log.info("Both have runs on %s. Comparing on dev; --split chooses another.", exams)
    return dev[0]


def _why_apart(sides: Sequence[Sequence[Run]], common: bool) -> str:
    a, b = sides
    if {run.task == "retrieval" for run in a}.isdisjoint(run.task == "retrieval" for run in b):
        return "One side ranks passages and the other answers. Name two of a kind."
    if {run.manifest.judge for run in a}.isdisjoint(run.manifest.judge for run in b):
        return "They were marked by different judges. Give both one, with `evaluate --judge`."
    if set(map(_kind, a)).isdisjoint(map(_kind, b)):
        old = next(run for run in (*a, *b) if run.manifest.outdated)
        return f"{old.name} is outdated, so run it again. {old.manifest.outdated}"
    first, second = (" and ".join(dict.fromkeys(map(_exam_text, side))) for side in sides)
    fix = "They share too few to compare." if common else "--common uses those they share."
    truth = "gold passages" if a[0].task == "retrieval" else "key"
    return (
        f"The runs are not on the same questions and {truth}: A is on {first}, and B on {second}. "
        f"{fix}"
    )


def _exam_text(run: Run) -> str:
    return f"{run.exam.title} (n={len(run.exam):,})"
