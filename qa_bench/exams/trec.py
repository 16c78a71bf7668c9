"""Runs and qrels, as TREC, BEIR, MS MARCO, ColBERT, ranx and SemEval write them."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold
from qa_bench.exams.draft import quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.headers import word
from qa_bench.files.delimited import HEAD, Row
from qa_bench.files.limits import MAX_SCORE
from qa_bench.files.text import JSON, storable
from qa_bench.progress import log

RUN, QRELS, EITHER = "a run", "qrels", "a run or qrels"

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)|true|false", re.I)
_TRUTH = {"true": "1", "false": "0"}
_HEADERS = {
    "id": re.compile(r"(q|query|question|topic)(id|no)?"),
    "label": re.compile(r"(corpus|d|doc|document|p|passage)(id|no)?"),
    "grade": re.compile(r"rel|relevance|relevant|label|grade|judge?ment"),
    "score": re.compile(r"score|sim|similarity"),
    "rank": re.compile(r"rank|position"),
    "system": re.compile(r"system|tag|name|run(id|name|tag)?"),
}
_KEYED_BY_ID = re.compile(r'\s*\{\s*("[^"]*"\s*:\s*\{\s*\}\s*,\s*)*"[^"]*"\s*:\s*\{')
_FIELDS = re.compile(r'(?:^\{|,)\s*"([^"]*)"\s*:')
_FORMS = (
    '"question 0 passage relevance" (TREC) or "question passage relevance" (BEIR)',
    '"question Q0 passage rank score system" (TREC) or "question passage rank" (MS MARCO)',
)
_ENCODED = re.compile(r"(?:%[0-9A-F]{2})+")
_NEEDS_ENCODING = re.compile(r"[\s%#\x00-\x1f]+")
_DEEPER_THAN_GRADES = 6


class Entry(NamedTuple):
    """The score of a passage or an option in a run, or its grade in qrels."""

    place: str
    id: str
    label: str
    value: Decimal
    """Exact, since a product of probabilities may be too small even for 64 bits."""
    system: str = ""


class _Table(NamedTuple):
    columns: dict[str, int]
    """By role, as in `_HEADERS`. A "value" may be a grade, a score or a rank."""
    rows: Iterator[Row]
    sure: bool
    """Whether it could be nothing but a run or qrels."""


def form_of(text: Sequence[str]) -> str | None:
    """`RUN`, `QRELS` or `EITHER`, by the first lines; None if they are of some other file."""
    columns, rows, sure = _table(text, Path(), EITHER, ())
    with suppress(QABenchError):
        if sure and next(rows, None):
            ranked, graded = bool(columns.keys() & {"rank", "score"}), "grade" in columns
            return EITHER if ranked == graded else RUN if ranked else QRELS
    return None


def run_entries(text: Sequence[str], path: Path, ids: Container[str] = ()) -> list[Entry]:
    """A run, whose highest scores are the best. Where it has only ranks, rank n scores -n.

    The questions' `ids` show whether its columns are swapped.
    """
    table = _table(text, path, RUN, ids)
    role = next((role for role in ("score", "rank", "value") if role in table.columns), None)
    entries = _entries(table, role, path, ids) if role else []
    rows = _values_by_id(entries) if role == "value" else []
    if not role or (_are_whole(rows) and _are_grades(rows)):
        raise QABenchError(f"{path} holds qrels, not a run: it has grades, and no ranks or scores.")
    if role == "rank" or _are_ranks(rows):
        return [entry._replace(value=-entry.value) for entry in entries]
    return entries


def judgements(text: Sequence[str], path: Path, ids: Container[str] = ()) -> list[Entry]:
    """Qrels, with their grades. The questions' `ids` show whether the columns are swapped."""
    table = _table(text, path, QRELS, ids)
    role = next((role for role in ("grade", "value") if role in table.columns), None)
    entries = _entries(table, role, path, ids) if role else []
    rows = _values_by_id(entries) if role == "value" else []
    if not role or (_are_ranks(rows) and max(map(len, rows)) >= _DEEPER_THAN_GRADES):
        raise QABenchError(f"{path} holds a run, not qrels: it has ranks, and no grades.")
    for entry in entries:
        if entry.value != int(entry.value):
            raise QABenchError(
                f"{path}, {entry.place}: the grade {entry.value} is not a whole number. Correct "
                "it, and check that the file holds qrels and not a run."
            )
    return entries


