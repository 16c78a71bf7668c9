"""Written answers that were made elsewhere: a sheet, JSON Lines, or SQuAD's predictions."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.draft import FlawError, as_references, literal, quoted
from qa_bench.exams.headers import find_column, word
from qa_bench.exams.keys import plain
from qa_bench.exams.sheets import RETRIEVED, read_sheet, sheet_rows, truth
from qa_bench.files.delimited import HEAD, Row
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.writing import unguard
from qa_bench.imports.answers import Answers, ById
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


def read_written(
    path: Path, exam: Exam, options: ReadOptions, take: str | None, stem: str
) -> list[Answers]:
    """Each column of answers is a system, and so is each name in a column `system`."""
    rows, by_id = sheet_rows(path, options.encoding, _header), ById(exam, unguard)
    # An answer such as "no" or "question" would pass for a header.
    start = _header(list(takewhile(lambda row: not by_id.get(row[1][0]), rows[:HEAD])))
    if start is None and not (rows and len(rows[0][1]) == 2):
        raise QABenchError(f"{path} needs the columns id and answer, or question and answer.")
    names = ["id", "answer"] if start is None else rows[start][1]
    id_, asked = (find_column(names, role, NO_OPTIONS) for role in ("id", "stem"))
    group = next(
        (n for n, name in enumerate(names) if word(name) in _SYSTEM and len(names) > 2), None
    )

    found: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for place, cells in rows if start is None else rows[start + 1 :]:
        try:
            if any(cells[len(names) :]):
                raise FlawError("the row has too many cells. Quote any that holds the separator.")
            cells = cells + [""] * len(names)
            name = cells[id_ if id_ is not None else asked or 0]
            question = by_id.by_stem.get(plain(name)) if id_ is None else by_id.get(name)
            if question is None and exam.is_shortened:
                continue
            if question is None:
                raise FlawError(f"{exam.title} has no question {quoted(name)}. Check --dataset.")
            by_id.question(question.id, "" if asked is None else cells[asked])
            for column in set(range(len(names))) - {id_, asked, group}:
                own = found["" if group is None else cells[group], column]
                if question.id in own:
                    raise FlawError(f"{quoted(question.id)} is answered twice. Keep one answer.")
                own[question.id] = unguard(cells[column])
        except FlawError as flaw:
            raise flaw.at(path, place) from None

    def holds_answers(name: str, texts: dict[str, str]) -> bool:
        if take is not None:
            return word(name) == word(take)
        same = (as_references([text]) == exam.references.get(id_) for id_, text in texts.items())
        copied = len(found) > 1 and _KEY.search(word(name)) and all(same)
        ours = all(text == exam.metadata.get(id_, {}).get(name, "") for id_, text in texts.items())
        usual = bool(_OURS.fullmatch(word(name)))
        return not copied and (usual or not (ours or not name or _NO_ANSWERS.fullmatch(word(name))))

    kept = {
        key: texts for key, texts in sorted(found.items()) if holds_answers(names[key[1]], texts)
    }
    if not kept:
        raise QABenchError(f"{path} has no column of a system's answers. Name one with --take.")
    answers, contexts = [], [n for n, name in enumerate(names) if RETRIEVED.fullmatch(word(name))]
    for (system, column), texts in kept.items():
        header = (
            ""
            if _OURS.fullmatch(word(names[column])) and (system or len(kept) == 1)
            else names[column]
        )
        name = f"{system} {header}".strip()
        alone = contexts and sum(other == system for other, _ in kept) == 1
        cells_read = found[system, contexts[0]].items() if alone else ()
        read = {id_: listed_passages(as_hits(literal(cell) or [])) for id_, cell in cells_read}
        listed = [{id_: dict[str, float]() for id_ in texts}]
        evidence = {id_: {"passages": own} for id_, own in read.items()}
        answers.append(Answers(name or stem, listed, column=name, texts=texts, evidence=evidence))
    return answers


def _header(head: list[Row]) -> int | None:
    for row, (_, cells) in enumerate(head):
        with suppress(FlawError):
            roles = (find_column(cells, role, NO_OPTIONS) for role in ("id", "stem"))
            if sum(map(bool, cells)) > 1 and any(column is not None for column in roles):
                return row
    return None


def read_verdicts(path: Path, run: Run) -> dict[str, float]:
    """The user's verdicts on this run's answers. None, if it is a sheet of ours left as it was.

    A verdict holds for one question, reference and answer, wherever the question now stands.
    """
    lines, ids = read_sheet(path), ById(run.exam, str)
    if not any(word(name) == "right" for line in lines[:1] for name in line.cells):
        raise QABenchError(f"{path} exists, and is no sheet of verdicts. Name another file.")
    verdicts = {}
    if all(truth(line, "right", path) == truth(line, "judge", path) for line in lines):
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
