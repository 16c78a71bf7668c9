"""The `dense` and `hybrid` systems, and the retrieval settings that `reader` shares with them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from qa_bench.models.pretrained import find_model
from qa_bench.retrieval.dense import DenseRetriever, Encoder
from qa_bench.retrieval.hybrid import HybridRetriever
from qa_bench.retrieval.rerank import Reranker
from qa_bench.retrieval.retriever import Retriever
from qa_bench.settings import Settings
from qa_bench.systems.lucene import BM25Settings, open_bm25
from qa_bench.systems.runner import Context, Needs, Provenance
from qa_bench.systems.solver import Solver, SolverSettings

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LIBRARIES = ("sentence-transformers", "torch", "transformers")


def _with_owner(name: str) -> str:
    """As in sentence-transformers, whose own models go by their short names."""
    return name if "/" in name or Path(name).exists() else f"sentence-transformers/{name}"


EncoderName = Annotated[str, Field(min_length=1), AfterValidator(_with_owner)]


class SearchSettings(Settings):
    query_prefix: str = ""
    """Put before each query, for encoders that want it, such as `query:` for E5."""
    passage_prefix: str = ""
    """Put before each passage, such as `passage:` for E5."""
    reranker: str = "none"
    """A cross-encoder that scores the best passages again, by Hub name or folder."""
    rerank_depth: int = Field(5, ge=1, le=1000)
    """How many of each option's passages the reranker reads."""

    @property
    def rerankers(self) -> dict[str, str]:
        return {} if self.reranker == "none" else {"reranker": self.reranker}


class RankFusionSettings(BM25Settings):
    depth: int = Field(20, ge=1, le=1000)
    """How many passages BM25 and the encoder each find for an option, before they are fused."""
    rank_constant: float = Field(5, ge=0)
    """A passage earns 1 / (rank_constant + rank) from each of the two."""


class DenseSettings(SearchSettings, SolverSettings):
    model: EncoderName = ENCODER
    """A sentence-transformers model: a Hub name, `name@revision`, or a folder."""


class HybridSettings(RankFusionSettings, DenseSettings):
    top: int = Field(10, ge=1, le=1000)
    """How many of an option's best passages count."""


class Dense(Solver):
    """The sum of the three best cosines between stem + option and a passage, as vectors."""

    settings: DenseSettings
    batch_size = 100

    @classmethod
    def needs(cls, settings: DenseSettings) -> Needs:
        return Needs(index=True)

    @classmethod
    def provenance(cls, settings: DenseSettings) -> Provenance:
        return model_provenance({"model": settings.model, **settings.rerankers}, LIBRARIES)

    def open_retriever(self) -> Retriever:
        return reranked(open_dense(self.settings.model, self.settings, self.context), self.settings)


class Hybrid(Dense):
    """The sum of the ten best scores in a rank fusion of `dense`'s passages with BM25's."""

    settings: HybridSettings

    @classmethod
    def provenance(cls, settings: HybridSettings) -> Provenance:  # type: ignore[override]
        models = {"model": settings.model, **settings.rerankers}
        return model_provenance(models, LIBRARIES + settings.libraries)

    def open_retriever(self) -> Retriever:
        dense = open_dense(self.settings.model, self.settings, self.context)
        return reranked(fused_with_bm25(dense, self.settings, self.context), self.settings)


def open_dense(model: str, settings: SearchSettings, context: Context) -> Retriever:
    encoder = Encoder(find_model(model), settings.query_prefix, settings.passage_prefix)
    return DenseRetriever(context.index, context.cache, encoder)


def fused_with_bm25(dense: Retriever, settings: RankFusionSettings, context: Context) -> Retriever:
    both = [open_bm25(settings, context), dense]
    return HybridRetriever(both, settings.depth, settings.rank_constant)


def reranked(retriever: Retriever, settings: SearchSettings) -> Retriever:
    if not settings.rerankers:
        return retriever
    return Reranker(retriever, find_model(settings.reranker), settings.rerank_depth)


def model_provenance(specs: Mapping[str, str], libraries: tuple[str, ...]) -> Provenance:
    """For the models that settings name: one from the Hub by its commit, a folder by its files."""
    models = {setting: find_model(spec) for setting, spec in specs.items()}
    return Provenance(
        libraries=libraries,
        models={specs[name]: model.commit for name, model in models.items() if model.commit},
        files={name: Path(model.name) for name, model in models.items() if not model.commit},
    )