def with_evidence(exam: Exam, path: str | Path) -> Exam:
    """The exam with the gold of a qrels file in place of its own.

    The file may judge other questions too, such as those of other splits.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise QABenchError(f"There is no file {path}. Give --evidence a TREC or BEIR qrels file.")
    text, ids = read_lines(path, None), {question.id for question in exam.questions}
    as_written = _decoded if form_of(text) is QRELS else str
    # Of two grades for one passage the later stands, as in ir_measures.
    judged: dict[str, dict[str, int]] = defaultdict(dict)
    regraded = []
    for place, id_, passage, grade, _ in judgements(text, path, ids):
        own, passage = judged[id_ if id_ in ids else _decoded(id_)], as_written(passage)
        regraded += [place] * (own.get(passage, grade) != grade)
        own[passage] = int(grade)
    for place in regraded[:1]:
        log.warning("Warning: %s, %s: a passage is graded again. The later stands.", path, place)
    if not judged:
        raise QABenchError(f"{path} holds no judgements. Check that it is the right file.")
    gold = {
        question.id: tuple(Gold(doc, grade=grade) for doc, grade in judged[question.id].items())
        for question in exam.questions
        if question.id in judged
    }
    if not gold:
        raise QABenchError(
            f"{path} judges no question of {exam.title or 'the exam'}: its ids are like "
            f"{quoted(next(iter(judged)))}, and the exam's like {quoted(exam.questions[0].id)}. "
            "Use the qrels of the same exam and split, with the ids that qa-bench convert shows."
        )
    if strays := [id_ for id_ in judged if id_ not in ids]:
        count, example = f"{len(strays):,}", quoted(strays[0])
        message = "%s judges %s id(s) that match no question, such as %s. Means leave them out."
        log.info(message, path, count, example)
    if not any(piece.grade > 0 for pieces in gold.values() for piece in pieces):
        log.warning("%s judges no passage relevant to these questions.", path)
    return replace(exam, gold=gold)


def with_found_evidence(exam: Exam, path: Path) -> Exam:
    """The same for qrels that nobody named, which may be the exam's key in that form."""
    judged = with_evidence(exam, path)
    if all(piece.doc in q.labels for q in exam.questions for piece in judged.gold.get(q.id, ())):
        log.info("%s judges options, not passages, so it is not taken as gold evidence.", path)
        return exam
    return judged


def _decoded(id_: str) -> str:
    """An id as it was before we wrote it to a TREC file. One such as "Caf%C3%A9" is not ours."""
    ours = all(_NEEDS_ENCODING.fullmatch(unquote(run)) for run in _ENCODED.findall(id_))
    return unquote(id_) if ours and "%" not in _ENCODED.sub("", id_) else id_


def _entries(table: _Table, role: str, path: Path, ids: Container[str]) -> list[Entry]:
    id_, label, number = (table.columns[name] for name in ("id", "label", role))
    system, entries = table.columns.get("system"), []
    for place, cells in table.rows:
        try:
            value = Decimal(_TRUTH.get(cells[number].lower(), cells[number]))
            fits = abs(float(value)) <= MAX_SCORE
        except (ArithmeticError, ValueError):
            fits = False
        if not fits:
            raise QABenchError(
                f"{path}, {place}: {quoted(cells[number])} is not a finite 32-bit number. Correct "
                "it, or delete the line."
            )
        entries.append(
            Entry(place, cells[id_], cells[label], value, cells[system] if system else "")
        )
    if ids and _are_swapped([e.id for e in entries], [e.label for e in entries], ids):
        log.info("%s has its passages before its questions, and is read so.", path)
        return [entry._replace(id=entry.label, label=entry.id) for entry in entries]
    return entries


