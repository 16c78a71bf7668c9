"""The bulk of the page's data, in compressed blocks that it opens one at a time."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Block = tuple[str, str]
"""A name, and deflated bytes in Base64."""

ITEMS_PER_BLOCK = 100


def json_block(name: str, value: object) -> Block:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair becomes its JSON escape. Levels above 4 gain little, slowly.
    return name, b64encode(zlib.compress(text.encode(errors="backslashreplace"), 4)).decode()


def json_blocks(name: str, items: Sequence[object]) -> Iterator[Block]:
    for number, start in enumerate(range(0, len(items), ITEMS_PER_BLOCK)):
        yield json_block(f"{name}-{number}", items[start : start + ITEMS_PER_BLOCK])


def text_blocks(name: str, texts: Sequence[str]) -> tuple[list[str], list[Block]]:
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
    blocks = [(f"{name}-{n}", _byte_planes(part)) for n, part in enumerate(np.split(ranks, starts))]
    return words.dictionary.take(order).to_pylist(), blocks


def _byte_planes(numbers: NDArray[np.uint32]) -> str:
    """All the lowest bytes, then all the next, and so on: each kind gets its own Huffman code."""
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = numbers.view(np.uint8).reshape(-1, 4).T
    parts = [deflate.compress(plane.tobytes()) + deflate.flush(zlib.Z_BLOCK) for plane in planes]
    return b64encode(b"".join(parts) + deflate.flush()).decode()
