"""A test collection's queries: classic TREC topics, BEIR's records, or an id, a tab and a query."""

import re
from collections.abc import Iterator

from qa_bench.exams.draft import Draft, trimmed
from qa_bench.exams.files import ExamFile
from qa_bench.exams.formats.json_records import read_records
from qa_bench.exams.headers import has_role, word
from qa_bench.files.delimited import Shape, read_rows

EXTENSIONS: tuple[str, ...] = (".topics",)
_TAGGED = re.compile(r"<(\w+)>\s*(?:(?:Number|Topic|Description|Narrative):)?([^<]*)", re.I)
_BEIR = re.compile(r'\s*\{[^\n]*"_id"\s*:[^\n]*"text"\s*:')


def claims(file: ExamFile) -> bool:
    if file.kind or re.match(r"(?i)\s*<top>", file.start) or _BEIR.match(file.start):
        return not file.kind
    rows = [line.rstrip().split("\t") for line in file.start.splitlines()[:50] if line.strip()]
    pairs = all(len(row) == 2 and len(row[0].split()) == 1 for row in rows[:49])
    return bool(rows) and pairs and not any(map(has_role, rows[0])) and not file.options.columns


def drafts(file: ExamFile) -> Iterator[Draft]:
    text = "".join(file.lines)
    if text.lstrip().startswith("<"):
        for number, topic in enumerate(re.split("(?i)<top>", text)[1:], 1):
            tags = {tag.lower(): " ".join(own.split()) for tag, own in _TAGGED.findall(topic)}
            id_ = re.sub(r"^0+(?=\d+$)", "", tags.get("num", ""))  # as the qrels write it
            yield Draft(f"topic {number}", id_, tags.get("title") or tags.get("desc", ""), (), None)
    elif _BEIR.match(text):
        for place, record in read_records(text, file.path):
            id_, stem = (trimmed(dict(record).get(name)) for name in ("_id", "text"))
            yield Draft(place, id_, stem, (), None)
    else:
        for place, (id_, *rest) in read_rows(file.lines, file.path, Shape("\t", [], 0, 1)):
            if not (place == "line 1" and word(rest[0]) in ("text", "title")):
                yield Draft(place, id_, " ".join(filter(None, rest)), (), None)
