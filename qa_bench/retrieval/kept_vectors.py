"""An encoder whose vectors are kept in the cache text by text, so that none is made twice."""

import json
from collections.abc import Callable, Sequence
from hashlib import sha256

import numpy as np

from qa_bench.files.cache import AMONG, Cache, open_database
from qa_bench.models.encoder import Encoder, Vectors
from qa_bench.progress import progress

_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)"
_STEP = 512
"""The most texts that an interruption can cost."""


class KeptVectors:
    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self._encoder, self._cache = encoder, cache

    def queries(self, texts: Sequence[str]) -> Vectors:
        key = ["queries", self._encoder.model.contents, self._encoder.query_prefix]
        return self._vectors(key, self._encoder.queries, texts)

    def passages(self, texts: Sequence[str]) -> Vectors:
        return self._vectors(self._encoder.passage_key, self._encoder.passages, texts)

    def _vectors(
        self, entry: object, encode: Callable[[Sequence[str]], Vectors], texts: Sequence[str]
    ) -> Vectors:
        """Equal texts share one vector, so that equal options tie exactly."""
        file = self._cache.path("text-vectors", entry) / "vectors.sqlite"
        keys = {text: sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts}
        kept: dict[str, bytes] = {}
        with open_database(self._cache, file, _TABLE) as database:
            wanted = (json.dumps(list(keys.values())),)
            kept = dict(database.execute(f"SELECT key, vector FROM vectors WHERE {AMONG}", wanted))
        new = sorted((text for text, key in keys.items() if key not in kept), key=len)
        with progress("Encoding", len(new), "texts") as advance:
            for some in (new[start : start + _STEP] for start in range(0, len(new), _STEP)):
                made = {keys[t]: v.tobytes() for t, v in zip(some, encode(some), strict=True)}
                with open_database(self._cache, file, _TABLE) as database:
                    database.executemany(
                        "INSERT OR REPLACE INTO vectors VALUES (?, ?)", made.items()
                    )
                kept |= made
                advance(len(some))
        packed = b"".join(kept[keys[text]] for text in texts)
        return np.frombuffer(packed, np.float32).reshape(len(texts), -1)
