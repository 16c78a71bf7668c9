"""Building an index with Anserini's indexer."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.files.manifests import write_manifest
from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.retrieval.lucene.analysis import analyzer, analyzer_name
from qa_bench.retrieval.lucene.index import FORMAT, LUCENE
from qa_bench.retrieval.lucene.jvm import java, java_errors, java_failure, java_name, java_path

_BATCH = 2000
_BUFFER_MB = 128.0
_COLLECT_EVERY = 50 * _BATCH
"""Passages. Left alone, Java grows its heap sooner than free the buffers that it has written."""
_FAILED = "Lucene could not write the index"


class IndexIdentity:
    """The hash of an analyzer and of the passages added so far."""

    def __init__(self, language: str) -> None:
        self._hash = hashlib.sha256(analyzer_name(language, ours=True).encode())
        self._sources = hashlib.sha256()

    def add(self, passages: Iterable[Passage]) -> None:
        for passage in passages:
            self._hash.update(f"\0{passage.id}\0{passage.text}".encode())
            self._sources.update(f"\0{passage.source}".encode(errors="surrogateescape"))

    def passing(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        """The same stream, each passage added as it goes by."""
        for passage in passages:
            self.add([passage])
            yield passage

    @property
    def sources(self) -> str:
        return self._sources.hexdigest()

    def __str__(self) -> str:
        return self._hash.hexdigest()


def write_index(folder: Path, passages: Iterable[Passage], language: str, command: str) -> int:
    """Fill an empty folder from a stream of passages, and return how many there were."""
    identity, analysis = IndexIdentity(language), analyzer_name(language, ours=True)
    count = write_passages(folder / LUCENE, identity.passing(passages), analysis)
    fields = {
        "identity": str(identity),
        "sources": identity.sources,
        "language": language,
        "analyzer": analysis,
        "passages": count,
        "lucene": lucene_version(),
        "command": command,
        "files": {file.name: file.stat().st_size for file in sorted((folder / LUCENE).iterdir())},
    }
    write_manifest(folder, FORMAT, fields)
    return count


def write_passages(
    path: Path, passages: Iterable[Passage], analysis: str, *, vectors: bool = False
) -> int:
    """Write a bare Lucene index, with document vectors on request."""
    stream, count = iter(passages), 0
    with java_errors(_FAILED):
        indexer, writer = _open_indexer(path, analysis, vectors)
        try:
            with progress("Indexing", None, "passages") as advance:
                while batch := list(islice(stream, _BATCH)):
                    _add(indexer, writer, batch, count)
                    count += len(batch)
                    advance(len(batch))
                    if count % _COLLECT_EVERY == 0:
                        java("java.lang.System").gc()
            writer.close()
        except BaseException:
            writer.rollback()
            raise
    (path / "write.lock").unlink(missing_ok=True)
    return count


def lucene_version() -> str:
    return str(java("org.apache.lucene.util.Version").LATEST.toString())


def _add(indexer: Any, writer: Any, batch: list[Passage], before: int) -> None:
    """Anserini drops a document that it cannot index without a word, so count what arrived."""
    indexer.addRawDocuments(
        [json.dumps({"id": p.id, "contents": p.text, "source": p.source}) for p in batch]
    )
    if (failure := writer.getTragicException()) is not None:
        raise java_failure(_FAILED, failure.toString())
    if lost := before + len(batch) - writer.getDocStats().numDocs:
        raise QABenchError(
            f'Lucene refused {lost} of the passages from "{batch[0].id}" to "{batch[-1].id}". '
            "A passage needs some text, and an id of under 32 KB."
        )


def _open_indexer(path: Path, analysis: str, vectors: bool) -> tuple[Any, Any]:
    """Anserini's batch indexer, around a writer of our own.

    Its own writer takes no analyzer of ours, buffers 2 GB, and merges in an order that varies.
    One thread and merges of neighbours alone keep the documents in the corpus's order.
    """
    arguments = ["-input", "", "-index", java_name(path), "-collection", "JsonCollection"]
    arguments += ["-storeContents", "-threads", "1", "-fields", "source"]
    arguments += ["-storeDocvectors"] * vectors
    indexer = java("io.anserini.index.SimpleIndexer")(arguments)
    indexer.writer.rollback()
    config = java("org.apache.lucene.index.IndexWriterConfig")(analyzer(analysis))
    config.setRAMBufferSizeMB(_BUFFER_MB)
    config.setUseCompoundFile(False)
    config.setMergePolicy(java("org.apache.lucene.index.LogByteSizeMergePolicy")())
    directory = java("org.apache.lucene.store.FSDirectory").open(java_path(path))
    writer = java("org.apache.lucene.index.IndexWriter")(directory, config)
    fields = java("org.apache.commons.lang3.reflect.FieldUtils")
    fields.writeDeclaredField(indexer, "writer", writer, True)
    return indexer, writer
