"""The passages that questions are written from, and the gold evidence that each gives."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, islice
from math import gcd
from random import Random
from typing import NamedTuple

from qa_bench.corpus.splitting import count_words, sentences
from qa_bench.exam import Gold
from qa_bench.generation.filters import Repeats, holds
from qa_bench.models.encoder import Encoder
from qa_bench.passage import Passage, locate, words
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.index import Index

_WORDS, _FEWEST = 60, 12
"""The most words of a passage that a model is shown, and the fewest that are worth a question."""
_CANDIDATES = 100
"""Among how many passages that share words with a source its related ones are sought."""
_DRAWS = 3
"""How often a small corpus is gone through."""
_BOILERPLATE = re.compile(
    r"(?i)all rights reserved|copyright ©?\s*(\(c\)|\d{4})|licen[sc]ed under|table of contents"
    r"|without warrant|skip to (main )?content|we use cookies|permission is hereby granted"
)


class Source(NamedTuple):
    place: int
    passage: Passage
    text: str
    """The sentences of it that the model is shown."""
    draw: int

    def gold(self, stem: str, answer: str) -> Gold:
        """Of the sentences that hold the answer, the nearest to the question.

        A sentence favours no way of cutting.
        """
        passage, asked = self.passage, set(words(stem))
        own = (each.strip() for each in sentences(self.text) if holds(each, answer))
        quote = max(own, key=lambda s: len(asked.intersection(words(s))), default=self.text.strip())
        title = f"{passage.source}\n" * (passage.span is None)
        body = passage.text.removeprefix(title).replace("\n", " ")
        start, end = passage.span or (0, max(len(body), 1))
        # Markup makes a span longer than its text. The quotation then says which part is meant.
        if end - start == len(body) and (at := body.find(quote)) >= 0:
            start, end = start + at, start + at + len(quote)
        return Gold(passage.doc, (start, end), quote)


def choose_sources(index: Index, seed: int, most: int, dropped: Counter[str]) -> Iterator[Source]:
    """In steps of the golden ratio, so that however few are taken they are spread evenly."""
    draws, size, seen = Random(seed), len(index), Repeats()
    step = next(n for n in count(round(size * 0.618034)) if gcd(n, size) == 1)
    start, usable = draws.randrange(size), list[tuple[int, Passage]]()
    places = [(start + n * step) % size for n in range(min(size, 20 * most))]
    for place, passage in zip(places, index.passages(places), strict=True):
        letters = sum(map(str.isalpha, passage.text)) / max(len(passage.text), 1)
        if (
            count_words(passage.text) < _FEWEST
            or letters < 0.6
            or _BOILERPLATE.search(passage.text)
        ):
            dropped["passages of boilerplate"] += 1
        elif seen.has(passage.text):
            dropped["near-duplicate passages"] += 1
        elif len(usable) < most:
            usable.append((place, passage))
            yield Source(place, passage, _window(passage.text, draws), 0)
        else:
            return
    again = ((draw, *each) for draw in range(1, _DRAWS) for each in usable)
    for draw, place, passage in islice(again, most - len(usable)):
        yield Source(place, passage, _window(passage.text, draws), draw)


def _window(text: str, draws: Random) -> str:
    """Whole sentences, from anywhere in a long passage."""
    own = list(sentences(text.replace("\n", " ")))
    ends = [0, *accumulate(map(count_words, own))]
    first = draws.randrange(max(1, bisect_right(ends, ends[-1] - _WORDS)))
    last = max(bisect_right(ends, ends[first] + _WORDS) - 1, first + 1)
    return "".join(own[first:last])[: 8 * _WORDS]


def related(
    index: Index, encoder: Encoder, sources: Sequence[Source], count: int
) -> list[list[Gold]]:
    """The passages most like each source, since people's queries have many that are relevant.

    The question has no part in that, so no retriever is judged by its own answer to it.
    """
    texts, gold = [source.passage.text for source in sources], []
    found = open_engine(index, encoder.cache, 1.2, 0.75).search(texts, _CANDIDATES)
    texts = list({*texts, *(hit.text for hits in found for hit in hits)})
    vectors = dict(zip(texts, encoder.passages(texts), strict=True))
    for (_, own, *_), hits in zip(sources, found, strict=True):
        others = [hit for hit in hits if hit.id != own.id]
        others.sort(key=lambda hit, own=own: -vectors[hit.text] @ vectors[own.text])  # type: ignore[misc]
        gold.append([Gold(*locate(hit.id)) for hit in others[:count]])
    return gold
