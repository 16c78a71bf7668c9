"""Files of records, each of which is a passage: JSON, tables, TREC's documents and exams."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any

from qa_bench.corpus.source import NoTextError, Record, Source
from qa_bench.corpus.splitting import unwrap
from qa_bench.errors import QABenchError
from qa_bench.exams import formats
from qa_bench.exams.datasets import load_exam
from qa_bench.files.delimited import Row, Shape, read_rows, sniff
from qa_bench.files.limits import MAX_DOCUMENT
from qa_bench.files.markup import html_text
from qa_bench.files.text import JSON, encoding_of, extension, lines, open_text, storable
from qa_bench.passage import Passage

_FIELDS = (
    (
        "contents",
        "text",
        "content",
        "passage",
        "body",
        "segment",
        "sentence",
        "fact",
        "pagecontent",
    ),
    ("id", "docid", "docno", "pid", "passageid", "documentid"),
    ("title",),
)
_EXAMPLE = '{"id": "p1", "contents": "Plants need light."}'
_LEADING_ID = re.compile(r'\s*"?([^\s,;|"]{1,200})"? ?([\t,;|])(?=( ?)\S)')
_DOCNO = re.compile(r"<DOCNO>([^<]*)</DOCNO>(?:(?:(?!<DOCNO>).){0,5000}?</DOCHDR>)?", re.I | re.S)
# The elements that Anserini indexes.
_TREC_TEXT = re.compile(
    r"<(TEXT|HEADLINE|TITLE|HL|HEAD|TTL|DD|DATE|LP|LEADPARA)(?: [^<>]*)?>(.*?)(?:</\1>|\Z)",
    re.I | re.S,
)


@lru_cache(maxsize=64)
def _fields(names: tuple[Any, ...]) -> tuple[Any, ...]:
    """Which names are the text, the id and the title, whatever their case and spacing."""
    spelt = {re.sub(r"[\s_-]", "", str(name)).lower(): name for name in names}
    return tuple(next((spelt[n] for n in wanted if n in spelt), None) for wanted in _FIELDS)


def mapped_records(values: Iterable[tuple[str, Any]], path: Path) -> Iterator[Record]:
    """From objects with Pyserini's or BEIR's fields, each with its place."""
    for place, value in values:
        if not isinstance(value, dict):
            raise NoTextError(path, f"a record is a JSON object, such as {_EXAMPLE}", place)
        text, id_, title = _fields(tuple(value))
        if text is None:
            found = ", ".join(map(str, islice(value, 10)))[:200] or "no fields"
            reason = f'the record has no "contents" or "text" field (it has {found})'
            raise NoTextError(path, reason, place)
        yield Record(
            _field(value, text, path, place),
            place,
            _field(value, id_, path, place).strip() if id_ else "",
            _field(value, title, path, place).strip() if title else "",
            text == "text" and id_ == "_id",
        )


def _field(record: dict[str, Any], name: str, path: Path, place: str) -> str:
    if isinstance(value := record[name], str):
        return storable(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return "" if value != value else str(value).removesuffix(".0")  # NaN is an empty cell.
    if value is None:
        return ""
    raise QABenchError(f'{path}, {place}: "{name}" must be text, as in {_EXAMPLE}.')


def raw_passage(id: str, raw: str) -> Passage:
    """The passage that a prebuilt index stores raw: a JSON record, or else the text itself."""
    with suppress(ValueError, RecursionError, QABenchError):
        text, _, _, title, titled, _ = next(mapped_records([("", JSON.decode(raw))], Path()))
        return Passage(id, f"{title}\n{text}".strip() if titled else text, title)
    return Passage(id, raw)


def read_json(source: Source) -> Iterator[Record]:
    """One record a line, or a list or lone record spread over lines. Pyserini takes all three."""
    return mapped_records(_json_values(source), source.path)


def read_stray_json(source: Source) -> Iterator[Record]:
    """A small file among documents may be a site's settings or menu, and not even strict JSON."""
    try:
        return iter(list(read_json(source)))
    except QABenchError:
        raise NoTextError(source.path, f"not JSON records such as {_EXAMPLE}") from None


def _json_values(source: Source) -> Iterator[tuple[str, object]]:
    path, first = source.path, True
    with open_text(path, source.options.encoding) as stream:
        for number, line in lines(stream, path):
            if not (text := line.strip()):
                continue
            if first and (text == "{" or text[0] == "["):
                break
            first = False
            yield f"line {number}", _decode(text, path, number)
        else:
            return
        text = line + stream.read(MAX_DOCUMENT + 1)
    if len(text) > MAX_DOCUMENT:
        raise QABenchError(
            f"{path} is one JSON value of over {MAX_DOCUMENT:,} characters, which is past the "
            "limit. Write it as JSON Lines, one record a line."
        )
    value = _decode(text, path, number)
    records = value if isinstance(value, list) else [value]
    yield from ((f"record {number}", record) for number, record in enumerate(records, 1))


def _decode(text: str, path: Path, start: int) -> object:
    try:
        return JSON.decode(text)
    except RecursionError:
        raise QABenchError(
            f"{path}, line {start}: the JSON is nested too deeply. Flatten it."
        ) from None
    except json.JSONDecodeError as error:
        raise QABenchError(
            f"{path}, line {start + error.lineno - 1}: this is not JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}). "
            f"Write one record a line, such as {_EXAMPLE}."
        ) from None


