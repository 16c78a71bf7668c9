"""Retrievers that do not search, to show what searching is worth."""

from collections.abc import Sequence
from typing import Any

from qa_bench.parts.declaration import Provenance
from qa_bench.retrieval.retriever import Hits, Retriever


class NoPassages(Retriever):
    """Control: no passages, so that a reader answers closed-book."""

    uses_index = False

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance()

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        return [[] for _ in queries]
