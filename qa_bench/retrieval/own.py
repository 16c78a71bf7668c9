"""A user's own retriever, named as `path/to/file.py:Class` or by an entry point."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.plugins import entry_point_names, load_class
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.retriever import Hit, Hits, Retriever

ENTRY_POINTS = "qa_bench.retrievers"


def retriever_class(spec: str, built_in: Iterable[str]) -> type[Retriever]:
    """The class that `spec` names. `built_in` are the other names that the setting takes."""
    found = load_class(spec, ENTRY_POINTS)
    if found is None:
        error = unknown("retriever", spec, {*built_in, *entry_point_names(ENTRY_POINTS)})
        if spec in ("dense", "hybrid"):
            raise QABenchError(f"{error} To search that way, use --system {spec}.")
        raise QABenchError(f"{error} Name your own as path/to/file.py:Class.")
    if not issubclass(found, Retriever):
        raise QABenchError(f"{spec} must be a subclass of qa_bench.Retriever.")
    return found


class OwnRetriever(Retriever):
    """Holds a user's retriever to the contract, and puts its hits in order."""

    def __init__(self, spec: str, index: Index | None) -> None:
        self._spec = spec
        build: Any = retriever_class(spec, ())
        self._inner: Retriever = build(index)

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        found = [list(hits) for hits in self._inner.search(queries, k)]
        if len(found) != len(queries):
            raise QABenchError(
                f"{self._spec} returned {len(found)} lists of hits for {len(queries)} queries."
            )
        return [sorted(map(self._check, hits), key=lambda hit: -hit.score)[:k] for hits in found]

    def _check(self, hit: object) -> Hit:
        if not isinstance(hit, Hit) or not math.isfinite(hit.score):
            raise QABenchError(
                f"{self._spec} must return qa_bench.Hit(id, text, score) with a finite score, "
                f"but returned {hit!r:.80}."
            )
        return Hit(str(hit.id), str(hit.text), float(hit.score), str(hit.source))
