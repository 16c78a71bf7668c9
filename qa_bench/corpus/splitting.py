"""Cutting paragraphs into passages: between paragraphs if possible, else sentences, else words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from qa_bench.corpus.settings import CorpusSettings

# Chinese and Japanese characters and punctuation, which are written without spaces.
_HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_WIDE = f"{_HAN}\u3001-\u303f\uff01-\uff65"
_WORD = re.compile(rf"(?:[{_HAN}][\u3001-\u303f\uff01-\uff0f\uff1a-\uff20]{{0,3}}|[^\s{_HAN}]+) ?")
_BREAK_IN_WIDE_TEXT = re.compile(rf"(?<=[{_WIDE}]) ?\n\s*+(?=[{_WIDE}])")
_CLOSERS = "\"'”’»)\\]」』）"
_SENTENCE_END = re.compile(rf"[.!?…।؟][{_CLOSERS}]{{0,3}} |[。！？]{{1,3}}[{_CLOSERS}]{{0,3}} ?")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Figs?|Eq|No|vs|cf|e\.g|i\.e)\. \Z")


class Paragraph(NamedTuple):
    """Text, with the place in its file at which it starts."""

    text: str
    place: str = ""


def unwrap(text: str) -> str:
    """A paragraph on one line. A line break between Chinese characters was never a space."""
    # A soft hyphen cannot be seen, but Lucene keeps it in the word.
    spaced = re.sub(r"[^\S\n]+", " ", text.replace("\xad", ""))
    return " ".join(_BREAK_IN_WIDE_TEXT.sub("", spaced).split())


def words(text: str) -> list[str]:
    """The words of unwrapped text, each with the space after it."""
    return _WORD.findall(text)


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


def split(paragraphs: Iterable[Paragraph], settings: CorpusSettings) -> Iterator[Paragraph]:
    """Passages of at most `settings.words` words, which together hold every word in order."""
    held: list[str] = []
    fresh, place = False, ""
    for paragraph in paragraphs:
        for piece, wanted in _pieces(unwrap(paragraph.text), settings):
            # A short start, such as a heading, stays with the paragraph that follows it.
            needed = wanted if 4 * len(held) >= settings.words else len(piece)
            if fresh and len(held) + needed > settings.words:
                yield Paragraph("".join(held).strip(), place)
                kept = min(settings.overlap, settings.words - len(piece), len(held))
                held, fresh = held[len(held) - kept :], False
            if not fresh:
                fresh, place = True, paragraph.place
            held += piece
        if held:
            held[-1] = held[-1].rstrip() + "\n"
    if fresh:
        yield Paragraph("".join(held).strip(), place)


def _pieces(text: str, settings: CorpusSettings) -> Iterator[tuple[list[str], int]]:
    """Sentences as words, long ones cut evenly, with the room that each would like to have.

    The first would like room for its whole paragraph.
    """
    wanted = len(words(text))
    for sentence in map(words, sentences(text)):
        room = settings.words - (settings.overlap if len(sentence) > settings.words else 0)
        count = -(-len(sentence) // room)
        for i in range(count):
            piece = sentence[i * len(sentence) // count : (i + 1) * len(sentence) // count]
            yield piece, max(wanted, len(piece))
            wanted = 0
