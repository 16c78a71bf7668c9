"""Exams in Excel workbooks."""

from dataclasses import replace
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import SPLITS, Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import quoted
from qa_bench.exams.merging import as_subject, merge_exams, read_parts
from qa_bench.exams.table import HEAD, draft_table, find_start, not_a_table
from qa_bench.exams.workbook import read_sheets
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log


def holds_exam(path: Path, options: ReadOptions) -> bool:
    return any(find_start(rows, options) for rows in read_sheets(path, HEAD).values())


def read_exam(path: Path, options: ReadOptions) -> Exam:
    """Several sheets of questions are merged, as files for several subjects are."""
    sheets = read_sheets(path)
    found = {name: rows for name, rows in sheets.items() if find_start(rows[:HEAD], options)}
    if not found:
        raise not_a_table(next(iter(sheets.values()), [])[:HEAD], path, options)
    for name in sheets:
        if name not in found:
            log.info("Left out sheet %s of %s, which has no exam's header.", quoted(name), path)

    def read(name: str, options: ReadOptions) -> Exam:
        return assemble(draft_table(iter(found[name]), path, options), path, options)

    exams = read_parts(read, found, found, options)
    if len(exams) == 1:
        return next(iter(exams.values()))
    if any(name.lower() in SPLITS for name in exams):
        raise QABenchError(f"{path} has a sheet for each split. Save each as a file in one folder.")
    log.info("Merging the %d sheets of %s, each as a subject.", len(exams), path)
    return merge_exams([as_subject(replace(exam, name=name), name) for name, exam in exams.items()])
