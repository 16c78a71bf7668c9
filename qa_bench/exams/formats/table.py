"""CSV, TSV and the rows of any table: title rows, a header or none, questions."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from qa_bench.errors import QABenchError
from qa_bench.exams.choices import lettered, split_stem
from qa_bench.exams.draft import LONG, Draft, FlawError, LayoutError, word_count
from qa_bench.exams.files import ExamFile
from qa_bench.exams.headers import Layout, answers_as_options, word
from qa_bench.exams.records import draft_row, no_layout
from qa_bench.files.delimited import HEAD, Row, Shape, read_rows, sniff
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import extension
from qa_bench.files.writing import unguard
from qa_bench.progress import log

_EXTENSIONS = (".csv", ".tsv", ".tab")
_BANK_WITHIN = 2_000
_LETTERS = re.compile(r"\(?[A-Za-z][.)]?([ ,;]+[A-Za-z])*|[A-H]{2,8}")
_ID = re.compile(r"[A-Za-z_.-]*\d[\w.-]*", re.ASCII)


class Start(NamedTuple):
    """The row where a table begins: its header or, with no layout, its first question."""

    row: int
    layout: Layout | None


def drafts(file: ExamFile) -> Iterator[Draft]:
    shape = _shape(file)
    _note_long_titles(shape.head[: shape.start or 0], file.path)
    try:
        yield from draft_table(read_rows(file.lines, file.path, shape), file.path, file.options)
    except LayoutError as error:
        if file.options.columns or extension(file.path) in _EXTENSIONS:
            raise
        cause = f"{file.path} is a Word file with no exam in it." if file.kind else error
        raise LayoutError(
            f'{cause} A typed question has options such as "A) iron" below it, and then a line '
            'such as "Answer: A".'
        ) from None


def is_bank(file: ExamFile, has_signs: Callable[[list[str]], bool]) -> bool:
    """Whether a text begins as a question bank does, and is no table whose cells look like one."""
    if not file.is_text:
        return False
    named = extension(file.path) in _EXTENSIONS
    if not has_signs([line[:10_000] for line in file.lines[: HEAD if named else _BANK_WITHIN]]):
        return False
    try:
        head = list(islice(read_rows(file.lines, file.path, _shape(file)), HEAD))
    except QABenchError:
        return not named
    start = find_start(head, file.options)
    below_text = start and head[start.row][0] != "line 1" and not named  # as a bank's key may be
    if start is None or (below_text and start.layout and not start.layout.has_options):
        has_cells = file.options.columns or any("\n" in cell for _, row in head for cell in row)
        return not (named and has_cells)
    # "Question" may stand alone on a typed line, and "Answer: A, B, C, D" looks like a row.
    place, cells = head[start.row]
    return not (named or (len(cells) > 1 if start.layout else place == "line 1"))


def _shape(file: ExamFile) -> Shape:
    def first_row(head: list[Row]) -> int | None:
        return start.row if (start := find_start(head, file.options)) else None

    return sniff(file.lines, file.path, first_row)


def find_start(head: Sequence[Row], options: ReadOptions) -> Start | None:
    """Where an exam begins among a table's first rows, if it does."""
    written = None
    for row, (_, cells) in enumerate(head):
        names, below = [" ".join(cell.lower().split()) for cell in cells], head[row + 1 :]
        with suppress(FlawError):
            layout = Layout(names, options)
            # A title may read "Questions", but no options stand below it.
            if layout.has_options or any(split_stem(x)[1] for x in _column(below[:5], layout.stem)):
                return Start(row, _with_separator(layout, below))
            layout = Layout(answers_as_options(names), options)
            if layout.has_options and layout.answer is not None:
                return Start(row, _with_separator(layout, below))
            # With no options, it takes a second column to tell a header from a title.
            if len(list(filter(None, cells))) > 1 or all(len(own) == 1 for _, own in below):
                written = written or Start(row, Layout(names, options))
    return written or (None if any(options.headers().values()) else _find_headless(head, options))


def _note_long_titles(titles: Iterable[Row], path: Path) -> None:
    if long := [place for place, cells in titles if word_count(" ".join(cells)) >= 2 * LONG]:
        log.warning(
            "No system sees the long text above the header of %s, on %s. If it is a reading "
            "passage, put it in a column headed context.",
            *(path, long[0]),
        )


def draft_table(rows: Iterator[Row], path: Path, options: ReadOptions) -> Iterator[Draft]:
    head = list(islice(rows, HEAD))
    start = find_start(head, options)
    if start is None:
        raise not_a_table(head, path, options)
    _note_long_titles(head[: start.row], path)
    header = head[start.row][1]
    body = chain(head[start.row + (start.layout is not None) :], rows)
    for place, cells in body:
        try:
            cells = list(map(unguard, cells))
            if start.layout is None:
                yield _draft_headless(place, cells)
            elif cells != header and not _is_unused(cells, start.layout):
                yield from _draft_cells(place, _padded(cells, header, start.layout), start.layout)
        except FlawError as flaw:
            raise flaw.at(path, place) from None


