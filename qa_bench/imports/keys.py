"""A key that comes after the run, in whichever form it came."""

from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams import trec
from qa_bench.exams.datasets import holds_exam, load_exam
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.files import module_for, read_lines
from qa_bench.exams.keys import read_key
from qa_bench.exams.table import Row
from qa_bench.files.options import ReadOptions
from qa_bench.imports.matching import ById, ByText, relabelling
from qa_bench.imports.sheet import draft_answers, read_sheet, text_rows, workbook_rows

Key = dict[str, frozenset[str]]


def read_key_file(path: Path, exam: Exam, options: ReadOptions) -> Key:
    """The key for every question of `exam`. The file may cover more, as after `--limit`."""
    if not path.is_file() or holds_exam(path, options):
        split = None if path.is_file() else exam.split or None
        key = _from_exam(load_exam(path, split, options), path, exam)
    elif module_for(path) == "xlsx":
        key = _from_table(workbook_rows(path), path, exam, options)
    elif (form := trec.form_of(text := read_lines(path, options.encoding))) is trec.RUN:
        raise QABenchError(f"{path} holds a run, not a key. Give it to qa-bench import.")
    elif form:
        key = _from_judgements(list(trec.judgements(text, path)), path, exam)
    else:
        key = _from_table(text_rows(text, path, options), path, exam, options)
    if missing := [question.id for question in exam.questions if question.id not in key]:
        raise QABenchError(
            f"{path} has no answer for {len(missing)} of the run's {len(exam)} questions, such as "
            f"{quoted(missing[0])}. Give the key of the same exam and split."
        )
    return key


def _from_exam(keyed: Exam, path: Path, exam: Exam) -> Key:
    """Matched by text, since a copy with the answers may number or order things otherwise."""
    if keyed.key is None:
        raise QABenchError(f"{path} has questions but no answers. Give --key a file with the key.")
    by_text, key = ByText(keyed), {}
    for question in exam.questions:
        for twin in by_text.twins(question)[:1]:
            pairs = relabelling(question, twin).items()
            key[question.id] = frozenset(a for a, b in pairs if b in keyed.key[twin.id])
    return key


def _from_judgements(entries: list[trec.Entry], path: Path, exam: Exam) -> Key:
    ids = ById(exam, trec=True)
    key: Key = {}
    for entry in entries:
        if question := ids.get(entry.id):
            try:
                right = [ids.label(question, entry.label)] * (entry.value > 0)
            except FlawError as flaw:
                raise flaw.at(path, entry.place) from None
            key[question.id] = key.get(question.id, frozenset()).union(right)
    return key


def _from_table(rows: list[Row], path: Path, exam: Exam, options: ReadOptions) -> Key:
    ids = ById(exam, trec=False)
    sheet = read_sheet(rows, path, options)
    if sheet.key is None:
        raise QABenchError(f"{path} has no column of answers. Name it: --columns answer=HEADER.")
    lines = [line for line in sheet.lines(sheet.key) if ids.get(line[1])]
    drafts = [draft for draft in draft_answers(lines, path, ids) if draft.answer]
    picks = zip(drafts, read_key(drafts, path, options), strict=True) if drafts else ()
    return {draft.id or "": labels for draft, labels in picks}
