"""Gathering what an audit needs: the exam's other splits, options-only's scores, and passages."""

from collections.abc import Sequence
from pathlib import Path

from qa_bench.audit import flags, shortcuts
from qa_bench.audit.findings import Audit, Flag, Shortcut, fingerprints, save_audit, saved_audits
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.catalogue import STARTER
from qa_bench.exams.datasets import load_exam, load_train_argument, splits_of
from qa_bench.exams.merging import merge_exams
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest, exam_hash
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.writing import check_output
from qa_bench.language import check_language, warn_of_script
from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.report.render import export_records
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.terms import open_analyzer
from qa_bench.runs.execution import run_aside
from qa_bench.runs.indexes import default_index, resolve_index
from qa_bench.runs.request import Request
from qa_bench.runs.workspace import Workspace

_FEWEST_TO_HALVE = 20
_BATCH = 200


def audit_exam(
    workspace: Workspace,
    dataset: str | Path | Exam = STARTER,
    split: str | None = None,
    index: str | None = None,
    *,
    train: Sequence[str | Path] = (),
    language: str | None = None,
    reading: ReadOptions = NO_OPTIONS,
    output: Path | None = None,
    reuse: bool = False,
) -> Audit:
    """Run every check that the inputs allow, say which they do not, and save the result."""
    if output is not None:
        if output.suffix.lower() not in (".csv", ".jsonl"):
            raise QABenchError(f"--output {output}: name a file that ends in .csv or .jsonl.")
        check_output(output, [str(dataset), index, *train], "finding,id,stem", '{"finding":')
    given_flags = [("--dataset", dataset), ("--split", split), ("--index", index)]
    given_flags += [("--language", language), *(("--train", name) for name in train)]
    words = [str(word) for pair in given_flags if pair[1] for word in pair] + reading.flags()
    exam = load_exam(dataset, split, reading)
    notes: list[str] = []
    opened, language = None, language and check_language(language)
    if index or default_index(workspace, exam, dataset):
        opened = resolve_index(workspace, index, language, exam, dataset)
    else:
        notes.append("No corpus was searched for copies or coverage. Name one with --index.")
    given = [load_train_argument(name, reading) for name in train]
    names = [] if isinstance(dataset, Exam) else splits_of(dataset, reading)
    splits = [load_exam(dataset, name, reading) for name in names if name != exam.split]
    others = list({exam_hash(other): other for other in [*splits, *given]}.values())

    made_from = digest([words, [*map(exam_hash, [exam, *others])], opened and opened.identity])
    for audit in saved_audits(workspace) if reuse else ():
        if audit.made_from == made_from:
            return audit
    judged = ["duplicate", "near-duplicate"]
    if any(question.options for question in exam.questions):
        judged.append("repeated-option")
    flagged = flags.duplicates_within(exam) + flags.repeated_options(exam)
    if others:
        judged += ["duplicate-across", "near-duplicate-across"]
        flagged += flags.duplicates_across(exam, others)
    else:
        notes.append("No other split was searched for duplicates. Name one with --train.")
    checked = dict.fromkeys(judged, len(exam))

    found = []
    if exam.key:
        training = given or [other for other in splits if other.split == "train"]
        found = [shortcuts.position_skew(exam), shortcuts.length_skew(exam)]
        found += _options_only(workspace, exam, training, notes)
    elif not exam.references:
        notes.append("The exam has no key, so skew, options-only and coverage were not checked.")
    if opened:
        flagged += _corpus_flags(exam, opened, workspace.cache, checked)
        stems = (question.stem for question in exam.questions)
        notes += filter(None, [warn_of_script(stems, opened.language, "the exam")])

    audit = Audit(
        exam_hash=exam_hash(exam),
        dataset=exam.name,
        split=exam.split,
        questions=len(exam),
        shortcuts=found,
        checked=checked,
        flags=flagged,
        others=[other.title for other in others],
        index=opened.name if opened else None,
        notes=notes,
        command="" if isinstance(dataset, Exam) else workspace.command("audit", *words),
        fingerprints=fingerprints(exam),
        made_from=made_from,
    )
    save_audit(workspace, audit)
    if output is not None:
        export_records([flag.model_dump() for flag in flagged], output, (), list(Flag.model_fields))
    return audit


def _options_only(
    workspace: Workspace, exam: Exam, training: Sequence[Exam], notes: list[str]
) -> list[Shortcut]:
    """Trained on other questions than it is scored on.

    With no training exam it takes half of this one. Folds would use every question, but each
    fold's model would hold the others' keys, and the test would find too much.
    """
    training = [other for other in training if other.key and exam_hash(other) != exam_hash(exam)]
    if training:
        train = merge_exams(training) if len(training) > 1 else training[0]
        rule = f"trained on {train.title}"
    elif len(exam) >= _FEWEST_TO_HALVE:
        train, rule = exam.sample(len(exam) // 2), "trained on the other half"
        exam = exam.subset({q.id for q in exam.questions} - {q.id for q in train.questions})
    else:
        notes.append("There are too few questions to train options-only on. Give --train.")
        return []
    run = run_aside(workspace, Request(system="options-only", dataset=exam, train=[train]))
    return [shortcuts.options_only(exam, run.scores, rule)]


def _corpus_flags(exam: Exam, index: Index, cache: Cache, checked: dict[str, int]) -> list[Flag]:
    """Look at the passages that `lucene` finds for each stem with its right answer."""
    retriever, analyzer, flagged = open_engine(index, cache), open_analyzer(index.analyzer_name), []

    def terms(text: str) -> frozenset[str]:
        return frozenset(analyzer.terms([text])[0])

    checked["in-corpus"], judged = len(exam), 0
    with progress("Searching the corpus", len(exam), "questions") as advance:
        for start in range(0, len(exam), _BATCH):
            batch = exam.questions[start : start + _BATCH]
            queries = [f"{q.stem} {' / '.join(flags.right_texts(exam, q))}" for q in batch]
            for question, hits in zip(batch, retriever.search(queries, flags.TOP), strict=True):
                passages = [Passage(hit.id, hit.text) for hit in hits]
                flagged.append(flags.copied(exam, question, passages, terms))
                flagged.append(flags.uncovered(exam, question, passages, terms))
                judged += bool(flags.answer_terms(exam, question, terms))
            advance(len(batch))
    if exam.key or exam.references:
        checked["uncovered"] = judged
    return [flag for flag in flagged if flag]
