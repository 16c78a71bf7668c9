"""Each passage's terms in their order, sentence by sentence, as arrays in the cache."""

import re
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.files.cache import Cache
from qa_bench.progress import progress
from qa_bench.retrieval.postings.arrays import Postings, mapped_array
from qa_bench.retrieval.postings.terms import Vocabulary

FORMAT = 1

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])")
_PASSAGES_A_STEP = 2000


class Sentences(NamedTuple):
    """Sentence `s` is `terms[ends[s] : ends[s + 1]]`. Passage `p`'s first is `firsts[p]`."""

    terms: NDArray[np.int32]
    ends: NDArray[np.int64]
    firsts: NDArray[np.int64]


def split_sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def open_sentences(postings: Postings, analyzer_name: str, cache: Cache) -> Sentences:
    """A passage whose text the index does not store has no sentences."""
    folder = cache.folder(
        "sentences",
        [FORMAT, postings.folder.name],
        lambda folder: _write(postings, Vocabulary(postings, analyzer_name, keep=False), folder),
    )
    return Sentences(
        mapped_array(folder / "terms", "<i4"),
        mapped_array(folder / "ends", "<i8"),
        mapped_array(folder / "firsts", "<i8"),
    )


def _write(postings: Postings, vocabulary: Vocabulary, folder: Path) -> None:
    with ExitStack() as stack:
        terms, ends, firsts = (
            stack.enter_context((folder / name).open("wb")) for name in Sentences._fields
        )
        advance = stack.enter_context(progress("Reading sentences", len(postings), "passages"))
        ends.write(bytes(8))
        firsts.write(bytes(8))
        for start in range(0, len(postings), _PASSAGES_A_STEP):
            numbers = np.arange(start, min(start + _PASSAGES_A_STEP, len(postings)))
            passages = [split_sentences(passage.text) for passage in postings.read(numbers)]
            texts = vocabulary.look_up([sentence for passage in passages for sentence in passage])
            counts = np.fromiter(accumulate(map(len, passages)), np.int64)
            firsts.write((counts + ends.tell() // 8 - 1).tobytes())
            ends.write((texts.ends[1:] + terms.tell() // 4).tobytes())
            terms.write(texts.terms.tobytes())
            advance(len(numbers))
