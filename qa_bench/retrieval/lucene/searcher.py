"""BM25 in Lucene, through the searcher that Pyserini wraps."""

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.export import STORED, exported_passage
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.jvm import java, java_errors, java_list, java_name
from qa_bench.retrieval.lucene.loops import Output, Variable, block, call, each, execute, field
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, cores

_REMEMBERED_PASSAGES = 100_000
_HITS_A_SEARCH = 100_000
"""Anserini holds the whole text of every hit until a search ends."""
_GET = "java.util.Map.get(java.lang.Object)"


class LuceneRetriever(Retriever):
    """Queries are bags of words, so Lucene's query syntax is plain text in them."""

    def __init__(self, index: Index, k1: float = 0.9, b: float = 0.4) -> None:
        super().__init__(index)
        len(index)  # opens the reader, whose errors say what to do
        # By default Lucene refuses a query of over 1,024 terms, and its whole batch with it.
        java("org.apache.lucene.search.IndexSearcher").setMaxClauseCount(2**31 - 1)
        self._searcher = java("io.anserini.search.SimpleSearcher")(java_name(index.path))
        self._searcher.set_analyzer(index.analyzer)
        self._searcher.set_bm25(k1, b)
        self._results = _Results()

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        distinct, step = list(dict.fromkeys(queries)), max(cores(), _HITS_A_SEARCH // k)
        hits: dict[str, Hits] = {}
        for start in range(0, len(distinct), step):
            some = distinct[start : start + step]
            texts = java_list(some)
            with java_errors(f"Lucene could not search {self.index.name}"):
                found = self._searcher.batch_search(texts, texts, k, cores())
                hits.update(zip(some, self._results.read(found, texts), strict=True))
        return [hits[query] for query in queries]


class _Results:
    """Brings a whole batch's hits out of Java at once, and each passage's text just once."""

    def __init__(self) -> None:
        self._passages: dict[int, Passage] = {}
        self._found, self._keys, key, hit = Variable(), Variable(), Variable(), Variable()
        self._documents = documents = java("java.util.HashMap")()
        self._values, self._ends = values, ends = Output(), Output()
        number, score, document = (
            field(f"io.anserini.search.ScoredDoc.{name}", hit.value)
            for name in ("lucene_docid", "score", "lucene_document")
        )
        row = call(_GET, self._found.value, key.value)
        put = "java.util.Map.put(java.lang.Object, java.lang.Object)"
        copy_row = each(
            call("java.util.Arrays.asList(java.lang.Object[])", row),
            hit,
            values.write_int(number),
            values.write_int(call("java.lang.Float.floatToRawIntBits(float)", score)),
            call(put, documents, number, document),
        )
        self._copy_hits = each(self._keys.value, key, copy_row, ends.write_long(values.size))
        get = "org.apache.lucene.document.Document.get(java.lang.String)"
        wanted = call(
            _GET, documents, call("java.lang.Integer.valueOf(java.lang.String)", key.value)
        )
        texts = (call(get, wanted, name) for name in STORED)
        self._copy_texts = each(
            self._keys.value,
            key,
            *(block(values.write_text(text), ends.write_long(values.size)) for text in texts),
        )

    def read(self, found: Any, queries: Any) -> list[Hits]:
        if len(self._passages) > _REMEMBERED_PASSAGES:
            self._passages.clear()
        self._found.cell.set(found)
        values, ends = self._run(self._copy_hits, queries)
        rows = np.frombuffer(values, "<i4,<f4").tolist()
        if new := list({number for number, _ in rows}.difference(self._passages)):
            text, text_ends = self._run(self._copy_texts, java_list(list(map(str, new))))
            fields = (text[start:end].decode() for start, end in pairwise(text_ends))
            for number in new:
                self._passages[number] = exported_passage(*islice(fields, len(STORED)))
        self._documents.clear()
        hits = [
            Hit(p.id, p.text, score, p.source) for n, score in rows for p in [self._passages[n]]
        ]
        return [hits[start // 8 : end // 8] for start, end in pairwise(ends)]

    def _run(self, loop: Any, keys: Any) -> tuple[bytes, list[int]]:
        self._keys.cell.set(keys)
        execute(loop)
        return self._values.take(), [0, *np.frombuffer(self._ends.take(), "<i8").tolist()]
