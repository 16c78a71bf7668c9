"""A sentence-transformers model that turns texts into vectors, and keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.models.pretrained import (
    Model,
    Precision,
    loading,
    scores_pairs,
    speed_up,
    writes_text,
)
from qa_bench.progress import progress

Vectors = NDArray[np.float32]
_STEP = 512
"""The most texts that an interruption can cost."""


@dataclass(frozen=True)
class Encoder:
    """Texts to unit vectors, `(texts, dims)`. A text is cut at the model's own length limit."""

    model: Model
    cache: Cache
    query_prefix: str = ""
    passage_prefix: str = ""
    precision: Precision = "float32"

    @cached_property
    def network(self) -> Any:
        return self._load("float32")

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._kept("query", self.query_prefix, texts)

    def passages(self, texts: Sequence[str]) -> Vectors:
        return self._kept("document", self.passage_prefix, texts)

    def corpus(self, texts: Sequence[str]) -> Vectors:
        """Passages in bulk. Only these are rounded to `precision`, which depends on the batch."""
        network = self.network if self.precision == "float32" else self._rounded
        return self._encode(network, "document", self.passage_prefix, texts)

    @cached_property
    def _rounded(self) -> Any:
        return self._load(self.precision)

    def _load(self, precision: Precision) -> Any:
        from sentence_transformers import SentenceTransformer

        # The loader would drop the scoring layer, and pool states that no training made comparable.
        if scores_pairs(self.model):
            raise QABenchError(
                f"{self.model.name} classifies or scores texts, and is no encoder. "
                "Give a cross-encoder as reranker=NAME."
            )
        if writes_text(self.model):
            raise QABenchError(
                f"{self.model.name} writes text, and is no encoder. Name a cross-encoder, or a "
                "model of sentence-transformers."
            )
        int8 = precision == "int8"
        with loading(self.model):
            network = SentenceTransformer(
                self.model.name,
                revision=self.model.commit,
                device="cpu" if int8 else None,
                model_kwargs={"dtype": "float32" if int8 else precision},
            )
        speed_up(network, network.modules() if int8 else ())
        return network

    def _kept(self, side: str, prefix: str, texts: Sequence[str]) -> Vectors:
        """No text is encoded twice, and so equal options tie exactly."""
        table = self.cache.table("text-vectors", [side, self.model.contents, prefix])
        keys = {text: sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts}
        kept = table.get(keys.values())
        new = sorted((text for text, key in keys.items() if key not in kept), key=len)
        with progress("Encoding", len(new), "texts") as advance:
            for some in (new[start : start + _STEP] for start in range(0, len(new), _STEP)):
                vectors = self._encode(self.network, side, prefix, some)
                made = {keys[t]: v.tobytes() for t, v in zip(some, vectors, strict=True)}
                table.put(made)
                kept |= made
                advance(len(some))
        packed = b"".join(kept[keys[text]] for text in texts)
        return np.frombuffer(packed, np.float32).reshape(len(texts), -1)

    def _encode(self, network: Any, side: str, prefix: str, texts: Sequence[str]) -> Vectors:
        # The library's own empty "document" prompt would win over a saved "passage" one.
        names = ["query"] if side == "query" else ["document", "passage", "corpus"]
        saved = next(filter(None, map(network.prompts.get, names)), None)
        vectors = getattr(network, f"encode_{side}")(
            list(texts),
            prompt=f"{prefix} " if prefix else saved,
            # A CPU gains nothing from large batches, and pays for their padding.
            batch_size=(4 if len(max(texts, key=len)) > 800 else 16)
            if network.device.type == "cpu"
            else 128,
            show_progress_bar=False,
        ).astype(np.float32)
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))


def fitted(questions: Sequence[Question], network: Any, share: float = 1) -> list[Question]:
    """A long stem loses its start, so that the model still reads each option after it.

    `share` is how much of the model's length limit a query may take.
    """
    limit = getattr(network, "max_seq_length", None) or inf
    if limit == inf:  # a model of static word vectors
        return list(questions)

    def starts(text: str) -> list[int]:
        tokens = network.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        return [start for start, _ in tokens["offset_mapping"]]

    def fit(question: Question) -> Question:
        texts, most = [option.text for option in question.options], int(limit * share * 0.9) - 4
        if not texts or len(question.stem) + max(map(len, texts)) < most:
            return question
        room = max(most - max(len(starts(t)) for t in texts), most // 4)
        stem = starts(question.stem)
        return replace(question, stem=question.stem[stem[-room] :]) if stem[room:] else question

    return list(map(fit, questions))
