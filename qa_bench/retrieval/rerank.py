"""A cross-encoder's second look at another retriever's best passages."""

from collections.abc import Sequence

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.models.pretrained import classifies, find_model, loading, model_provenance
from qa_bench.parts.declaration import Declared, Provenance
from qa_bench.retrieval.retriever import Hits
from qa_bench.settings import Settings


class RerankerSettings(Settings):
    model: str


class Reranker(Declared):
    """Scores are log(1 + e^logit): in the logits' order, but above an option with no passage."""

    settings: RerankerSettings
    named_by = "model"

    @classmethod
    def provenance(cls, settings: RerankerSettings) -> Provenance:
        return model_provenance(settings.model, "sentence-transformers")

    def __init__(self) -> None:
        from sentence_transformers import CrossEncoder
        from torch.nn import Identity
        from transformers import AutoConfig

        model = find_model(self.settings.model)
        with loading(model):
            config = AutoConfig.from_pretrained(model.name, revision=model.commit)
            # The loader would give any other model a scoring layer of random numbers.
            if not classifies(config) or config.num_labels != 1:
                raise QABenchError(
                    f"{model.name} does not score a pair of texts. Name a cross-encoder, such as "
                    "cross-encoder/ms-marco-MiniLM-L6-v2."
                )
            self._network = CrossEncoder(
                model.name,
                revision=model.commit,
                activation_fn=Identity(),
                model_kwargs={"dtype": "float32"},
            )

    def rerank(self, queries: Sequence[str], found: Sequence[Hits], k: int) -> list[Hits]:
        rows = list(zip(queries, found, strict=True))
        pairs = list(dict.fromkeys((query, hit.text) for query, hits in rows for hit in hits))
        batch_size = 8 if self._network.device.type == "cpu" else 128
        logits = self._network.predict(pairs, batch_size=batch_size, show_progress_bar=False)
        scores = dict(zip(pairs, np.logaddexp(0, logits).tolist(), strict=True))
        return [
            sorted(
                (hit._replace(score=scores[query, hit.text]) for hit in hits),
                key=lambda hit: -hit.score,
            )[:k]
            for query, hits in rows
        ]
