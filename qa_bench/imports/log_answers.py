"""From logs to answers: on the exam that the logs hold, or matched by text to one that is given."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import unescape
from statistics import fmean

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.keys import MARKED_TEXT
from qa_bench.exams.merging import as_subject, merge_exams
from qa_bench.imports.answers import Answers, Listed, are_sets
from qa_bench.imports.log import Log, Sample
from qa_bench.imports.matching import ByText, relabelling
from qa_bench.progress import log as notes

Match = tuple[Sample, Question]


def log_answers(logs: Sequence[Log], exam: Exam | None) -> Answers:
    """A log of a sample is a run on that sample."""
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
        if sample.scores:
            answered[question.id] = {labels[label]: s for label, s in sample.scores.items()}
    # The usual figure needs no word. "none" is the harness's name for having no filter.
    taken = {log.figures[0] for log in logs} - {"acc", "none", "choice"}
    named = {"model": {log.model for log in logs} - {""}, "take": taken}
    settings = {name: ",".join(sorted(values)) for name, values in named.items() if values}
    if others := " or ".join(logs[0].figures[1:]):
        notes.info("Taking the log's %s. It also has --take %s.", logs[0].figures[0], others)
    ranked = all(log.ranked for log in logs)
    answers = Answers(logs[0].tool, exam, list(epochs.values()), ranked, settings)
    caveats = [caveat for log in logs for caveat in log.caveats]
    if len(exam) < size:
        caveats.append(f"It covers only {len(exam):,} of the exam's {size:,} questions.")
    if disputed:
        caveats.append(f"The log has another key for {len(disputed):,} of the questions.")
    if silent := sum(not sample.scores for sample, _ in matches):
        caveats.append(f"No answer was found in {silent:,} of its {len(matches):,} replies.")
    return replace(answers, caveats=list(dict.fromkeys([*caveats, *_checked(answers, logs)])))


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
    """A folder may hold other tasks too. A task that is on the exam must be wholly on it."""
    by_text = ByText(exam)
    pairs = [(log, [_twins(sample, by_text) for sample in log.samples]) for log in logs]
    kept = [(log, found) for log, found in pairs if any(twins for _, twins in found)] or pairs[:1]
    matches: dict[tuple[int, str], Match] = {}
    for log, found in kept:
        for sample, candidates in found:
            # An exam may ask the same question twice.
            fresh = next((q for q in candidates if (sample.epoch, q.id) not in matches), None)
            if fresh is None:
                raise _mismatch(log, sample, candidates, by_text, exam)
            matches[sample.epoch, fresh.id] = sample, fresh
    if others := [log.task for log, found in pairs if not any(twins for _, twins in found)]:
        notes.warning("Left out the tasks that are not on %s: %s.", exam.title, ", ".join(others))
    return [log for log, _ in kept], list(matches.values())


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


def _checked(answers: Answers, logs: Sequence[Log]) -> Iterator[str]:
    """Another key, or a task that marks in its own way, must not change the figure in silence."""
    exam, epochs = answers.exam, answers.epochs
    if not (key := exam.key):
        return
    picks = [len(scores) for epoch in epochs for scores in epoch.values()]
    sets = not answers.ranked and are_sets(exam, picks)

    def right(listed: Listed) -> int:
        if sets:
            return sum(set(scores) == key[id_] for id_, scores in listed.items())
        return sum(max(s, key=s.__getitem__) in key[id_] for id_, s in listed.items())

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