def _are_swapped(first: list[str], second: list[str], ids: Container[str]) -> bool:
    """Passages may be numbered as questions are, but the lines of a question stand together."""

    def fit(column: list[str]) -> tuple[float, int, int]:
        known = sum(name in ids for name in set(column))
        return known / max(len(set(column)), 1), known, -sum(1 for _ in groupby(column))

    (share, *rest), (other_share, *other_rest) = fit(first), fit(second)
    return other_share > share and other_rest > rest


def _values_by_id(entries: Iterable[Entry]) -> list[list[Decimal]]:
    rows = defaultdict(list)
    for entry in entries:
        rows[entry.id].append(entry.value)
    return list(rows.values())


def _are_whole(rows: list[list[Decimal]]) -> bool:
    return bool(rows) and all(value == int(value) for row in rows for value in row)


def _are_grades(rows: list[list[Decimal]]) -> bool:
    small = all(value < _DEEPER_THAN_GRADES for row in rows for value in row)
    return small and any(len(set(row)) < len(row) for row in rows)


def _are_ranks(rows: list[list[Decimal]]) -> bool:
    """A run lists its best first, so whole numbers that fall from line to line are scores."""
    if not _are_whole(rows) or any(len(set(row)) < len(row) for row in rows):
        return False
    rises = [a < b for row in rows for a, b in pairwise(row)]
    return any(rises) and (all(rises) or all(min(row) in (0, 1) for row in rows))


def _table(text: Sequence[str], path: Path, wanted: str, ids: Container[str]) -> _Table:
    if _KEYED_BY_ID.match("".join(line[:1000] for line in text[:HEAD])):
        return _Table({"id": 0, "label": 1, "value": 2}, _json_rows("".join(text), path), True)
    lines = [line for _, line in islice(_content(text), HEAD)]
    if lines and (fields := _FIELDS.findall(lines[0])) and (named := _named(fields, len(fields))):
        return _Table(named, _record_rows(text, fields, path), True)
    split = max(map(_splitter, "\t,;| "), key=lambda split: sum(map(_fit, map(split, lines))))
    head = [split(line) for line in lines] or [[]]
    # A title such as "Judged in May 2024" fits too, but less well than what follows it.
    shapes = [(_fit(cells), len(cells)) for cells in head]
    usual = max(shapes, key=lambda shape: (shape[0] * shapes.count(shape), shapes.index(shape)))
    start = next(n for n, x in enumerate(shapes) if x == usual or (x[0] and head[n][0] in ids))
    header, width = head[start - 1] if start else [], usual[1]
    alike = [cells for cells, shape in zip(head, shapes, strict=True) if shape == usual]
    # pandas and R begin each row with its number, and give that column no name.
    numbered = len({tuple(cells[:1]) for cells in alike}) == len(alike) and not all(
        map(_is_trec, alike)
    )
    header = ["", *header] if numbered and _named(header, width - 1) else header
    columns = _named(header, width) or _unnamed(alike)

    def rows() -> Iterator[Row]:
        for at, (number, line) in enumerate(_content(text)):
            cells = split(line)
            if at >= start and len(cells) == width and _is_entry(cells):
                yield f"line {number}", cells
            elif _named(cells, width):
                continue
            elif at >= start or cells[0] in ids or _is_trec(cells):
                raise QABenchError(
                    f"{path}, line {number}: {quoted(line)} is not of the form of {wanted}, such "
                    f"as {_FORMS[wanted == RUN]}, like the other lines. Correct or delete it. A "
                    "space inside an id is written %20."
                )

    # Under a header that we do not know, the numbers may be several systems' answers.
    bare = len(header) != width and (usual[0] > 1 or len(alike) == len(head))
    bare = bare and not "".join(lines[:1]).lstrip().startswith('{"')
    return _Table(columns, rows(), bare or "Q0" in alike[0] or bool(_named(header, width)))


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    """{question: {passage: number}}, as ranx, BEIR and pytrec_eval hold runs and qrels."""
    try:
        by_id = JSON.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise QABenchError(f"{path} is not valid JSON ({error}). Correct it.") from None
    for id_, values in by_id.items():
        place = f"under {quoted(id_)}"
        if not isinstance(values, dict) or not all(
            _NUMBER.fullmatch(str(v)) for v in values.values()
        ):
            raise QABenchError(f'{path}, {place}: write {{"passage": number, …}} here.')
        yield from ((place, [storable(id_), storable(k), str(v)]) for k, v in values.items())


