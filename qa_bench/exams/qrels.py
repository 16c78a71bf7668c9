"""Gold evidence by passage id, from TREC or BEIR qrels."""

import csv
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold
from qa_bench.exams.draft import quoted
from qa_bench.exams.headers import word
from qa_bench.files.text import lines, open_text
from qa_bench.progress import log

_HEADERS = (
    re.compile(r"(q|query|question|topic)(id|no)?"),
    re.compile(r"(corpus|d|doc|document|p|passage)(id|no)?"),
    re.compile(r"score|rel|relevance|relevant|label|grade|judge?ment"),
)
_COLUMNS = {3: (0, 1, 2), 4: (0, 2, 3)}
"""Where the question, the passage and the relevance stand in a BEIR line, and in a TREC line."""
_GRADE = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", re.ASCII)
_ENCODED = re.compile(r"(?:%[0-9A-F]{2})+")
_NEEDS_ENCODING = re.compile(r"[\s%#\x00-\x1f]+")


def with_evidence(exam: Exam, path: str | Path) -> Exam:
    """The exam with the evidence of a qrels file in place of its own.

    The file may judge other questions too, such as those of other splits.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise QABenchError(f"There is no file {path}. Give --evidence a TREC or BEIR qrels file.")
    ids = {question.id for question in exam.questions}
    judged: dict[str, dict[Gold, None]] = {}
    for name, passage, relevant in _judgements(path, ids):
        gold = judged.setdefault(name if name in ids else _decoded(name), {})
        if relevant:
            gold[Gold(doc=passage)] = None
    if not judged:
        raise QABenchError(f"{path} holds no judgements. Check that it is the right file.")
    if ids.isdisjoint(judged):
        raise QABenchError(
            f"{path} judges no question of {exam.title or 'the exam'}: its ids are like "
            f"{quoted(next(iter(judged)))}, and the exam's like {quoted(exam.questions[0].id)}. "
            "Use the qrels of the same exam and split, with the ids that qa-bench convert shows."
        )
    evidence = {q.id: tuple(judged[q.id]) for q in exam.questions if judged.get(q.id)}
    if not evidence:
        log.warning("%s judges no passage relevant to these questions.", path)
    return replace(exam, gold=evidence)


def with_found_evidence(exam: Exam, path: Path) -> Exam:
    """The same for qrels that nobody named, which may be the exam's key in that form."""
    judged = with_evidence(exam, path)
    pairs = ((gold, q) for q in exam.questions for gold in judged.gold.get(q.id, ()))
    if judged.gold and all(gold.doc in question.labels for gold, question in pairs):
        log.info("%s judges options, not passages, so it is not taken as gold evidence.", path)
        return exam
    return judged


def _judgements(path: Path, ids: Container[str]) -> Iterator[tuple[str, str, bool]]:
    with open_text(path) as stream:
        text = [(number, line.strip()) for number, line in lines(stream, path)]
    text = [(n, line) for n, line in text if line.strip(',;|"\t ') and not _is_comment(line)]
    split = max(
        map(_splitter, "\t,;| "),
        key=lambda split: sum(_fit(split(line)) for _, line in text[:100]),
    )
    named: Sequence[int] | None = None
    width = 0
    for number, line in text:
        cells = split(line)
        if not any(map(_GRADE.fullmatch, cells[1:])) and (header := _header(cells)):
            named, width = header, len(cells)
            continue
        columns = named or _COLUMNS.get(len(cells))
        if columns and len(cells) == (width or len(cells)):
            question, passage, grade = (cells[column] for column in columns)
            if question and passage not in ("", "Q0") and _GRADE.fullmatch(grade):
                width = len(cells)
                yield question, passage if width == 3 else _decoded(passage), float(grade) > 0
                continue
        # Titles and an unusual header stand above the first judgement, and name no question.
        if width or number == text[-1][0] or any(cell in ids for cell in cells[:1]):
            raise QABenchError(
                f'{path}, line {number}: {quoted(line)} is not a line of qrels, "question 0 '
                'passage relevance" (TREC) or "question passage relevance" (BEIR), like the '
                "others. Correct or delete it. A space inside an id is written %20."
            )


def _is_comment(line: str) -> bool:
    """A line that starts with "#12" judges the question of that id."""
    return line.startswith("#") and not line[1:2].isdecimal()


def _splitter(separator: str) -> Callable[[str], list[str]]:
    def split(line: str) -> list[str]:
        if separator == " ":
            return line.split()
        with suppress(csv.Error):
            row = csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True)
            return [cell.strip() for cell in next(row)]
        return [line]

    return split


def _fit(cells: list[str]) -> int:
    """How like a judgement these cells are. TREC's own form counts for most."""
    graded = all(cells[:3]) and any(map(_GRADE.fullmatch, cells[2:]))
    return graded * (1 + (len(cells) == 4 and cells[1] in ("0", "Q0")))


def _header(cells: list[str]) -> list[int] | None:
    words = [word(cell) for cell in cells]
    found = [[i for i, name in enumerate(words) if role.fullmatch(name)] for role in _HEADERS]
    return [columns[0] for columns in found] if all(found) else None


def _decoded(id_: str) -> str:
    """An id as it was before we wrote it to a TREC file. One such as "Caf%C3%A9" is not ours."""
    ours = all(_NEEDS_ENCODING.fullmatch(unquote(run)) for run in _ENCODED.findall(id_))
    return unquote(id_) if ours and "%" not in _ENCODED.sub("", id_) else id_
