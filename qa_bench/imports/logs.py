"""From a path to logs, and from logs to answers: on their own exam, or matched by text to one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import unescape
from pathlib import Path
from statistics import fmean
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.formats.json_records import read_records
from qa_bench.exams.keys import MARKED_TEXT
from qa_bench.exams.merging import as_subject, merge_exams
from qa_bench.files.text import JSON, open_bytes
from qa_bench.imports import harness, inspect_log
from qa_bench.imports.answers import (
    Answers,
    ByText,
    Listed,
    Log,
    Sample,
    are_sets,
    note_dropped,
    relabelling,
)
from qa_bench.progress import log as notes

Match = tuple[Sample, Question]

_JSON_START = re.compile(rb"[\s\[\0\xef\xbb\xbf\xfe\xff]*\{")  # in UTF-8 or UTF-16
_OPENING = re.compile(r"\s*(?:\[\s*)?(?=\{)")
_INSPECT_NAME = re.compile(r".*\.eval|\d{4}-\d\d-\d\dT.*\.json")


def read_logs(path: Path, encoding: str | None, take: str | None) -> list[Log]:
    """A log for each task of one run; none if the file is not a log."""
    if path.is_dir():
        files = _in_folder(path)
    else:
        with open_bytes(path) as stream:
            start = stream.read(1000)
        if start.startswith(b"PK\x03\x04"):
            return [found] if (found := inspect_log.read_zip(path, take)) else []
        text = "".join(read_lines(path, encoding)) if _JSON_START.match(start) else ""
        if harness.is_sample(first := _first_object(text)):
            return [harness.read_samples(read_records(text, path), path, take)]
        if inspect_log.is_log(first):
            return [inspect_log.read_json(text, path, take)]
        files = _beside_totals(path) if first.keys() >= {"results", "configs"} else []
    logs = []
    for file in files:
        if not (own := read_logs(file, encoding, take)):
            raise QABenchError(f"{file} is named as a log is, but holds no samples. Move it away.")
        logs += own
    return logs


def _beside_totals(path: Path) -> list[Path]:
    date = (name := harness.FILE_NAME.fullmatch(path.name)) and name["date"]
    if date and (files := sorted(path.parent.glob(f"samples_*{date}.json*"))):
        return files
    raise QABenchError(
        f"{path} holds the harness's totals, and its samples are not beside it. Run the harness "
        "with --log_samples, and import its output folder."
    )


def _first_object(text: str) -> dict[str, Any]:
    try:
        opening = _OPENING.match(text)
        return dict(JSON.raw_decode(text, opening.end())[0]) if opening else {}
    except (ValueError, RecursionError):
        return {}


def _in_folder(folder: Path) -> list[Path]:
    """The harness writes to <output_path>/<model>/, and a new set of files each time it runs."""
    for pattern in ("*", "*/*", "*/*/*"):
        files = sorted(file for file in folder.glob(pattern) if file.is_file())
        samples = [file for file in files if file.match("samples_*.json*")]
        inspects = [file for file in files if _INSPECT_NAME.fullmatch(file.name)]
        if samples or inspects:
            break
    else:
        raise QABenchError(
            f"{folder} holds no samples_*.jsonl and no Inspect log. Name the file of the run. The "
            "harness writes samples only with --log_samples."
        )
    if len(models := sorted({file.parent for file in samples})) > 1:
        raise _several(folder, models)
    tasks = {name["task"] for file in samples if (name := harness.FILE_NAME.fullmatch(file.name))}
    if len(tasks) < len(samples):
        totals = sorted(models[0].glob("results_*.json"))
        raise _several(folder, totals if len(totals) > 1 else samples)
    if len(runs := [*models, *inspects]) > 1:
        raise _several(folder, runs)
    return samples or inspects


def _several(folder: Path, runs: list[Path]) -> QABenchError:
    return QABenchError(
        f"{folder} holds several runs. Import one at a time: {', '.join(map(str, runs[-10:]))}."
    )


def log_answers(logs: Sequence[Log], exam: Exam | None) -> tuple[Exam, Answers]:
    """With just the questions that the logs cover: a log of a sample is a run on that sample."""
    if exam is None:
        exam, matches = _own_exam(logs)
        size = sum(log.size for log in logs)
    else:
        logs, matches = _matched(logs, exam)
        exam, size = exam.subset(question.id for _, question in matches), len(exam)
    epochs: dict[int, dict[str, dict[str, float]]] = defaultdict(dict)
    disputed = set()
    for sample, question in matches:
        labels, answered = relabelling(sample.question, question), epochs[sample.epoch]
        if sample.right and exam.key and {labels[x] for x in sample.right} != exam.key[question.id]:
            disputed.add(question.id)
        answered[question.id] = {labels[label]: s for label, s in sample.scores.items()}
    # The usual figure needs no word. "none" is the harness's name for having no filter.
    taken = {log.figures[0] for log in logs} - {"acc", "none", "choice"}
    named = {"model": {log.model for log in logs} - {""}, "take": taken}
    settings = {name: ",".join(sorted(values)) for name, values in named.items() if values}
    if others := " or ".join(logs[0].figures[1:]):
        notes.info("Taking the log's %s. It also has --take %s.", logs[0].figures[0], others)
    ranked = all(log.ranked for log in logs)
    answers = Answers(logs[0].tool, list(epochs.values()), ranked, settings=settings)
    caveats = [caveat for log in logs for caveat in log.caveats]
    if len(exam) < size:
        caveats.append(f"It covers only {len(exam):,} of the exam's {size:,} questions.")
    if disputed:
        caveats.append(f"The log has another key for {len(disputed):,} of the questions.")
    if silent := sum(not sample.scores for sample, _ in matches):
        caveats.append(f"No answer was found in {silent:,} of its {len(matches):,} replies.")
    caveats += _checked(answers, exam, logs)
    return exam, replace(answers, caveats=list(dict.fromkeys(caveats)))


def _own_exam(logs: Sequence[Log]) -> tuple[Exam, list[Match]]:
    """Several tasks are merged, as files for several subjects are."""
    keyed = all(sample.right is not None for log in logs for sample in log.samples)
    if not keyed:
        notes.info("The log's targets do not all name an option. For a key, add --dataset.")
    exams = []
    for log in logs:
        samples = {sample.question.id: sample for sample in log.samples}
        exam = Exam(
            log.task,
            "",
            tuple(sample.question for sample in samples.values()),
            {id_: s.right or frozenset() for id_, s in samples.items()} if keyed else None,
            {id_: sample.metadata for id_, sample in samples.items() if sample.metadata},
        )
        exams.append(as_subject(exam, log.task) if len(logs) > 1 else exam)
    merged = merge_exams(exams)
    if len(logs) > 1:
        notes.info("Merging the log's %d tasks into one exam, each as a subject.", len(logs))
        families = dict.fromkeys(log.task.partition("_")[0] for log in logs)
        merged = replace(merged, name="+".join(families))
    merged.check()
    questions, matches = iter(merged.questions), list[Match]()
    for log in logs:
        ids = dict.fromkeys(sample.question.id for sample in log.samples)
        by_id = dict(zip(ids, questions, strict=False))
        matches += ((sample, by_id[sample.question.id]) for sample in log.samples)
    return merged, matches


def _matched(logs: Sequence[Log], exam: Exam) -> tuple[list[Log], list[Match]]:
    """A folder may hold other tasks too. Those on the exam may ask more if they ask all of it."""
    by_text = ByText(exam)
    pairs = [(log, [_twins(sample, by_text) for sample in log.samples]) for log in logs]
    on_exam = {twin.id for _, found in pairs for _, twins in found for twin in twins}
    may_drop = len(on_exam) == len(exam) or (exam.is_shortened and bool(on_exam))
    kept, others = [], []
    matches: dict[tuple[int, str], Match] = {}
    for log, found in pairs:
        dropped = [sample.question.stem for sample, twins in found if not twins]
        if on_exam and len(dropped) == len(found):
            others.append(log.task)
            continue
        for sample, twins in found:
            # An exam may ask the same question twice.
            if fresh := next((q for q in twins if (sample.epoch, q.id) not in matches), None):
                matches[sample.epoch, fresh.id] = sample, fresh
            elif twins or not may_drop:
                raise _mismatch(log, sample, twins, by_text, exam)
        if dropped:
            note_dropped(log.path, exam, list(dict.fromkeys(dropped)))
        # The tool's own figure counts the dropped questions too.
        kept.append(replace(log, accuracy=None) if dropped else log)
    if others:
        notes.warning("Left out the tasks that are not on %s: %s.", exam.title, ", ".join(others))
    return kept, list(matches.values())


def _twins(sample: Sample, by_text: ByText) -> tuple[Sample, list[Question]]:
    """An exam's reader decodes HTML entities and drops each option's "(A)". A log keeps them."""
    if twins := by_text.twins(sample.question, sample.texts):
        return sample, twins
    options = []
    for option in sample.question.options:
        marked = MARKED_TEXT.fullmatch(text := unescape(option.text))
        own = marked and marked[1].upper() == option.label
        options.append(replace(option, text=marked[2] if marked and own else text))
    question = replace(sample.question, options=tuple(options))
    twins = by_text.twins(question, [*map(unescape, sample.texts)])
    return (replace(sample, question=question) if twins else sample), twins


def _mismatch(
    log: Log, sample: Sample, twins: list[Question], by_text: ByText, exam: Exam
) -> QABenchError:
    stem = quoted(sample.question.stem)
    fix = "Check --dataset and --split (most tasks run on test), or leave both out."
    if twins:
        cause, fix = f"{stem} is answered twice", "Keep one sample."
    elif by_text.has_stem([sample.question.stem, *sample.texts]):
        cause = f"the options scored for {stem} are not those in {exam.title}"
    else:
        cause = f"{exam.title} has no question {stem}"
    return FlawError(f"{cause}. {fix}").at(log.path, sample.place)


def _checked(answers: Answers, exam: Exam, logs: Sequence[Log]) -> Iterator[str]:
    """Another key, or a task that marks in its own way, must not change the figure in silence."""
    if not (key := exam.key):
        return
    epochs = answers.epochs
    sets = not answers.ranked and are_sets(exam, epochs)

    def right(listed: Listed) -> int:
        if sets:
            return sum(set(scores) == key[id_] for id_, scores in listed.items())
        return sum(max(s, key=s.__getitem__) in key[id_] for id_, s in listed.items() if s)

    ours = fmean(map(right, epochs)) / len(exam)
    if len(epochs) > 1:
        yield f"Each of the log's {len(epochs)} epochs is a run. On average {ours:.1%} are right."
    if figures := [log.accuracy for log in logs if log.accuracy is not None]:
        weights = [len(log.samples) for log in logs]
        if len(figures) == len(logs) and abs((theirs := fmean(figures, weights)) - ours) > 1e-6:
            yield (
                f"The log reports {theirs:.2%}, but by this key {ours:.2%} of its answers are "
                "right: its key, or its way of marking, differs."
            )
