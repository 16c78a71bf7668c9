"""The commands that learn about an exam from its stored runs: `items` and `shorten`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.evaluation.board import Board, board_of
from qa_bench.evaluation.grouping import judge
from qa_bench.evaluation.items import FEWEST_ROWS, Items, choices_cell
from qa_bench.evaluation.selection import Runs, load_runs
from qa_bench.exam import SHORTENED, Exam
from qa_bench.exams.catalogue import STARTER, public_exam
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.draft import FlawError, as_references, quoted
from qa_bench.exams.headers import word
from qa_bench.exams.sheets import read_sheet, truth
from qa_bench.files.hashing import exam_hash
from qa_bench.files.run_folder import open_run
from qa_bench.files.writing import opening
from qa_bench.imports.answers import ById, named_by
from qa_bench.passage import words
from qa_bench.run import Run
from qa_bench.runs.store import stored_manifests
from qa_bench.runs.workspace import Workspace


def stored_exam(workspace: Workspace, name: object, split: str | None) -> Exam | None:
    """The fullest exam that runs have under this name, unless it names a file or a public exam."""
    if not isinstance(name, str) or Path(name).exists() or name == STARTER or public_exam(name):
        return None
    folders = (
        folder
        for folder, manifest in stored_manifests(workspace)
        if manifest.dataset == name and split in (None, manifest.split)
    )
    return max((open_run(folder).exam for folder in folders), key=len, default=None)


def stored_items(workspace: Workspace, exam: Exam, runs: Runs = ()) -> Items:
    """From the runs that answer this very exam or, if none does, from its retrievals."""
    own = [run for run in load_runs(workspace, runs) if run.manifest.exam_hash == exam_hash(exam)]
    if not (boards := [board for board in judge(own).boards if not board.outdated]):
        raise QABenchError(
            f"This needs scored runs of at least {FEWEST_ROWS} systems on all of {exam.title}, and "
            "there are none. Make them with `qa-bench run` or `qa-bench import`."
        )
    return Items(max(boards, key=lambda board: (board.lead.of == "answers", len(board.rows))))


def corrected(exam: Exam, sheet: Path) -> Exam:
    """With the answers of a sheet, and without the questions that it drops."""
    key, references, dropped = dict(exam.key or {}), dict(exam.references), set()
    ids = ById(exam, str)
    for line in read_sheet(sheet):
        cells = {word(name): text for name, text in reversed(line.cells.items())}
        answer = cells.get("answer", cells.get("key"))
        try:
            question = ids.question(line.id, cells.get("question", ""))
            shown = cells.get("question", "") + "\n" + cells.get("choices", "")
            asked = f"{question.stem}\n{choices_cell(question)}"
            if "difficulty" in cells and "choices" in cells and words(shown) != words(asked):
                raise FlawError(
                    "the question or its choices are not as in the exam. Only `answer` and `drop` "
                    "are read here: change texts in the exam, and write the sheet anew."
                )
            if truth(line, "drop", sheet) or str(answer).lower() == "drop":
                dropped.add(question.id)
            elif answer is None:  # a sheet that only drops questions
                continue
            elif question.id in references and answer != " | ".join(references[question.id]):
                references[question.id] = as_references([answer])
            elif answer and question.options:
                if not (labels := named_by(answer, question)):
                    raise FlawError(f"{quoted(answer)} is not one of {', '.join(question.labels)}.")
                key[question.id] = labels
        except FlawError as flaw:
            raise flaw.at(sheet, line.place) from None
    if len(dropped) == len(exam):
        raise QABenchError(f"{sheet} drops every question.")
    exam = replace(exam, key=key or None, references=references)
    return exam.subset(q.id for q in exam.questions if q.id not in dropped)


def check_unedited(sheet: Path, exam: Exam, records: list[dict[str, Any]]) -> None:
    """A sheet of items is written over only if nobody has put anything into it."""
    if b"difficulty" not in opening(sheet):
        return
    ours = {name for record in records for name in record}
    added = {name for name in read_sheet(sheet)[0].cells if not name.startswith("picked")} - ours
    with suppress(QABenchError):
        if not added and corrected(exam, sheet) == exam:
            return
    raise QABenchError(
        f"{sheet} holds your corrections, or another exam. Give it as --key, name another file, or "
        "replace it with --force."
    )


def is_shortened_from(file: Path, exam: Exam) -> bool:
    """Whether it holds some of the exam's questions, and nothing that anyone has added."""

    def bare(record: dict[str, Any]) -> dict[str, Any]:
        fields = record["metadata"].items()
        return record | {"metadata": {k: v for k, v in fields if k != SHORTENED}}

    with suppress(QABenchError):
        short = load_exam(file)
        source = exam.subset(question.id for question in short.questions)
        same = list(map(bare, short.records())) == list(map(bare, source.records()))
        return short.is_shortened and same
    return False


def under_key(board: Board, clean: Exam) -> Board:
    """The same answers, judged by a corrected exam."""

    def marked(run: Run) -> Run:
        exam = replace(run.exam, key=clean.key, references=clean.references)
        same = run.exam.references.items() & clean.references.items()
        kept = {id_: run.verdicts[id_] for id_, _ in same if id_ in run.verdicts}
        return replace(run, exam=exam.subset(q.id for q in clean.questions), verdicts=kept)

    return board_of({row.label: list(map(marked, row.runs)) for row in board.given})