def not_a_table(head: Sequence[Row], path: Path, options: ReadOptions) -> QABenchError:
    """Why the row that looks most like a header is not one."""
    if not head:
        return LayoutError(f"{path} holds no questions. Check that it is the right file.")
    widest = max(_width(cells) for _, cells in head)
    place, cells = next(row for row in head if 2 * _width(row[1]) > widest)
    headless = "With no header, each row must be a question, its options and an answer's letter."
    if len(head) >= HEAD:
        headless += f" At most {HEAD - 1} title rows may stand above a header, which is the limit."
    return LayoutError(f"{no_layout(f'{path}, {place}', cells, options)} {headless}")


def _column(rows: Sequence[Row], column: int) -> list[str]:
    return [cells[column] for _, cells in rows if len(cells) > column]


def _with_separator(layout: Layout, rows: Sequence[Row]) -> Layout:
    """The mark that most cells of options have divides them; the | of one "P(A|B)" does not."""
    columns = layout.lists if layout.shared is None else [layout.shared]
    cells = [cell for column in columns for cell in _column(rows, column)]
    marks = sorted(layout.separators, key=lambda mark: -sum(mark in cell for cell in cells))
    layout.separators = "".join(marks)
    return layout


def _width(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_unused(cells: list[str], layout: Layout) -> bool:
    """A template's spare row has its number, perhaps a time limit or a type, and no question."""
    if layout.stem < len(cells) and cells[layout.stem]:
        return False
    spare = {layout.id, *layout.metadata.values(), *layout.evidence} - {*layout.contexts}
    # A short row with words in it may be the tail of a cell that lacks its quotes.
    whole = len(cells) == len(layout.headers)
    return all(
        i in spare and (word_count(cell) < LONG if whole else cell.rstrip(".").isdecimal())
        for i, cell in enumerate(cells)
        if cell
    )


def _padded(cells: list[str], header: list[str], layout: Layout) -> list[str]:
    if any(cells[len(header) :]):
        raise FlawError(
            f"the row has {len(cells)} cells and the header has {len(header)}. Put double quotes "
            "around any cell that holds the separator."
        )
    if layout.answer is not None and len(cells) <= layout.answer:
        raise FlawError(
            f"the row has {len(cells)} of the header's {len(header)} cells, and so no answer. "
            "Keep an empty cell for each option that a question lacks."
        )
    return cells + [""] * (len(header) - len(cells))


def _draft_cells(place: str, cells: list[str], layout: Layout) -> Iterator[Draft]:
    draft = draft_row(place, cells, layout)
    marks = (value for name, value in draft.metadata.items() if "ismultiplechoice" in word(name))
    if not draft.options and "0" in marks:
        log.warning("Left out %s, which the file marks as not multiple choice.", place)
    else:
        yield draft


def _find_headless(head: Sequence[Row], options: ReadOptions) -> Start | None:
    """MMLU's form: the stem, the options, then the answer."""
    first = next((row for row, (_, cells) in enumerate(head) if _width(cells) > 2), None)
    if first is None:
        return None
    rows = [[cell for cell in cells if cell] for _, cells in head[first:]]
    # A last cell of "4" may as well be an option, unless the row has MMLU's own width.
    keyed = [
        len(row) > 3
        and bool(
            _LETTERS.fullmatch(row[-1])
            or (re.fullmatch(r"\d", row[-1]) and (len(row) == 6 or options.answer_base is not None))
        )
        for row in rows
    ]
    fits = keyed[0] and 2 * sum(keyed) >= len(rows) and _stems_come_first(rows)
    return Start(first, None) if fits else None


def _stems_come_first(rows: list[list[str]]) -> bool:
    """A leading id or topic would be taken for the stem, and the stem for option A."""
    columns = [[row[column] for row in rows if row[2:]] for column in range(3)]
    first, second, third = (sum(map(len, cells)) for cells in columns)
    longer = len(rows) > 1 and second > 2 * max(first, third, 5 * len(rows))
    first, second, third = (sum(cell[-1] in "?？" for cell in cells) for cells in columns)
    asks = 2 * second > len(rows) and not first and not third
    return not (longer or asks or all(_ID.fullmatch(row[0]) for row in rows))


def _draft_headless(place: str, cells: list[str]) -> Draft:
    last = max(column for column, cell in enumerate(cells) if cell)
    draft = Draft(place, None, cells[0], lettered(cells[1:last]), cells[last])
    draft.known = draft.escaped = True
    return draft.without_blanks()
