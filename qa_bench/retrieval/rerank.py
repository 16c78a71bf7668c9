"""A model's second look at another retriever's best passages."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.models.encoder import Encoder
from qa_bench.models.pretrained import find_model, loading, model_provenance, scores_pairs
from qa_bench.parts.declaration import Context, Declared, Provenance
from qa_bench.retrieval.kept_vectors import KeptVectors
from qa_bench.retrieval.retriever import Hits
from qa_bench.settings import Settings

Pairs = Sequence[tuple[str, str]]
"""Each is a query and a passage."""


class RerankerSettings(Settings):
    model: str
    query_prefix: str = ""
    passage_prefix: str = ""


class Reranker(Declared):
    """An encoder scores by cosine, and encodes only the passages that it is shown.

    A cross-encoder scores log(1 + e^logit): in the logits' order, but above no passage at all.
    """

    settings: RerankerSettings
    context: Context
    named_by = "model"

    @classmethod
    def provenance(cls, settings: RerankerSettings) -> Provenance:
        return model_provenance(settings.model, "sentence-transformers")

    def __init__(self) -> None:
        self._model = find_model(self.settings.model)
        self._score = self._cross if scores_pairs(self._model) else self._cosines

    def rerank(self, queries: Sequence[str], found: Sequence[Hits], k: int) -> list[Hits]:
        rows = list(zip(queries, found, strict=True))
        pairs = list(dict.fromkeys((query, hit.text) for query, hits in rows for hit in hits))
        scores = dict(zip(pairs, self._score(pairs) if pairs else (), strict=True))
        return [
            sorted(
                (hit._replace(score=scores[query, hit.text]) for hit in hits),
                key=lambda hit: -hit.score,
            )[:k]
            for query, hits in rows
        ]

    def _cosines(self, pairs: Pairs) -> list[float]:
        queries, passages = zip(*pairs, strict=True)
        products = self._vectors.queries(queries) * self._vectors.passages(passages)
        return [float(cosine) for cosine in products.sum(axis=1)]

    @cached_property
    def _vectors(self) -> KeptVectors:
        encoder = Encoder(self._model, self.settings.query_prefix, self.settings.passage_prefix)
        return KeptVectors(encoder, self.context.cache)

    def _cross(self, pairs: Pairs) -> list[float]:
        network = self._cross_encoder
        batch_size = 8 if network.device.type == "cpu" else 128
        logits = network.predict(pairs, batch_size=batch_size, show_progress_bar=False)
        return [float(score) for score in np.logaddexp(0, logits)]

    @cached_property
    def _cross_encoder(self) -> Any:
        from sentence_transformers import CrossEncoder
        from torch.nn import Identity

        if self.settings.query_prefix or self.settings.passage_prefix:
            raise QABenchError(f"{self._model.name} is a cross-encoder, which takes no prefix.")
        with loading(self._model):
            return CrossEncoder(
                self._model.name,
                revision=self._model.commit,
                activation_fn=Identity(),
                model_kwargs={"dtype": "float32"},
            )
