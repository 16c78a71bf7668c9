"""Flat keys, such as `k1`, that stand for a retriever's settings, such as `retriever.k1`."""

from collections.abc import Mapping
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.parts.part import Spec
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.settings import warn_idle

_OF_ENCODERS = ("model", "query_prefix", "passage_prefix", "search", "probes")
_OF_BM25 = ("k1", "b", "engine")
_SETTINGS = (
    *_OF_ENCODERS,
    *_OF_BM25,
    "depth",
    "rank_constant",
    "query",
    "reranker",
    "rerank_depth",
)
_SOLVER = {name: f"retriever.{name}" for name in _SETTINGS}

FLAT_KEYS = {
    **dict.fromkeys(("lucene", "dense", "hybrid", "retrieve"), _SOLVER),
    "reader": {"encoder" if key == "model" else key: path for key, path in _SOLVER.items()},
}


def not_taken(system: str, retriever: str, keys: Mapping[str, tuple[str, Any]]) -> None:
    """Flat keys that this retriever has no use for, each with its setting and value.

    They are left out with a warning. But whoever names an encoder expects it to be used.
    """
    changed = RETRIEVERS.part(Spec("hybrid", dict(keys.values()))).changed()
    for key in (key for key, (setting, _) in keys.items() if setting in changed):
        if keys[key][0] in _OF_ENCODERS:
            raise QABenchError(f"{system}: {key} needs retriever=dense or retriever=hybrid.")
        warn_idle(system, key, f"with retriever={retriever}")
