"""A model's second look at another retriever's best passages."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.models.encoder import Encoder, fitted
from qa_bench.models.pretrained import find_model, loading, model_provenance, scores_pairs, speed_up
from qa_bench.parts.declaration import Context, Declared, Provenance
from qa_bench.retrieval.retriever import Hits, option_queries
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
        self._crosses = scores_pairs(self._model)
        prefixes = self.settings.query_prefix, self.settings.passage_prefix
        self._encoder = Encoder(self._model, self.context.cache, *prefixes)
        self._score = self._cross if self._crosses else self._cosines

    def rerank(self, questions: Sequence[Question], found: Sequence[Hits], k: int) -> list[Hits]:
        """`found` is by question and option, end to end."""
        if any(question.options for question in questions):
            network = self._cross_encoder if self._crosses else self._encoder.network
            questions = fitted(questions, network, 0.5 if self._crosses else 1)
        rows = list(zip(option_queries(questions), found, strict=True))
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
        products = self._encoder.queries(queries) * self._encoder.passages(passages)
        return [float(cosine) for cosine in products.sum(axis=1)]

    def _cross(self, pairs: Pairs) -> list[float]:
        network = self._cross_encoder
        batch_size = 8 if network.device.type == "cpu" else 128
        logits = network.predict(pairs, batch_size=batch_size, show_progress_bar=False)
        if logits.ndim > 1:
            raise QABenchError(
                f"{self._model.name} does not score a pair of texts. Name a cross-encoder, such as "
                "cross-encoder/ms-marco-MiniLM-L6-v2, or an encoder of sentence-transformers."
            )
        return [float(score) for score in np.logaddexp(0, logits)]

    @cached_property
    def _cross_encoder(self) -> Any:
        from sentence_transformers import CrossEncoder
        from torch.nn import Identity

        if self.settings.query_prefix or self.settings.passage_prefix:
            raise QABenchError(f"{self._model.name} is a cross-encoder, which takes no prefix.")
        with loading(self._model):
            network = CrossEncoder(
                self._model.name,
                revision=self._model.commit,
                activation_fn=Identity(),
                model_kwargs={"dtype": "float32"},
            )
        speed_up(network)
        return network
