"""The bulk of the page's data, in compressed blocks that it opens one at a time."""

import json
import re
import sys
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qa_bench.errors import QABenchError
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.retrieval.lucene.jvm import try_java
from qa_bench.retrieval.terms import english_terms, tokenise

Block = tuple[str, str]
"""A name, and deflated bytes in Base64."""

ITEMS_PER_BLOCK = 100
_HAN = r"\u3040-\u30ff\u3400-\u9fff"
_COMBINING = r"\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0d63"


def _word_pattern(alphanumeric: str) -> str:
    """One Han character, or a word that may hold a stop or apostrophe, as "U.S" and "1,000" do."""
    run = rf"(?:(?![{_HAN}])[{alphanumeric}{_COMBINING}])+"
    joint = r"(?<![0-9])[.'’](?![0-9])|(?<=[0-9])[.,](?=[0-9])"
    return rf"[{_HAN}]|{run}(?:(?:{joint}){run})*"


_WORD = re.compile(_word_pattern(r"\w"))
LAYOUT = {"size": ITEMS_PER_BLOCK, "word": _word_pattern(r"\p{L}\p{N}_")}
"""What the page's scripts need to read the blocks."""


def json_block(name: str, value: object) -> Block:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair becomes its JSON escape. Levels above 4 gain little, slowly.
    return name, b64encode(zlib.compress(text.encode(errors="backslashreplace"), 4)).decode()


def passage_blocks(
    passages: Sequence[Passage], asked: Iterable[str], analyzers: Sequence[str]
) -> Iterator[Block]:
    """The passages, and for each analyzer the terms by which their words match those `asked`."""
    for number, start in enumerate(range(0, len(passages), ITEMS_PER_BLOCK)):
        some = passages[start : start + ITEMS_PER_BLOCK]
        yield json_block(f"sources-{number}", [(passage.id, passage.source) for passage in some])
    words, blocks = _text_blocks([passage.text for passage in passages])
    yield from [*blocks, json_block("words", words)]
    for name in analyzers:
        yield json_block(f"terms-{name}", list(matching_terms(name, asked, words).items()))


def matching_terms(analyzer: str, *sides: Iterable[str]) -> dict[str, list[str]]:
    """For each word, those of its terms that the texts on every side hold."""
    # Splitting is many times as fast as the pattern, which then sees each chunk once.
    chunks = ({chunk for text in texts for chunk in text.split()} for texts in sides)
    by_side = [set(_WORD.findall(" ".join(own))) for own in chunks]
    words = sorted(set().union(*by_side))
    try:
        if "jnius" not in sys.modules and not (
            analyzer == "en" and None not in map(english_terms, words)
        ):
            try_java()
        terms = dict(zip(words, tokenise(analyzer, words), strict=True))
    except QABenchError as error:
        log.warning("Warning: the report's passages have no words marked. %s", error)
        return {}
    shared = set.intersection(*({term for word in own for term in terms[word]} for own in by_side))
    return {word: kept for word in words if (kept := [t for t in terms[word] if t in shared])}


def _text_blocks(texts: Sequence[str]) -> tuple[list[str], list[Block]]:
    """A list of words, commonest first, and the texts as their words' ranks, each ended by a 0.

    Deflate looks back only 32 KB, so by itself it spells out most words again in every block.
    """
    encoded = [text.encode(errors="replace") for text in texts]  # Arrow refuses lone surrogates
    split = pc.split_pattern(pa.array(encoded, pa.large_string()), " ")
    words = split.flatten().dictionary_encode()
    numbers, offsets = words.indices.to_numpy(), split.offsets.to_numpy()
    order = np.argsort(-np.bincount(numbers), kind="stable")
    ranks = np.insert((1 + np.argsort(order)).astype("<u4")[numbers], offsets[1:], 0)
    starts = (offsets + np.arange(len(offsets)))[ITEMS_PER_BLOCK:-1:ITEMS_PER_BLOCK]
    blocks = [
        (f"passages-{n}", _byte_planes(part)) for n, part in enumerate(np.split(ranks, starts))
    ]
    return words.dictionary.take(order).to_pylist(), blocks


def _byte_planes(numbers: NDArray[np.uint32]) -> str:
    """All the lowest bytes, then all the next, and so on: each kind gets its own Huffman code."""
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = numbers.view(np.uint8).reshape(-1, 4).T
    parts = [deflate.compress(plane.tobytes()) + deflate.flush(zlib.Z_BLOCK) for plane in planes]
    return b64encode(b"".join(parts) + deflate.flush()).decode()
