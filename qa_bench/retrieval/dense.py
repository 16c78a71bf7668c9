"""Search over sentence-transformers vectors of an index's passages."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from qa_bench.errors import QABenchError, require_extra
from qa_bench.exam import Question
from qa_bench.files.writing import write_file
from qa_bench.models.encoder import Encoder, Vectors, fitted
from qa_bench.models.pretrained import Precision, find_model, model_provenance
from qa_bench.parts.declaration import Provenance
from qa_bench.progress import log, progress
from qa_bench.retrieval.approximate import ClusterIndex
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.retriever import Hit, Hits, Retriever
from qa_bench.settings import Settings

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHARD = 1024
"""Passages per file, and so the most work that an interruption can cost."""


def _with_owner(name: str) -> str:
    """As in sentence-transformers, whose own models go by their short names."""
    return name if "/" in name or Path(name).exists() else f"sentence-transformers/{name}"


class DenseSettings(Settings):
    model: Annotated[str, Field(min_length=1), AfterValidator(_with_owner)] = ENCODER
    """A sentence-transformers model: a Hub name, `name@revision`, or a folder."""
    query_prefix: str = ""
    """Put before each query, for encoders that want it, such as `query:` for E5."""
    passage_prefix: str = ""
    """Put before each passage, such as `passage:` for E5."""
    precision: Precision = "float32"
    """The arithmetic for the corpus. `int8` is quicker on an x86 CPU, and `bfloat16` on a GPU."""
    search: Literal["exact", "approximate"] = "exact"
    """`approximate` reads only a query's nearest clusters of passages, for a large corpus."""
    probes: int = Field(32, ge=1)
    """How many clusters that is. More find more of what exact search finds, in more time."""

    def _idle(self) -> dict[str, str]:
        return super()._idle() | ({"probes": "with search=exact"} if self.search == "exact" else {})


class Dense(Retriever):
    """The cosine between a query and a passage, as vectors.

    Exact search holds one shard of vectors in memory at a time, whatever the corpus.
    """

    settings: DenseSettings

    @classmethod
    def provenance(cls, settings: DenseSettings) -> Provenance:
        approximate = ["faiss-cpu"] * cls._is_approximate(settings)
        require_extra("neural", "search=approximate", *["faiss"] * len(approximate))
        return model_provenance(settings.model, "sentence-transformers", *approximate)

    @classmethod
    def _is_approximate(cls, settings: DenseSettings) -> bool:
        return settings.search == "approximate"

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        settings, cache = self.settings, self.context.cache
        model = find_model(settings.model)
        prefixes = settings.query_prefix, settings.passage_prefix
        self.encoder = Encoder(model, cache, *prefixes, settings.precision)
        key = [index.identity, model.contents, settings.passage_prefix, settings.precision, SHARD]
        folder = cache.path("passage-vectors", key)
        self._shards = [folder / f"{n}.npy" for n in range(-(-len(self.index) // SHARD))]
        with cache.lock(folder):
            self._encode_missing()

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if any(question.options for question in questions):
            questions = fitted(questions, self.encoder.network)
        return super().search_options(questions, k)

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        if not queries:
            return []
        # Equal queries share one vector, so that equal options tie exactly.
        rows = {query: row for row, query in enumerate(dict.fromkeys(queries))}
        places, scores = self.nearest(self.encoder.queries(list(rows)), k)
        wanted = np.unique(places[places >= 0]).tolist()
        passages = dict(zip(wanted, self.index.passages(wanted), strict=True))
        hits = [
            [
                Hit(passages[place].id, passages[place].text, score, passages[place].source)
                for place, score in zip(*row, strict=True)
                if place >= 0
            ]
            for row in zip(places.tolist(), scores.tolist(), strict=True)
        ]
        return [hits[rows[query]] for query in queries]

    def _recall(self, queries: Sequence[str], k: int) -> float:
        vectors = self.encoder.queries(queries)
        found, exact = self.nearest(vectors, k)[0], nearest(vectors, self._vectors(), k)[0]
        return float((exact[:, :, None] == found[:, None, :]).any(axis=2).mean())

    def vectors(self, places: Sequence[int]) -> Vectors:
        """Those of the passages at these places in the index."""
        return np.array([self._mapped[place // SHARD][place % SHARD] for place in places])

    @cached_property
    def _mapped(self) -> list[Vectors]:
        return [np.asarray(np.load(file, mmap_mode="r")) for file in self._shards]

    def nearest(self, queries: Vectors, k: int) -> tuple[NDArray[np.int64], Vectors]:
        if self._is_approximate(self.settings):
            return self._clusters.nearest(queries, k, self.settings.probes)
        return nearest(queries, self._vectors(), k)

    @cached_property
    def _clusters(self) -> ClusterIndex:
        return ClusterIndex(self._shards, len(self.index), self.context.cache)

    def _vectors(self) -> Iterator[Vectors]:
        return (np.load(file) for file in self._shards)

    def _encode_missing(self) -> None:
        places = range(len(self.index))
        shards = {file: places[n * SHARD : (n + 1) * SHARD] for n, file in enumerate(self._shards)}
        missing = {file: shard for file, shard in shards.items() if not _whole(file, len(shard))}
        if not missing:
            return
        count = sum(map(len, missing.values()))
        log.info(
            "Encoding %s of the %s passages of %s with %s. The vectors are kept for next time.",
            *(f"{count:,}", f"{len(places):,}", self.index.name, self.encoder.model.name),
        )
        quicker = "retriever=lucene with this encoder as its reranker"
        with progress("Encoding", count, "passages", quicker) as advance:
            for file, shard in missing.items():
                texts = [passage.text for passage in self.index.passages(shard)]
                if not any(texts):
                    raise QABenchError(
                        f"The index {self.index.name} does not store its passages' text. "
                        "Index the corpus with `qa-bench index`."
                    )
                _save(file, self.encoder.corpus(texts))
                advance(len(shard))


def nearest(
    queries: Vectors, shards: Iterator[Vectors], k: int
) -> tuple[NDArray[np.int64], Vectors]:
    """Each query's best rows of the stacked shards, and their products: both `(queries, ≤ k)`."""
    places = np.empty((len(queries), 0), np.int64)
    scores = np.empty((len(queries), 0), np.float32)
    start = 0
    for shard in shards:
        products = queries @ shard.T
        best = np.argpartition(products, -min(k, len(shard)), axis=1)[:, -k:]
        places = np.hstack([places, best + start])
        scores = np.hstack([scores, np.take_along_axis(products, best, 1)])
        best = np.lexsort((places, -scores))[:, :k]
        places, scores = np.take_along_axis(places, best, 1), np.take_along_axis(scores, best, 1)
        start += len(shard)
    return places, scores


def _save(file: Path, vectors: Vectors) -> None:
    content = BytesIO()
    np.save(content, vectors)
    write_file(file, content.getvalue())


def _whole(file: Path, rows: int) -> bool:
    try:
        return len(np.load(file, mmap_mode="r")) == rows
    except (OSError, ValueError, EOFError):
        return False
