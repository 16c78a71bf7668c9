"""Cutting a document into passages, each of which knows its span."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, wraps
from itertools import accumulate, pairwise

from qa_bench.corpus.source import WORDS, Block, CorpusSettings, NoTextError, Reader, Record, Source
from qa_bench.files.markup import TooDeepError
from qa_bench.files.text import HAN, unbroken
from qa_bench.passage import Span

_WORD = re.compile(rf"[{HAN}][\u3001-\u303f\uff01-\uff0f\uff1a-\uff20]{{0,3}}|[^\s{HAN}]+")
_HAS_HAN = re.compile(f"[{HAN}]")
_TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+|\d+")
_CLOSERS = "\"'”’»)\\]」』）"
_SENTENCE_END = re.compile(rf"[.!?…।؟][{_CLOSERS}]{{0,3}} |[。！？]{{1,3}}[{_CLOSERS}]{{0,3}} ?")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Figs?|Eq|No|vs|cf|e\.g|i\.e)\. \Z")
_LONGEST_SECTION = 1_000_000
"""Characters, so that a text of any size streams."""


def unwrap(text: str) -> str:
    """A paragraph on one line, without soft hyphens: they cannot be seen, but Lucene keeps them."""
    return " ".join(unbroken(text.replace("\xad", "")).split())


def split_words(text: str) -> list[str]:
    return text.split() if text.isascii() or not _HAS_HAN.search(text) else _WORD.findall(text)


def count_words(text: str) -> int:
    return len(split_words(text))


def sentences(text: str) -> Iterator[str]:
    """The sentences of unwrapped text, each with the space after it."""
    start = 0
    for end in (match.end() for match in _SENTENCE_END.finditer(text)):
        runs_on = text[end : end + 1].islower() and text[end - 1] == " "
        if not runs_on and not _ABBREVIATION.search(text, max(start, end - 8), end):
            yield text[start:end]
            start = end
    if text[start:]:
        yield text[start:]


def cut(text: str, words: int, overlap: int) -> Iterator[Span]:
    """Pieces of at most `words` words, cut between lines, else sentences, else words."""
    if count_words(text) <= words:
        yield 0, len(text)
        return
    from semantic_text_splitter import TextSplitter

    # Its own overlap is whole sentences or paragraphs, and so is often nothing.
    splitter = TextSplitter.from_callback(count_words, words - overlap)
    # Its time grows with the square of a text with no full stop, so it sees a window at a time.
    window, at, last = max(20_000, 100 * words), 0, (0, 0)
    while at < len(text):
        chunks = splitter.chunk_indices(text[at : at + window])
        step = chunks.pop()[0] if at + window < len(text) and len(chunks) > 1 else window
        for offset, chunk in chunks:
            before = list(_WORD.finditer(text, *last))[-overlap:] if overlap else []
            last = before[0].start() if before else at + offset, at + offset + len(chunk)
            yield last
        at += step


def document(read: Callable[[Source], Iterable[Block]]) -> Reader:
    """The reader for a format of document, from a function that gives a file's blocks."""

    @wraps(read)
    def reader(source: Source) -> Iterator[Record]:
        try:
            return pieces(list(read(source)), source.settings)
        except TooDeepError as error:
            raise NoTextError(source.path, str(error)) from None

    return reader


def pieces(blocks: Iterable[Block], settings: CorpusSettings) -> Iterator[Record]:
    """A document's passages. None crosses a heading or a page."""
    section: list[Block] = []
    title, end, size, has_body = "", 0, 0, False
    for block in blocks:
        if not (text := unwrap(block.text)):
            continue
        # A heading with nothing under it but the next one would be a passage on its own.
        if has_body and (block.kind != "text" or size > _LONGEST_SECTION):
            yield from _section_pieces(section, title, settings)
            section, size, has_body = [], 0, False
        if block.kind in ("heading", "title"):
            title = text
        if block.kind != "title":
            start, typed = (end, text) if block.start is None else (block.start, block.typed)
            section.append(Block(text, block.kind, block.place, start, typed))
            end, size, has_body = start + len(typed) + 1, size + len(text), block.kind != "heading"
    if section:
        yield from _section_pieces(section, title, settings)


def _section_pieces(blocks: list[Block], title: str, settings: CorpusSettings) -> Iterator[Record]:
    text = "\n".join(block.text for block in blocks)
    starts = [0, *accumulate(len(block.text) + 1 for block in blocks)]
    anchors = cache(lambda number: _anchors(blocks[number]))

    def origin(offset: int) -> int:
        number = bisect_right(starts, offset) - 1
        block, offset = blocks[number], offset - starts[number]
        within = len(block.typed.rstrip()) if offset else 0
        if 0 < offset < len(block.text):
            shown, typed = anchors(number)
            nearest = bisect_right(shown, offset) - 1
            within = min(typed[nearest] + offset - shown[nearest], typed[nearest + 1])
        return (block.start or 0) + within

    # To the splitter, a heading is the start of the paragraph below it, and so stays with it.
    joined = "".join(block.text + ("\n", " ")[block.kind == "heading"] for block in blocks)[:-1]
    words = settings.words or (len(text) if blocks[0].kind == "line" else WORDS)
    for start, end in cut(joined, words, settings.overlap):
        place, first = blocks[bisect_right(starts, start) - 1].place, origin(start)
        span = first, max(origin(end), first + 1)
        yield Record(text[start:end], place, title=title, span=span)


def _anchors(block: Block) -> tuple[list[int], list[int]]:
    """Where the words of a block's text lie, in that text and in what was typed for it."""
    typed = block.typed.replace("\n", " ")
    if (at := typed.find(block.text)) >= 0:
        return [0], [at, len(typed)]
    shown, found, at = [0], [0], 0
    for word, following in pairwise([*_TOKEN.finditer(block.text), None]):
        assert word is not None
        place = typed.find(word[0], at, at + 20_000)
        # A word that markup made, such as "caf&eacute;", must not be taken for a later one.
        next_at = following and typed.find(following[0], at, place)
        if place >= 0 and (place - at < 40 or next_at in (None, -1)):
            shown.append(word.start())
            found.append(place)
            at = place + len(word[0])
    return shown, [*found, len(typed)]
