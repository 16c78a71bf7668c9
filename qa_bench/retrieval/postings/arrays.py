"""A Lucene index as memory-mapped arrays in the cache, which can be read without Java."""

import json
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.files.cache import Cache
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.export import STORED, export_index, exported_passage
from qa_bench.retrieval.lucene.index import Index

FORMAT = 1


class Postings:
    """Terms and passages go by number: terms in the order of their bytes, passages in Lucene's.

    Term `t` has the postings from `starts[t]` to `starts[t + 1]` of `passages` and `shape_of`.
    """

    def __init__(self, index: Index, cache: Cache) -> None:
        # The identity leaves out passages' sources; a commit file tells every build apart.
        commits = [file.read_bytes().hex() for file in sorted(index.path.glob("segments_*"))]
        key = [FORMAT, index.identity, commits]
        self.folder = cache.folder("postings", key, lambda folder: export_index(index, folder))
        statistics = json.loads((self.folder / "statistics.json").read_bytes())
        self._count: int = statistics["passages"]
        self._with_terms: int = statistics["with_terms"]
        self.mean_length: float = max(statistics["tokens"], 1) / max(self._with_terms, 1)
        self.terms = self._array("terms", "u1")
        self.term_ends = self._array("term_ends", "<i8")
        self.starts = self._array("starts", "<i8")
        self.passages = self._array("passages", "<u4")
        self.shape_of = self._array("shape_of", statistics["shape_type"])
        self._shapes = self._array("shapes", "<i8")
        self._stored = _mapped(self.folder / "stored")
        self._stored_ends = self._array("stored_ends", "<i8")

    def __len__(self) -> int:
        """How many passages there are, deleted ones included."""
        return self._count

    def read(self, numbers: NDArray[np.integer]) -> list[Passage]:
        """The passages with these numbers."""
        places = len(STORED) * numbers.astype(np.int64)[:, None] + np.arange(len(STORED) + 1)
        stored = self._stored
        return [
            exported_passage(
                stored[a:b].decode(),
                stored[b:c].decode(),
                "" if b < c else stored[c:d].decode(),
                stored[d:e].decode(),
            )
            for a, b, c, d, e in self._stored_ends[places].tolist()
        ]

    def ids(self, numbers: NDArray[np.integer]) -> list[str]:
        places, stored = len(STORED) * numbers.astype(np.int64), self._stored
        spans = self._stored_ends[places].tolist(), self._stored_ends[places + 1].tolist()
        return [stored[start:end].decode() for start, end in zip(*spans, strict=True)]

    def idf(self) -> NDArray[np.float64]:
        """Lucene's inverse document frequency, `(terms,)`."""
        frequencies = np.diff(self.starts)
        return np.asarray(np.log1p((self._with_terms - frequencies + 0.5) / (frequencies + 0.5)))

    def saturation(self, k1: float, b: float) -> NDArray[np.float64]:
        """What BM25 multiplies a term's idf by, `(shapes,)`, from 0 to 1."""
        frequencies, lengths = self._shapes >> 8, _decode_lengths(self._shapes & 0xFF)
        damping = k1 * (1 - b + b * lengths / self.mean_length)
        return np.asarray(frequencies / np.maximum(frequencies + damping, 1))

    def _array(self, name: str, type_: str) -> NDArray[Any]:
        return mapped_array(self.folder / name, type_)


def mapped_array(path: Path, type_: str) -> NDArray[Any]:
    return np.frombuffer(_mapped(path), type_)


def _mapped(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""


def _decode_lengths(norms: NDArray[np.int64]) -> NDArray[np.int64]:
    """Lucene's `SmallFloat.byte4ToInt`: exact at first, then with four significant bits."""
    bits, shift = (norms - 24) & 7, ((norms - 24) >> 3) - 1
    return np.where(shift < 0, norms, 24 + ((bits | 8) << np.maximum(shift, 0)))
