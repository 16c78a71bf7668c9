"""Text as the numbers of an index's terms, exactly as Lucene's analyzer makes them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.retrieval.lucene.jvm import anserini_jar
from qa_bench.retrieval.lucene.tokens import packed_tokens, reads_word_by_word
from qa_bench.retrieval.postings.arrays import Postings
from qa_bench.retrieval.postings.kernels import find_terms

UNKNOWN = -1

_REMEMBERED_WORDS = 300_000
_STORED_WORDS_BYTES = 2_000_000


class Texts(NamedTuple):
    """Text `i` is `terms[ends[i] : ends[i + 1]]`. A term that the index lacks is `UNKNOWN`."""

    terms: NDArray[np.int32]
    ends: NDArray[np.int64]


class Vocabulary:
    """Remembers each word's terms in the cache, so that an exam seen before needs no Java."""

    def __init__(self, postings: Postings, analyzer_name: str, *, keep: bool = True) -> None:
        """Without `keep`, it starts afresh and remembers words only in memory."""
        self._postings, self._analyzer_name, self._keep = postings, analyzer_name, keep
        self.word_by_word = reads_word_by_word(analyzer_name)
        self._file = postings.folder / f"words-{anserini_jar().stem}.jsonl"
        self._words = _read_words(self._file) if keep else {}

    def analyse(self, texts: Sequence[str]) -> Texts:
        """In one call to Lucene: for text that will not come again."""
        tokens, token_ends, text_ends = packed_tokens(self._analyzer_name, texts)
        terms = find_terms(tokens, token_ends, self._postings.terms, self._postings.term_ends)
        return Texts(terms, text_ends)

    def look_up(self, texts: Sequence[str]) -> Texts:
        """The same, asking Lucene only about words that are new."""
        if not self.word_by_word:
            return self.analyse(texts)
        if len(self._words) > _REMEMBERED_WORDS:
            self._words = {}
        if new := list(set(" ".join(texts).split(" ")).difference(self._words)):
            self._learn(new)
        known = self._words.__getitem__
        packed = [b"".join(map(known, text.split(" "))) for text in texts]
        ends = np.fromiter(accumulate(map(len, packed), initial=0), np.int64) // 4
        return Texts(np.frombuffer(b"".join(packed), np.int32).copy(), ends)

    def _learn(self, words: list[str]) -> None:
        terms, ends = self.analyse(words)
        record = (words, terms.tobytes().hex(), ends.tolist())
        self._words.update(_unpack(*record))
        if not self._keep:
            return
        # Only ever a short cut, so a cache that is full or read-only can do without it.
        with suppress(OSError), self._file.open("ab", buffering=0) as file:
            if file.tell() < _STORED_WORDS_BYTES:
                file.write(f"\n{json.dumps(record)}".encode())


def _read_words(file: Path) -> dict[str, bytes]:
    words: dict[str, bytes] = {}
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):  # a line that a kill cut short
            words.update(_unpack(*json.loads(line)))
    return words


def _unpack(words: list[str], terms: str, ends: list[int]) -> dict[str, bytes]:
    packed = bytes.fromhex(terms)
    return {w: packed[4 * a : 4 * b] for w, (a, b) in zip(words, pairwise(ends), strict=True)}
