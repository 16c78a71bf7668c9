"""Lucene's analyzers, which turn text into terms, and Anserini's indexer."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.language import LUCENE_LANGUAGES
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.jvm import (
    Output,
    Variable,
    anserini_jar,
    call,
    each,
    execute,
    java,
    java_errors,
    java_failure,
    java_list,
    java_name,
    java_path,
    repeat,
)

FIELD = "contents"
UNIGRAMS_TOO = "cjk-unigrams-and-bigrams"

_BUFFER_MB = 128.0
_COLLECT_EVERY = 100_000
"""Passages. Left alone, Java grows its heap sooner than free the buffers that it has written."""
_FAILED = "Lucene could not write the index"
_analysing = Lock()


def analyzer_name(language: str, *, ours: bool) -> str:
    """Anserini's analyzer for the language, except in our own Chinese and Korean indexes.

    Anserini makes only bigrams there, so that an option of one character would match nothing.
    """
    if language not in LUCENE_LANGUAGES:
        # Anserini would take it for English.
        raise unknown("Lucene analyzer for --language", language, LUCENE_LANGUAGES)
    return UNIGRAMS_TOO if ours and language in ("zh", "ko") else language


@cache
def analyzer(name: str) -> Any:
    if name == "en":
        return java("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()
    if name == UNIGRAMS_TOO:
        builder = java("org.apache.lucene.analysis.custom.CustomAnalyzer").builder()
        builder.withTokenizer("standard", _parameters())
        builder.addTokenFilter("cjkWidth", _parameters())
        builder.addTokenFilter("lowercase", _parameters())
        builder.addTokenFilter("cjkBigram", _parameters(outputUnigrams="true"))
        return builder.build()
    analyzers = java("io.anserini.analysis.AnalyzerMap")
    if analyzers.analyzerMap.containsKey(name):
        return analyzers.getLanguageSpecificAnalyzer(name)
    return java("org.apache.lucene.analysis.core.WhitespaceAnalyzer")()


def _parameters(**values: str) -> Any:
    parameters = java("java.util.HashMap")()
    for name, value in values.items():
        parameters.put(name, value)
    return parameters


def lucene_release() -> str:
    """Names the analyzers' version, with no Java."""
    return anserini_jar().stem


def lucene_terms(name: str, texts: Sequence[str]) -> list[list[str]]:
    """Each text's terms, in one call to Java."""
    with _analysing, java_errors("Lucene could not analyse the text"):
        return _tokeniser(name).run(texts)


class _Tokeniser:
    """A loop in the JVM that writes out the tokens of a list of texts."""

    def __init__(self, analyzer_name: str) -> None:
        lucene = "org.apache.lucene.analysis"
        self._texts, text, stream = Variable(), Variable(), Variable()
        self._outputs = tokens, token_ends, text_ends = Output(), Output(), Output()
        open_stream = f"{lucene}.Analyzer.tokenStream(java.lang.String, java.lang.String)"
        get_attribute = "org.apache.lucene.util.AttributeSource.getAttribute(java.lang.Class)"
        attribute = java(f"{lucene}.tokenattributes.CharTermAttribute")._class
        self._loop = each(
            self._texts.value,
            text,
            stream.set(call(open_stream, analyzer(analyzer_name), FIELD, text.value)),
            call(f"{lucene}.TokenStream.reset()", stream.value),
            repeat(
                call(f"{lucene}.TokenStream.incrementToken()", stream.value),
                tokens.write_text(call(get_attribute, stream.value, attribute)),
                token_ends.write_long(tokens.size),
            ),
            call(f"{lucene}.TokenStream.end()", stream.value),
            call(f"{lucene}.TokenStream.close()", stream.value),
            text_ends.write_long(token_ends.size),
        )

    def run(self, texts: Sequence[str]) -> list[list[str]]:
        self._texts.cell.set(java_list(list(texts)))
        try:
            execute(self._loop)
        finally:
            data, *marks = (output.take() for output in self._outputs)
        token_spans, text_spans = (pairwise([0, *memoryview(ends).cast("q")]) for ends in marks)
        tokens = [data[start:end].decode() for start, end in token_spans]
        return [tokens[start // 8 : end // 8] for start, end in text_spans]


_tokeniser = cache(_Tokeniser)


@contextmanager
def lucene_writer(path: Path, analysis: str) -> Iterator[Callable[[Sequence[Passage]], None]]:
    """Yield a function that adds a batch of passages to a new, bare Lucene index."""
    with java_errors(_FAILED):
        indexer, writer = _open_indexer(path, analysis)
        try:
            yield partial(_add, indexer, writer)
            writer.close()
        except BaseException:
            writer.rollback()
            raise
    (path / "write.lock").unlink(missing_ok=True)


def _add(indexer: Any, writer: Any, batch: Sequence[Passage]) -> None:
    """Anserini drops a document that it cannot index without a word, so count what arrived."""
    before = writer.getDocStats().numDocs
    if before % _COLLECT_EVERY == 0 < before:
        java("java.lang.System").gc()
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


def _open_indexer(path: Path, analysis: str) -> tuple[Any, Any]:
    """Anserini's batch indexer, around a writer of our own.

    Its own writer takes no analyzer of ours, buffers 2 GB, and merges in an order that varies.
    One thread and merges of neighbours alone keep the documents in the corpus's order.
    """
    arguments = ["-input", "", "-index", java_name(path), "-collection", "JsonCollection"]
    arguments += ["-storeContents", "-threads", "1", "-fields", "source"]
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
