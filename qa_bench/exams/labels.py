"""A key in a file of its own, one answer to a line, as AI2 publishes PIQA's and Social IQa's."""

from dataclasses import replace
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import Draft
from qa_bench.exams.keys import read_key
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import lines, open_text
from qa_bench.progress import log


def with_labels(exam: Exam, path: Path, options: ReadOptions) -> Exam:
    with open_text(path, options.encoding) as stream:
        answers = [(number, line.strip()) for number, line in lines(stream, path) if line.strip()]
    if len(answers) != len(exam):
        raise QABenchError(
            f"{path} has {len(answers)} answers, and {exam.name} has {len(exam)} questions. Give "
            "it a line for each, or move it to another folder."
        )
    log.info("Taking the key from %s.", path)
    drafts = [
        Draft(f"line {number}", q.id, q.stem, q.options, answer, known=True, indexed=True)
        for q, (number, answer) in zip(exam.questions, answers, strict=True)
    ]
    ids = (question.id for question in exam.questions)
    return replace(exam, key=dict(zip(ids, read_key(drafts, path, options), strict=True)))
