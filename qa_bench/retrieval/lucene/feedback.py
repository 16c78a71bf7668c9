"""Anserini's RM3, which reads each passage's terms from the index's document vectors."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache
from qa_bench.passage import Passage
from qa_bench.progress import log
from qa_bench.retrieval.lucene.export import FIELD
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.indexer import lucene_version, write_passages
from qa_bench.retrieval.lucene.jvm import java
from qa_bench.retrieval.lucene.searcher import LuceneRetriever


class FeedbackRetriever(LuceneRetriever):
    def __init__(self, index: Index, cache: Cache, k1: float, b: float) -> None:
        super().__init__(index if _has_vectors(index) else _with_vectors(index, cache), k1, b)

    def set_rm3(self, terms: int, passages: int, query_weight: float) -> None:
        # Anserini's filter keeps only the terms that are spelt in a-z and 0-9.
        filtered = self.index.language == "en"
        self._searcher.set_rm3(None, terms, passages, query_weight, False, filtered)


def _has_vectors(index: Index) -> bool:
    fields = java("org.apache.lucene.index.FieldInfos").getMergedFieldInfos(index.reader)
    if (field := fields.fieldInfo(FIELD)) is None:
        return False
    # Lucene 10 renamed it.
    return bool((getattr(field, "hasTermVectors", None) or field.hasVectors)())


def _with_vectors(index: Index, cache: Cache) -> Index:
    """A copy in the cache, so that only those who use them pay for the vectors."""

    def build(folder: Path) -> None:
        log.info("Indexing %s again with document vectors, kept for next time.", index.name)
        write_passages(folder, _stored(index), index.analyzer_name, vectors=True)

    key = [index.identity, index.sources, lucene_version()]
    return replace(index, path=cache.folder("document-vectors", key, build))


def _stored(index: Index) -> Iterator[Passage]:
    for passage in index.passages():
        if not passage.text.strip():
            raise QABenchError(
                f'The index {index.name} stores neither document vectors nor the text of "'
                f'{passage.id}", and rm3 needs one or the other. Index the corpus with '
                "`qa-bench index`."
            )
        yield passage
