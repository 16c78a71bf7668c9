"""Gathering what an audit needs: the exam's other splits, options-only's scores, and passages."""

from collections.abc import Sequence
from pathlib import Path

from qa_bench.audit import corpus, duplicates, shortcuts
from qa_bench.audit.findings import Audit, Finding, Flag, Shortcut, save_audit
from qa_bench.audit.tables import export_flags
from qa_bench.audit.text import answer_text
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.exams.datasets import STARTER, load_exam, load_train_argument, merge_exams, splits_of
from qa_bench.files.hashing import exam_hash
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.language import check_language, warn_of_script
from qa_bench.passage import Passage
from qa_bench.progress import log, progress
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.searcher import LuceneRetriever
from qa_bench.retrieval.lucene.tokens import TermSets
from qa_bench.retrieval.retriever import Hits
from qa_bench.runs.execution import run_aside
from qa_bench.runs.indexes import default_index, resolve_index
from qa_bench.runs.request import Request
from qa_bench.runs.workspace import Workspace

_FEWEST_TO_HALVE = 20
_BATCH = 200


def audit_exam(
    workspace: Workspace,
    dataset: str | Path = STARTER,
    split: str | None = None,
    index: str | None = None,
    *,
    train: Sequence[str | Path] = (),
    language: str | None = None,
    reading: ReadOptions = NO_OPTIONS,
    output: Path | None = None,
) -> Audit:
    """Run every check that the inputs allow, say which they do not, and save the result."""
    if output is not None and output.suffix.lower() not in (".csv", ".jsonl"):
        raise QABenchError(f"--output {output}: name a file that ends in .csv or .jsonl.")
    exam = load_exam(dataset, split, reading)
    notes: list[str] = []
    opened, language = None, language and check_language(language)
    if index := index or default_index(workspace, exam.name == STARTER, dataset):
        opened = resolve_index(workspace, index, starter=False, language=language)
    else:
        notes.append("No corpus was searched for copies or coverage. Name one with --index.")
    given = [load_train_argument(name, reading) for name in train]
    splits = [
        load_exam(dataset, s, reading) for s in splits_of(dataset, reading) if s != exam.split
    ]
    others = list({exam_hash(other): other for other in [*splits, *given]}.values())

    judged: list[Finding] = ["duplicate", "near-duplicate", "repeated-option"]
    flags = duplicates.duplicates_within(exam) + duplicates.repeated_options(exam)
    if others:
        judged += ["duplicate-across", "near-duplicate-across"]
        flags += duplicates.duplicates_across(exam, others)
    else:
        notes.append("No other split was searched for duplicates. Name one with --train.")
    checked = dict.fromkeys(judged, len(exam))

    found = []
    if exam.key:
        training = given or [other for other in splits if other.split == "train"]
        found = [shortcuts.position_skew(exam), shortcuts.length_skew(exam)]
        found += _options_only(workspace, exam, training, notes)
    else:
        notes.append("The exam has no key, so skew, options-only and coverage were not checked.")
    if opened:
        flags += _corpus_flags(exam, opened, checked)
        stems = (question.stem for question in exam.questions)
        notes += filter(None, [warn_of_script(stems, opened.language, "the exam")])

    audit = Audit(
        exam_hash=exam_hash(exam),
        dataset=exam.name,
        split=exam.split,
        questions=len(exam),
        shortcuts=found,
        checked=checked,
        flags=flags,
        others=[other.title for other in others],
        index=opened.name if opened else None,
        notes=notes,
    )
    save_audit(workspace, audit)
    if output is not None:
        export_flags(audit, output)
        log.info("Wrote %s.", output)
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


def _corpus_flags(exam: Exam, index: Index, checked: dict[Finding, int]) -> list[Flag]:
    """Look at the passages that `lucene` finds for each stem with its right answer."""
    retriever, terms, flags = LuceneRetriever(index), TermSets(index.analyzer_name), []
    batches = [exam.questions[start : start + _BATCH] for start in range(0, len(exam), _BATCH)]

    def search(batch: Sequence[Question]) -> list[Hits]:
        return retriever.search([f"{q.stem} {answer_text(exam, q)}" for q in batch], corpus.TOP)

    checked["in-corpus"], judged = len(exam), 0
    with progress("Searching the corpus", len(exam), "questions") as advance:
        for batch, found in zip(batches, map(search, batches), strict=True):
            terms.expect(text for q in batch for text in (q.stem, *(o.text for o in q.options)))
            terms.expect({hit.text for hits in found for hit in hits})
            for question, hits in zip(batch, found, strict=True):
                passages = [Passage(hit.id, hit.text, hit.source) for hit in hits]
                flags.append(corpus.copied(exam, question, passages, terms))
                flags.append(corpus.uncovered(exam, question, passages, terms))
                judged += bool(corpus.answer_terms(exam, question, terms))
            advance(len(batch))
    if exam.key:
        checked["uncovered"] = judged
    return [flag for flag in flags if flag]
