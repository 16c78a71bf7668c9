"""The settings of every retriever that scores with BM25."""

from pydantic import Field

from qa_bench.settings import Settings


class BM25Parameters(Settings):
    k1: float = Field(0.9, ge=0, le=1000)
    """BM25's saturation of term frequency."""
    b: float = Field(0.4, ge=0, le=1)
    """BM25's normalisation by passage length."""