@dataclass(frozen=True)
class _Lines:
    """A file's lines, which can be gone through again without being held."""

    path: Path
    encoding: str

    def __iter__(self) -> Iterator[str]:
        with open_text(self.path, self.encoding) as stream:
            yield from (line for _, line in lines(stream, self.path))


def read_table(source: Source) -> Iterator[Record]:
    """TSV and CSV: a header that names the columns or, as in MS MARCO, an id and then the text."""
    path = source.path
    text = _Lines(path, source.options.encoding or encoding_of(path))
    if (shape := sniff(text, path, _header_row)).start is None:
        header, rows = _headless(text, path)
    else:
        header = next(rows := read_rows(text, path, shape))[1]
    columns = [name and header.index(name) for name in _fields(tuple(header))]
    for place, cells in rows:
        if len(cells) <= columns[0] or any(cells[len(header) :]):
            raise QABenchError(
                f"{path}, {place}: the row has {len(cells)} columns, not {len(header)}. "
                "Give each row the same columns, and quote text that holds the separator."
            )
        own, id_, title = ("" if at is None or at >= len(cells) else cells[at] for at in columns)
        yield Record(own, place, id_, title)


def _header_row(head: list[Row]) -> int | None:
    for number, (_, cells) in enumerate(head[:10]):
        text, id_, title = _fields(tuple(cells))
        # Further down, a lone "text" may be a passage's own word rather than a header.
        if text and (number == 0 or id_ or title):
            return number
    return None


def _headless(text: Iterable[str], path: Path) -> tuple[list[str], Iterator[Row]]:
    """The header that a table with none would have, and its rows."""
    head = list(islice((line.rstrip() for line in text if line.strip(",; \t\n")), 10))
    marks = Counter(found[1] for line in head if (found := leading_id(line)))
    marks["\t"] = sum("\t" in line for line in head)
    separator, count = ("\t", len(head)) if marks["\t"] else marks.most_common(1)[0]
    if 2 * count <= len(head) and (extension(path) == ".tsv" or not head):
        return ["text"], read_rows(text, path, Shape("\t", [], 0, 1))
    if 2 * count > len(head):
        rows = read_rows(text, path, Shape(separator, [], 0, 1))
        first = list(islice(rows, 10))
        id_, own, *more = [*first[0][1], ""]
        if not any(more) and len(id_.split()) <= len(own.split()) and not any(_fields((id_, own))):
            # Two names that we do not know, such as "sku,description", above rows of prose.
            words, *below = (len(cells[-1].split()) for _, cells in first)
            named = words == 1 and min(below, default=0) > 2 and not re.search(r"\d", id_)
            return ["id", "text"], chain(first[1:] if named else first, rows)
    raise NoTextError(
        path,
        "no header says which column holds the text. Add a first row that names the columns: "
        '"text" and, if they are there, "id" and "title"',
        "line 1",
    )


def leading_id(line: str) -> tuple[str, str] | None:
    """The id that a line seems to begin with, and the separator after it.

    Neither "However, …" nor "1,000 metres …" has one.
    """
    match = _LEADING_ID.match(line)
    if not match or re.match(r"\s*\d{1,3},\d{3}\b", line):
        return None
    return (match[1], match[2]) if not match[3] or re.search(r"\d", match[1]) else None


def read_trec(source: Source) -> Iterator[Record]:
    """A <DOC> gives its headline and <TEXT> or, if it has no <TEXT>, all that follows <DOCNO>."""
    held: list[str] = []
    size, place = 0, ""
    with open_text(source.path, source.options.encoding) as stream:
        for number, line in lines(stream, source.path):
            *ends, rest = re.split("(?i)</DOC>", line)
            for end in ends:
                parts = _DOCNO.split("".join([*held, end]))
                place = place or f"line {number}"
                if len(parts) != 3:
                    raise QABenchError(f"{source.path}, {place}: a <DOC> needs just one <DOCNO>.")
                text = parts[2]
                if re.search("(?i)<TEXT[ >]", text):
                    text = "\n\n".join(own for _, own in _TREC_TEXT.findall(parts[0] + text))
                text = html_text(text.replace("><", "> <")) if re.search("[<&]", text) else text
                yield Record(unwrap(text), place, parts[1].strip())
                held, size, place = [], 0, ""
            if held or rest.strip():
                held.append(rest)
                size, place = size + len(rest), place or f"line {number}"
            if size > MAX_DOCUMENT:
                break
    if "<DOC" in "".join(held).upper():
        raise QABenchError(f"{source.path}, {place}: the <DOC> has no </DOC>. Get a whole copy.")


def read_exam(source: Source) -> Iterator[Record]:
    """Each stem with its right answer. A question with no right option gives an empty record."""
    exam = load_exam(source.path, None, source.options)
    if exam.key is None and not exam.references:
        raise QABenchError(
            f"{source.path} is an exam with no key, so it has no answers to index. Name one with "
            "a key."
        )
    for question in exam.questions:
        answers = exam.references.get(question.id) or [o.text for o in exam.right(question)]
        text = " ".join([question.stem, *answers]) if answers else ""
        yield Record(text, f"question {question.id}")


def read_evidence(source: Source) -> Iterator[Record]:
    """The file's own evidence, whatever qrels lie beside it.

    A record does not say whose evidence it is, since systems see a passage's source.
    """
    evidence = formats.read_exam(source.path, source.options).gold
    if not (texts := [gold.text for pieces in evidence.values() for gold in pieces if gold.text]):
        raise NoTextError(
            source.path,
            "it has no gold evidence as text. Name its column with --columns evidence=HEADER",
        )
    return map(Record, texts)
