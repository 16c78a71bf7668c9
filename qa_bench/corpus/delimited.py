"""TSV and CSV: a header that names the columns or, as in MS MARCO, an id and then the text."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from qa_bench.corpus.fields import find_fields
from qa_bench.corpus.ids import leading_id
from qa_bench.corpus.record import Record, titled
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_LINE
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import extension, lines, open_text

_HEADER_WITHIN = 10


class _Layout(NamedTuple):
    separator: str
    header_line: int
    width: int
    text: int
    id: int | None = None
    title: int | None = None


def read_table(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    layout = _layout(path, options)
    # Most TSV is written with no quoting at all, and then a quotation mark is only text.
    quoted = layout.separator != "\t" or _is_quoted(path, layout, options)
    for number, cells in _rows(path, layout, quoted, options):
        if len(cells) <= layout.text or any(cell.strip() for cell in cells[layout.width :]):
            raise QABenchError(
                f"{path}, line {number}: the row has {len(cells)} columns, not {layout.width}. "
                "Give each row the same columns, and quote text that holds the separator."
            )
        cells += [""] * (layout.width - len(cells))
        text, id_, title = ("" if at is None else cells[at].strip() for at in layout[3:])
        text = titled(title, text) if settings.titles is True else text
        yield Record(text, f"line {number}", id_, title)


def _layout(path: Path, options: ReadOptions) -> _Layout:
    with open_text(path, options.encoding) as stream:
        filled = ((n, line) for n, line in lines(stream, path) if line.strip(",; \t\n"))
        head = list(islice(filled, _HEADER_WITHIN))
    for number, line in head:
        for separator in [mark for mark in "\t,;|" if mark in line] or [_lone_separator(path)]:
            names = [name.strip().strip('"') for name in line[:10_000].split(separator)]
            fields = find_fields(tuple(names))
            # Further down, a lone "text" may be a passage's own word rather than a header.
            if fields.text and (number == head[0][0] or fields.id or fields.title):
                text, id_, title = (name and names.index(name) for name in fields)
                return _Layout(separator, number, len(names), text, id_, title)  # type: ignore[arg-type]
    width = max((line.rstrip().count("\t") + 1 for _, line in head), default=1)
    halves = [line.partition("\t") for _, line in head if "\t" in line]
    id_first = sum(len(text.split()) - len(id_.split()) for id_, _, text in halves) >= 0
    if width == 2 and id_first and not any(find_fields(tuple(head[0][1].split("\t")))):
        return _Layout("\t", 0, 2, text=1, id=0)
    marks = Counter(found[1] for _, line in head if (found := leading_id(line)))
    separator, count = marks.most_common(1)[0] if marks else ("", 0)
    if 2 * count > len(head) and separator != "\t":
        first = head[0][1].rstrip(f"{separator} \n")[:10_000]
        cells = next(csv.reader([first], delimiter=separator, skipinitialspace=True))
        if len(cells) <= 2 and not any(find_fields(tuple(cells))):
            return _Layout(separator, 0, 2, text=1, id=0)
    elif not head or (width == 1 and _lone_separator(path) == "\t"):
        return _Layout("\t", 0, 1, text=0)
    raise QABenchError(
        f"{path}, line {head[0][0]}: no header says which column holds the text. "
        'Add a first row that names the columns: "text" and, if they are there, "id" and "title".'
    )


def _lone_separator(path: Path) -> str:
    return "," if extension(path) == ".csv" else "\t"


def _is_quoted(path: Path, layout: _Layout, options: ReadOptions) -> bool:
    """Whether the whole file obeys CSV's rules of quoting, without a tab inside quotes."""
    try:
        rows = _rows(path, layout, True, options)
        return not any("\n" in cell and "\t" in cell for _, cells in rows for cell in cells)
    except QABenchError:
        return False


def _rows(
    path: Path, layout: _Layout, quoted: bool, options: ReadOptions
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that hold anything, each with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path, options.encoding) as stream:
        reader = csv.reader(
            (line for _, line in islice(lines(stream, path), layout.header_line, None)),
            delimiter=layout.separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        number = layout.header_line + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield number, cells
                number = layout.header_line + reader.line_num + 1
        except csv.Error:
            raise QABenchError(
                f"{path}, line {number}: a quoted cell is not closed where it ends. "
                "Close it, and double each quotation mark inside it."
            ) from None
