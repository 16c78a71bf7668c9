"""Plain text: one fact a line, or prose."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median

from qa_bench.corpus.ids import leading_id
from qa_bench.corpus.record import Record
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.splitting import Paragraph, sentences, split, unwrap, words
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import lines, open_text
from qa_bench.progress import log

_SAMPLE_LINES = 500
_SAMPLE_WIDTH = 20_000
_LONGEST_PARAGRAPH = 100_000
_FINISHED = re.compile(r"[.!?。！？…।؟][\"'”’»)\]」』）]*\Z")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_text(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    with open_text(path, options.encoding) as stream:
        numbered = lines(stream, path)
        opening = list(islice(numbered, _SAMPLE_LINES))
        head = [line.strip()[:_SAMPLE_WIDTH] for _, line in opening]
        if settings.text == "auto" and (separator := _id_separator(head)):
            log.info(
                "Reading each line of %s as an id and its text. To keep the lines whole, add "
                "--set text=lines.",
                path,
            )
            yield from _facts(chain(opening, numbered), separator)
            return
        if settings.text == "lines" or (settings.text == "auto" and not _is_prose(head, settings)):
            yield from _facts(chain(opening, numbered))
            return
        if settings.text == "auto":
            log.info("Splitting %s as prose. For one passage a line, add --set text=lines.", path)
        for passage in split(_paragraphs(chain(opening, numbered), _is_wrapped(head)), settings):
            yield Record(passage.text, passage.place)


def _facts(numbered: Iterable[tuple[int, str]], separator: str = "") -> Iterator[Record]:
    """Each line as it stands, less its id and the quotes that a spreadsheet would put round it."""
    for number, line in numbered:
        if text := line.strip():
            id_ = ""
            if separator and (found := leading_id(text)) and found[1] == separator:
                id_, text = found[0], text.partition(separator)[2].strip()
            if text[0] == '"' and (quoted := _QUOTED.fullmatch(text)):
                text = quoted[1].replace('""', '"').strip()
            yield Record(text, f"line {number}", id_)


def _id_separator(head: list[str]) -> str:
    """What follows the id, if each opening line begins with one of its own that has a digit."""
    found = [leading_id(line) or ("", "") for line in head if line]
    ids = {id_ for id_, _ in found if re.search(r"\d", id_)}
    separators = {separator for _, separator in found}
    return separators.pop() if len(ids) == len(found) > 1 and len(separators) == 1 else ""


def _is_prose(head: list[str], settings: CorpusSettings) -> bool:
    """Whether a file's opening lines are wrapped, or are paragraphs rather than facts."""
    filled = [unwrap(line) for line in head if line]
    half = sum(map(len, filled)) / 2
    too_long = sum(len(line) for line in filled if len(words(line)) > settings.words)
    several_sentences = sum(len(line) for line in filled if len(list(sentences(line))) > 1)
    gaps = sum(bool(line) and not above for above, line in pairwise(head))
    set_apart = gaps > 0 and 2 * gaps >= len(filled) - 1
    return _is_wrapped(head) or too_long > half or (set_apart and several_sentences > half)


def _is_wrapped(head: list[str]) -> bool:
    """Whether there are sentences, and lines break in the middle of them at a steady margin."""
    followed = [line for line, below in pairwise(head) if line and below]
    if not followed:
        return False
    margin = median(map(len, followed))
    broken = sum(
        0.75 * margin <= len(line) <= 1.25 * margin and not _FINISHED.search(line)
        for line in followed
    )
    ends = sum(
        bool(_FINISHED.search(sentence.rstrip()))
        for line in head
        for sentence in sentences(line[:_SAMPLE_WIDTH])
    )
    return margin >= 15 and 2 * broken > len(followed) and 6 * ends >= len(followed)


def _paragraphs(numbered: Iterable[tuple[int, str]], wrapped: bool) -> Iterator[Paragraph]:
    held: list[str] = []
    size = start = 0
    for number, line in numbered:
        if line.strip():
            start = start if held else number
            held.append(line)
            size += len(line)
        if held and (not wrapped or not line.strip() or size > _LONGEST_PARAGRAPH):
            yield Paragraph("".join(held), f"line {start}")
            held, size = [], 0
    if held:
        yield Paragraph("".join(held), f"line {start}")
