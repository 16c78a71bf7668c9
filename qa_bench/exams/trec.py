"""TREC runs and qrels, and SemEval's five-column form of both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.exams.draft import quoted
from qa_bench.exams.files import read_lines
from qa_bench.files.limits import MAX_SCORE

_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf|infinity)"
RUN = re.compile(rf"\S+\s+(?:Q?0|\d+)\s+\S+\s+\d+\s+{_NUMBER}\s+\S+", re.IGNORECASE)
QRELS = re.compile(r"\S+\s+(?:Q?0|\d+)\s+\S+\s+-?\d+", re.IGNORECASE)
SEMEVAL = re.compile(rf"\S+\s+\S+\s+\d+\s+{_NUMBER}\s+(?:true|false)", re.IGNORECASE)
_COLUMNS = {
    RUN: "question Q0 label rank score system",
    QRELS: "question 0 label 0|1",
    SEMEVAL: "question label rank score true|false",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One line: an option's score in a run, or its relevance in a key."""

    place: str
    id: str
    label: str
    value: Decimal
    """Exact, since a product of probabilities may be too small even for 64 bits."""
    system: str = ""


def form_of(text: Sequence[str]) -> re.Pattern[str] | None:
    """`RUN`, `QRELS` or `SEMEVAL`, if one of the first lines is in that form."""
    # A comma means CSV, whose text answers may have any number of words.
    start = [line for _, line in _content(text[:50]) if "," not in line or "Q0" in line.split()]
    start += (line for _, line in _content(text[:1]) if " 0 " in line)
    return next((form for line in start for form in _COLUMNS if form.fullmatch(line)), None)


def run_entries(text: Sequence[str], path: Path) -> Iterator[Entry]:
    semeval = form_of(text) is SEMEVAL
    for place, fields in _fields(text, path, SEMEVAL if semeval else RUN):
        written = fields[3 if semeval else 4]
        try:
            fits = abs(float(score := Decimal(written))) <= MAX_SCORE
        except ArithmeticError:
            fits = False
        if not fits:
            raise QABenchError(
                f"{path}, {place}: the score {quoted(written)} is not a finite 32-bit number. "
                "Correct it, or delete the line."
            )
        label, system = (fields[1], "") if semeval else (fields[2], fields[5])
        yield Entry(place, fields[0], label, score, system)


def judgements(text: Sequence[str], path: Path) -> Iterator[Entry]:
    semeval = form_of(text) is SEMEVAL
    for place, fields in _fields(text, path, SEMEVAL if semeval else QRELS):
        if semeval:
            yield Entry(place, fields[0], fields[1], Decimal(fields[4].lower() == "true"))
        else:
            yield Entry(place, fields[0], fields[2], Decimal(fields[3]))


def read_judgements(path: Path) -> Iterator[Entry]:
    return judgements(read_lines(path, None), path)


def _content(text: Sequence[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text), 1):
        if line and not line.startswith(("# ", "##")):
            yield number, line


def _fields(
    text: Sequence[str], path: Path, form: re.Pattern[str]
) -> Iterator[tuple[str, list[str]]]:
    for number, line in _content(text):
        if not form.fullmatch(line):
            raise QABenchError(
                f'{path}, line {number}: {quoted(line)} is not of the form "{_COLUMNS[form]}". '
                "Correct or delete it. A space inside an id is written %20."
            )
        yield f"line {number}", line.split()
