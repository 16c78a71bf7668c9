"""Another system's run, in whichever form it came."""

import csv
import io
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams import trec
from qa_bench.exams.draft import FlawError, quoted
from qa_bench.exams.files import is_json, module_for, read_lines
from qa_bench.exams.keys import read_key
from qa_bench.exams.table import Row
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import open_bytes, storable
from qa_bench.files.writing import unguard
from qa_bench.imports.answers import Answers
from qa_bench.imports.columns import answers_column
from qa_bench.imports.matching import ById
from qa_bench.imports.sheet import draft_answers, read_sheet, text_rows, workbook_rows

Picks = Mapping[str, Collection[str]]

_OUR_HEADER = b"id,answer\r\n"
_TOO_GOOD = 20
"""So many answers, none of them wrong, are more likely the key than a system's."""


def read_answers(path: Path, exam: Exam, options: ReadOptions, take: str | None) -> Answers:
    """A TREC run or an `id,answer` table."""
    system = storable(Path(path.name.removesuffix(".gz")).stem)
    if module_for(path) == "xlsx":
        picks = _table(workbook_rows(path), path, exam, options, take)
    elif take or not (picks := _our_own(path, exam)):
        text = read_lines(path, options.encoding)
        form = None if is_json(text, path) else trec.form_of(text)
        if form is trec.QRELS:
            raise QABenchError(f"{path} holds qrels, not a run. Give it to evaluate --key.")
        if form and take:
            raise QABenchError(f"{path} holds just one run. Leave out --take.")
        if form:
            return _trec(list(trec.run_entries(text, path)), path, exam, system)
        picks = _table(text_rows(text, path, NO_OPTIONS), path, exam, options, take)
    key = exam.key or {}
    perfect = len(picks) >= _TOO_GOOD and all(
        frozenset(picks[id_]) == key.get(id_) for id_ in picks
    )
    caveats = ["Every answer equals the key. Check that the file is not the key."] * perfect
    scores = {id_: dict.fromkeys(labels, 1.0) for id_, labels in picks.items()}
    return Answers(system, exam, [scores], ranked=False, caveats=caveats)


def _our_own(path: Path, exam: Exam) -> Picks:
    """`predictions.csv` to the letter: its ids may hold line breaks, or differ only in spaces."""
    with open_bytes(path) as stream:
        if stream.read(len(_OUR_HEADER)) != _OUR_HEADER:
            return {}
        try:
            rows = list(csv.reader(io.StringIO(stream.read().decode(), newline=""), strict=True))
            cells = {unguard(id_): unguard(answer) for id_, answer in rows}
        except (ValueError, csv.Error):
            return {}
    labels = {question.id: set(question.labels) for question in exam.questions}
    picks = {
        id_: {c} if c in labels.get(id_, ()) else set(c.split(";")) for id_, c in cells.items()
    }
    fits = len(picks) == len(rows) and all(picks[id_] <= labels.get(id_, set()) for id_ in picks)
    return picks if fits else {}


def _trec(entries: list[trec.Entry], path: Path, exam: Exam, system: str) -> Answers:
    ids = ById(exam, trec=True)
    scores: dict[str, dict[str, Decimal]] = {}
    places: dict[tuple[str, str], str] = {}
    for entry in entries:
        try:
            question = ids.question(entry.id)
            label = ids.label(question, entry.label)
            if (earlier := places.setdefault((question.id, label), entry.place)) != entry.place:
                raise FlawError(
                    f"option {quoted(label)} of {quoted(question.id)} is also on {earlier}. Keep "
                    "one line for each option, and one run in each file."
                )
        except FlawError as flaw:
            raise flaw.at(path, entry.place) from None
        scores.setdefault(question.id, {})[label] = entry.value
    return Answers(storable(unquote(entries[0].system)) or system, exam, [scores])


def _table(
    rows: list[Row], path: Path, exam: Exam, options: ReadOptions, take: str | None
) -> Picks:
    sheet = read_sheet(rows, path, NO_OPTIONS)
    lines = sheet.lines(answers_column(sheet, path, exam, take)) if sheet.rows else []
    drafts = [d for d in draft_answers(lines, path, ById(exam, trec=False)) if d.answer]
    if not drafts:
        raise QABenchError(f"{path} answers no question. Check that it is the right file.")
    # Predictions are labels by custom, whatever the flags say of the exam's own key.
    if all(any(option.label == draft.answer for option in draft.options) for draft in drafts):
        options = ReadOptions(answer_as="label")
    return {d.id or "": p for d, p in zip(drafts, read_key(drafts, path, options), strict=True)}
