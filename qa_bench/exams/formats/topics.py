"""A test collection's queries: classic TREC topics, BEIR's records, or an id, a tab and a query."""

import re
from collections.abc import Iterator
from html import unescape

from qa_bench.exams.draft import Draft, FlawError, trimmed
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.json_records import read_records
from qa_bench.exams.headers import has_role, word
from qa_bench.files.delimited import Shape, read_rows

_TAGGED = re.compile(
    r"<(\w+)(?: [^<>]*+)?>\s*(?:(?:Number|Topic|Description|Narrative):)?((?:[^<]|<(?![/a-z]))*+)",
    re.I,
)
_TOPIC = re.compile(r"""<top>|<topic number=["']([^"'<>]*)[^<>]*+>""", re.I)
_TREC = re.compile(rf"(?i)\s*(?:<[^<>]*+>\s*){{0,2}}?(?:{_TOPIC.pattern})")
_BEIR = re.compile(r'\s*\{[^\n]*"_id"\s*:[^\n]*"text"\s*:')


def claims(file: ExamFile) -> bool:
    if file.kind or _TREC.match(file.start) or _BEIR.match(file.start):
        return not file.kind
    rows = [line.rstrip().split("\t") for line in file.start.splitlines()[:50] if line.strip()]
    shapes = {(len(row), len(row[0].split())) for row in rows[:49]} - {(1, 1)}  # or a blank query
    if shapes != {(2, 1)} or len(rows[0]) < 2 or file.options.columns:
        return False
    return rows[0][0].isdecimal() or not any(map(has_role, rows[0]))


def drafts(file: ExamFile) -> Iterator[Draft]:
    text = "".join(file.lines)
    if text.lstrip().startswith("<"):
        parts = _TOPIC.split(text)
        for count, (number, topic) in enumerate(zip(parts[1::2], parts[2::2], strict=True), 1):
            tags = {t.lower(): " ".join(unescape(x).split()) for t, x in _TAGGED.findall(topic)}
            id_ = re.sub(r"^0+(?=\d+$)", "", number or tags.get("num", ""))  # as qrels write it
            stem = tags.get("title") or tags.get("query") or tags.get("desc", "")
            yield Draft(f"topic {count}", id_, stem, (), None)
    elif _BEIR.match(text):
        for place, record in read_records(text, file.path):
            own = record if isinstance(record, dict) else {}
            try:
                yield Draft(place, trimmed(own.get("_id")), trimmed(own.get("text")), (), None)
            except FlawError as flaw:
                raise flaw.at(file.path, place) from None
    else:
        for place, (id_, *rest) in read_rows(file.lines, file.path, Shape("\t", [], 0, 1)):
            if id_.isdecimal() or place != "line 1" or word(rest[0]) not in ("text", "title"):
                yield Draft(place, id_, " ".join(filter(None, rest)), (), None)
