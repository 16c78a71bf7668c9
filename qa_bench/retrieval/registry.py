"""Retrievers by name, and the settings that every one of them has."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import Field

from qa_bench.files.trec_files import RUN
from qa_bench.parts.declaration import Declared
from qa_bench.parts.part import Part
from qa_bench.parts.registry import Holds, Registry, default
from qa_bench.retrieval.foreign import adapt_retriever
from qa_bench.retrieval.retriever import Query, Retriever
from qa_bench.settings import Settings

BUILT_IN = {
    "lucene": "retrieval.bm25:BM25",
    "rm3": "retrieval.bm25:RM3",
    "dense": "retrieval.dense:Dense",
    "hybrid": "retrieval.hybrid:Hybrid",
    "recommended": "retrieval.recommended:Recommended",
    "context": "retrieval.bm25:ContextSentences",
    "learnt": "retrieval.learnt:Learnt",
    "none": "retrieval.controls:NoPassages",
    "random": "retrieval.controls:RandomPassages",
    "gold": "retrieval.controls:GoldEvidence",
}

_RERANKERS = Registry(
    role="reranker",
    base=Declared,
    built_in={"none": "parts.declaration:Declared"},
    otherwise=lambda model, runs: ("retrieval.rerank:Reranker", model),
)


class RetrieverSettings(Settings):
    query: Query = "options"
    """What is searched for: stem + each option, the stem, or stem + the right option."""
    reranker: Annotated[Part, Holds(_RERANKERS)] = default("none")
    """An encoder or a cross-encoder that scores the best passages again, by Hub name or folder."""
    rerank_depth: int = Field(5, ge=1, le=1000)
    """How many of each option's passages the reranker reads, unless more are asked for."""

    @property
    def reranks(self) -> bool:
        return self.reranker.name != "none"

    def _idle(self) -> dict[str, str]:
        return super()._idle() | ({} if self.reranks else {"rerank_depth": "without a reranker"})


def _run_file(name: str, runs: Path) -> tuple[str, str] | None:
    """A TREC file, a stored retrieval's folder, or its name among the workspace's runs."""
    stored = (folder for folder in runs.glob("*") if unquote(folder.name) == name)
    with suppress(OSError):  # such as a name too long for a file
        for path in (*stored, Path(name)):
            if (file := path / RUN if path.is_dir() else path).is_file():
                return "retrieval.run_file:RunFile", str(file)
    return None


RETRIEVERS = Registry(
    role="retriever",
    base=Retriever,
    built_in=BUILT_IN,
    entry_points="qa_bench.retrievers",
    otherwise=_run_file,
    common=RetrieverSettings,
    adapt=adapt_retriever,
)

RetrieverPart = Annotated[Part, Holds(RETRIEVERS)]
