"""The bulk of the page's data, in compressed blocks that it opens one at a time."""

import json
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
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
    """A list of words, commonest first, and the texts as numbers into it, each ended by a 0.

    Deflate looks back only 32 KB, so by itself it spells out most words again in every block.
    """
    numbers: dict[str, int] = defaultdict(count(1).__next__, {" ": 0})
    coded = []
    for start in range(0, len(texts), ITEMS_PER_BLOCK):
        run: list[int] = []
        for text in texts[start : start + ITEMS_PER_BLOCK]:
            run += map(numbers.__getitem__, text.split(" "))
            run.append(0)
        coded.append(np.array(run))
    uses = np.bincount(np.concatenate([[0], *coded]))
    order = np.append(0, 1 + np.argsort(-uses[1:], kind="stable"))
    ranks, words = np.argsort(order).astype("<u4"), list(numbers)
    blocks = [(f"{name}-{number}", _planes(ranks[run])) for number, run in enumerate(coded)]
    return [words[number] for number in order], blocks


def _planes(numbers: NDArray[np.uint32]) -> str:
    """All the lowest bytes, then all the next, and so on: each kind gets its own Huffman code."""
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = numbers.view(np.uint8).reshape(-1, 4).T
    parts = [deflate.compress(plane.tobytes()) + deflate.flush(zlib.Z_BLOCK) for plane in planes]
    return b64encode(b"".join(parts) + deflate.flush()).decode()