def _record_rows(text: Sequence[str], fields: list[str], path: Path) -> Iterator[Row]:
    """JSON Lines, as the Hub has BEIR's qrels."""
    for number, line in _content(text):
        try:
            record = JSON.decode(line)
            yield f"line {number}", [storable(str(record[name])) for name in fields]
        except (ValueError, LookupError, TypeError, RecursionError):
            wanted = f"one JSON object with {', '.join(fields)}"
            raise QABenchError(f"{path}, line {number}: this is not {wanted}.") from None


def _content(text: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A line that starts with "#12" is no comment, but about the question of that id."""
    for number, line in enumerate(map(str.strip, text), 1):
        if line.strip(',;|"\t ') and (line[0] != "#" or line[1:2].isdecimal()):
            yield number, line


def _splitter(separator: str) -> Callable[[str], list[str]]:
    """A line at a time, since no cell has a line break, and a title may have a stray quote."""

    def split(line: str) -> list[str]:
        with suppress(csv.Error):
            row = csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True)
            return [cell.strip() for cell in next(row)]
        return [line]

    return str.split if separator == " " else split


def _is_entry(cells: list[str]) -> bool:
    filled = len(cells) > 2 + ("Q0" in cells) and all(cells[:3])
    return filled and any(map(_NUMBER.fullmatch, [*cells[2:], cells[0]]))


def _is_trec(cells: list[str]) -> bool:
    return len(cells) > 2 and cells[1] in ("0", "Q0")


def _fit(cells: list[str]) -> int:
    """How like a line of a run or of qrels these cells are. TREC's own form counts for most."""
    return _is_entry(cells) * (1 + (len(cells) > 3 and _is_trec(cells)))


def _named(header: list[str], width: int) -> dict[str, int]:
    # The last here stands. PyTerrier's `docid` is its own number, and its `query` a text.
    ordered = sorted(
        enumerate(map(word, header)),
        key=lambda pair: (pair[1].endswith("no"), pair[1].endswith("id"), -pair[0]),
    )
    columns = {
        role: column
        for column, name in ordered
        for role, names in _HEADERS.items()
        if names.fullmatch(name)
    }
    # BEIR heads its grades "score".
    if "score" in columns and not columns.keys() & {"rank", "grade"}:
        columns["value"] = columns.pop("score")
    return columns if len(header) == width and columns.keys() - {"system"} > {"id", "label"} else {}


def _unnamed(rows: list[list[str]]) -> dict[str, int]:
    """The roles of columns that have no header. "_" is TREC's column that says nothing."""
    columns = list(zip(*rows, strict=True))
    zeros = [set(column) <= {"0", "Q0"} for column in columns]
    whole = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
    if len(columns) == 4 and not zeros[1] and [*columns[0]] == [*map(str, range(len(rows)))]:
        roles = "_ id label value"
    elif len(columns) < 4:
        roles = "id label value"
    elif len(columns) > 5 or (len(columns) == 5 and zeros[1]):
        roles = "id _ label " + ("score rank" if whole[4] > whole[3] else "rank score") + " system"
    elif len(columns) == 5:
        roles = "id label rank score " + ("grade" if columns[4][0].lower() in _TRUTH else "system")
    elif zeros[1]:
        roles = "id _ label grade"
    elif zeros[2] and whole[3]:
        roles = "id label _ grade"
    elif whole[2] and zeros[3]:
        roles = "id label grade _"
    else:
        places = [n for _, run in groupby(columns[0]) for n, _ in enumerate(run)]
        counted = [tuple(str(first + n) for n in places) for first in (1, 0)]
        is_colbert = whole[2] > whole[3] or columns[2] == counted[0]
        is_ranked = columns[3] in counted and all(map(_NUMBER.fullmatch, columns[2])) > whole[2]
        roles = "id label rank score" if is_colbert else "id _ label grade"
        roles = "id label score rank" if is_ranked else roles
    return dict(zip(roles.split(), range(max(len(columns), 3)), strict=False))
