"""JSON records, with Pyserini's or BEIR's fields: one a line, or a whole file of JSON."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from qa_bench.corpus.fields import find_fields
from qa_bench.corpus.record import Record, titled
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_DOCUMENT
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import JSON, lines, open_text, storable
from qa_bench.passage import Passage

_DEFAULTS = CorpusSettings.parse("index", {})
_EXAMPLE = '{"id": "p1", "contents": "Plants need light."}'


def read_json(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    return json_records(_values(path, options), path, settings)


def json_records(
    values: Iterable[tuple[str, object]], path: Path, settings: CorpusSettings
) -> Iterator[Record]:
    for place, value in values:
        if not isinstance(value, dict):
            raise QABenchError(f"{path}, {place}: a record is a JSON object, such as {_EXAMPLE}.")
        if find_fields(tuple(value)).text is None:
            found = ", ".join(list(value)[:10])[:200] or "no fields"
            raise QABenchError(
                f'{path}, {place}: the record has no "contents" or "text" field (it has {found}). '
                f"Write each as {_EXAMPLE}."
            )
        yield _record(value, settings, path, place)


def raw_passage(id: str, raw: str) -> Passage:
    """The passage that a prebuilt index stores raw: a JSON record, or else the text itself."""
    with suppress(ValueError, RecursionError, QABenchError):
        value = JSON.decode(raw)
        if isinstance(value, dict) and find_fields(tuple(value)).text:
            record = _record(value, _DEFAULTS, id, "")
            return Passage(id, record.text, record.title)
    return Passage(id, raw)


def _record(value: dict[str, Any], settings: CorpusSettings, path: object, place: str) -> Record:
    fields = find_fields(tuple(value))
    text, id_, title = (_field(value, name, path, place) for name in fields)
    if settings.titles is True or (settings.titles == "auto" and fields[:2] == ("text", "_id")):
        text = titled(title, text)
    return Record(text, place, id_.strip(), title.strip())


def _field(record: dict[str, Any], name: str | None, path: object, place: str) -> str:
    value = None if name is None else record[name]
    if value is None:
        return ""
    if not isinstance(value, str):
        raise QABenchError(f'{path}, {place}: "{name}" must be text, as in {_EXAMPLE}.')
    return storable(value)


def _values(path: Path, options: ReadOptions) -> Iterator[tuple[str, object]]:
    with open_text(path, options.encoding) as stream:
        first = True
        for number, line in lines(stream, path):
            if not (text := line.strip()):
                continue
            if first and (text == "{" or text.startswith("[")):
                yield from _whole(line + stream.read(MAX_DOCUMENT + 1), path, number)
                return
            first = False
            yield f"line {number}", _decode(text, path, number)


def _whole(text: str, path: Path, start: int) -> Iterator[tuple[str, object]]:
    """A list of records or a lone one, spread over lines, both of which Pyserini takes too."""
    if len(text) > MAX_DOCUMENT:
        raise QABenchError(
            f"{path} is one JSON value of over {MAX_DOCUMENT:,} characters, which is past the "
            "limit. Write it as JSON Lines, one record a line."
        )
    value = _decode(text, path, start)
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        yield f"record {number}", record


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
