"""A sentence-transformers model that turns texts into vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.errors import QABenchError
from qa_bench.models.pretrained import Model, classifies, loading

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Encoder:
    """Texts to unit vectors, `(texts, dims)`. A text is cut at the model's own length limit."""

    model: Model
    query_prefix: str = ""
    passage_prefix: str = ""

    @property
    def passage_key(self) -> list[object]:
        """All that a passage's vector depends on, besides its text."""
        return [self.model.contents, self.passage_prefix, "saved prompts"]

    @cached_property
    def _network(self) -> Any:
        from sentence_transformers import SentenceTransformer

        with loading(self.model):
            network = SentenceTransformer(
                self.model.name, revision=self.model.commit, model_kwargs={"dtype": "float32"}
            )
        inner = network.transformers_model  # None for a model of static word vectors
        # The loader would drop the scoring layer, and pool states that no training made comparable.
        if inner is not None and classifies(inner.config):
            raise QABenchError(
                f"{self.model.name} classifies or scores texts, and is no encoder. "
                "Give a cross-encoder as reranker=NAME."
            )
        return network

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._encode(self._network.encode_query, self.query_prefix, texts)

    def passages(self, texts: Sequence[str]) -> Vectors:
        # The library's own empty "document" prompt would win over a saved "passage" one.
        saved = map(self._network.prompts.get, ("document", "passage", "corpus"))
        own = next(filter(None, saved), None)
        return self._encode(self._network.encode_document, self.passage_prefix, texts, own)

    def _encode(
        self, encode: Any, prefix: str, texts: Sequence[str], saved: str | None = None
    ) -> Vectors:
        vectors = encode(
            list(texts),
            prompt=f"{prefix} " if prefix else saved,
            # A CPU gains nothing from large batches, and pays for their padding.
            batch_size=8 if self._network.device.type == "cpu" else 128,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32)
