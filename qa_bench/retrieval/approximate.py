"""Approximate search by FAISS: vectors are clustered, and a query reads its nearest clusters."""

from collections.abc import Sequence
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.files.cache import Cache
from qa_bench.models.encoder import Vectors
from qa_bench.progress import progress

FORMAT = 1
_POINTS_A_CLUSTER = 40
"""Clusters are learnt from a sample of this many vectors each."""


class ClusterIndex:
    """Vectors are kept in 16 bits, which moves a cosine by under 1e-3."""

    def __init__(self, shards: Sequence[Path], size: int, cache: Cache) -> None:
        import faiss

        def build(folder: Path) -> None:
            (folder / "index").write_bytes(faiss.serialize_index(_cluster(shards, size)).data)

        folder = cache.folder("clusters", [FORMAT, faiss.__version__, shards[0].parent.name], build)
        with (folder / "index").open("rb") as stream:
            self._index = faiss.read_index(faiss.PyCallbackIOReader(stream.read))

    def nearest(self, queries: Vectors, k: int, probes: int) -> tuple[NDArray[np.int64], Vectors]:
        """Places and products, both `(queries, k)`. A place of -1 is one that no vector took."""
        self._index.nprobe = probes
        scores, places = self._index.search(np.ascontiguousarray(queries), k)
        order = np.lexsort((places, -scores))
        return np.take_along_axis(places, order, 1), np.take_along_axis(scores, order, 1)


def _cluster(shards: Sequence[Path], size: int) -> Any:
    import faiss

    count = max(1, min(2 * isqrt(size), size // _POINTS_A_CLUSTER))
    step = max(1, size // (count * _POINTS_A_CLUSTER))
    sample = np.vstack([np.load(file)[::step] for file in shards])
    index = faiss.index_factory(sample.shape[1], f"IVF{count},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.by_residual, index.cp.min_points_per_centroid = False, 1
    index.train(sample)
    with progress("Clustering", size, "passages") as advance:
        for vectors in map(np.load, shards):
            index.add(vectors)
            advance(len(vectors))
    return index
