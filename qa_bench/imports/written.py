"""Written answers that were made elsewhere: a sheet, JSON Lines, or SQuAD's predictions."""

import re
from contextlib import suppress
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import FlawError, as_references, literal, quoted
from qa_bench.exams.headers import find_column, word
from qa_bench.exams.keys import plain
from qa_bench.exams.sheets import RETRIEVED, read_sheet, truth
from qa_bench.files.delimited import Row
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.writing import unguard
from qa_bench.imports.answers import Answers, ById
from qa_bench.imports.tables import Header, Table
from qa_bench.progress import log
from qa_bench.retrieval.foreign import as_hits, listed_passages
from qa_bench.run import Run

_OURS = re.compile(
    r"answer|response|output|(model|generated|predicted)answer|pred(iction)?s?(text)?"
)
_KEY = re.compile("answer|correct|truth|gold|ref|target|label|key|solution")
_SYSTEM = ("system", "model", "run")
_NO_ANSWERS = re.compile(
    r"unnamed\d*|index|right|correct|judge|notes?|comments?|subject|category|topic|tags?|sources?"
    r"|answers|references?(answers?)?|groundtruths?|(gold|expected)\w*|\w*(contexts?|passages?|evidence)"
    r"|\w*(score|probability|latency|duration|seconds|time|tokens|cost|date)(ms|s|sec|usd)?"
)


def written_header(head: list[Row], ids: ById) -> Header | None:
    for row, (_, cells) in enumerate(head):
        # Among the answers, one such as "no" or "question" would pass for a header.
        if cells and ids.get(cells[0]):
            break
        with suppress(FlawError):
            id_, stem = (find_column(cells, role, NO_OPTIONS) for role in ("id", "stem"))
            systems = [n for n, x in enumerate(cells) if word(x) in _SYSTEM and len(cells) > 2]
            if (id_, stem) != (None, None) and sum(map(bool, cells)) > 1:
                naming = (stem or 0) if id_ is None else id_
                return Header(row, cells, naming, stem, system=min(systems, default=None))
    return None


def written_answers(tables: list[Table], path: Path, exam: Exam, take: str | None) -> list[Answers]:
    """Each column of answers is a system, and so is each name in a column `system`."""
    found = [_systems(table, exam, take, len(tables) == 1) for table in tables]
    if not any(found):
        raise QABenchError(f"{path} has no column of a system's answers. Name one with --take.")
    left = [quoted(table.system) for table, own in zip(tables, found, strict=True) if not own]
    if left and take is None:
        message = "Left out %s in %s, as the key or as no answers. If that is wrong, add --take."
        log.warning(message, ", ".join(left), path)
    return [answers for own in found for answers in own]


def _systems(table: Table, exam: Exam, take: str | None, is_only: bool) -> list[Answers]:
    header = table.header
    columns = [
        (name, {question.id: unguard(cells[n]) for _, question, cells in table.rows})
        for n, name in enumerate(header.names)
        if n not in (header.id, header.stem, header.system)
    ]

    def holds_answers(name: str, texts: dict[str, str]) -> bool:
        if take is not None:
            return table.is_taken(name, take)
        same = (as_references([text]) == exam.references.get(id_) for id_, text in texts.items())
        copied = (len(columns) > 1 or not is_only) and _KEY.search(word(name)) and all(same)
        ours = all(text == exam.metadata.get(id_, {}).get(name, "") for id_, text in texts.items())
        usual = bool(_OURS.fullmatch(word(name)))
        return not copied and (usual or not (ours or not name or _NO_ANSWERS.fullmatch(word(name))))

    kept = [column for column in columns if holds_answers(*column)]
    contexts = (cells for name, cells in columns if RETRIEVED.fullmatch(word(name)))
    evidence = {
        id_: {"passages": listed_passages(as_hits(literal(cell) or []))}
        for id_, cell in (next(contexts, {}) if len(kept) == 1 else {}).items()
    }
    systems = []
    for name, texts in kept:
        nameless = _OURS.fullmatch(word(name)) and (table.system or len(kept) == 1)
        title = table.title("" if nameless else name)
        systems.append(Answers(title, column=title, texts=texts, evidence=evidence))
    return systems


def read_verdicts(path: Path, run: Run) -> dict[str, float]:
    """The user's verdicts on this run's answers. None, if it is a sheet of ours left as it was.

    A verdict holds for one question, reference and answer, wherever the question now stands.
    """
    lines, ids = read_sheet(path), ById(run.exam, str)
    if not any(word(name) == "right" for line in lines[:1] for name in line.cells):
        raise QABenchError(f"{path} exists, and is no sheet of verdicts. Name another file.")
    verdicts = {}
    agrees = all(truth(line, "right", path) == truth(line, "judge", path) for line in lines)
    if agrees and not run.corrections:  # or else they have been undone
        return {}
    for line in lines:
        cells = {word(name): plain(text) for name, text in line.cells.items()}
        for question in filter(
            None, (ids.get(line.id), ids.by_stem.get(cells.get("question", "")))
        ):
            known = " | ".join(run.exam.references.get(id_ := question.id, ()))
            now = {"question": question.stem, "reference": known, "answer": run.texts.get(id_, "")}
            same = all(cells.get(name) in (None, plain(text)) for name, text in now.items())
            if same and id_ in run.texts and (right := truth(line, "right", path)) is not None:
                verdicts[id_] = float(right)
                break
    if not verdicts:
        raise QABenchError(
            f"{path} holds verdicts on none of the answers of {run.name}. Name another file."
        )
    return verdicts
