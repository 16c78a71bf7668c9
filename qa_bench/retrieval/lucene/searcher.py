"""BM25 in Lucene, through the searcher that Pyserini wraps."""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from qa_bench.exam import Question
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.export import STORED, exported_passage
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.jvm import java, java_errors, java_list, java_name
from qa_bench.retrieval.lucene.loops import Output, Variable, block, call, each, execute, field
from qa_bench.retrieval.numbered import NumberedHits, Numbers, rankings
from qa_bench.retrieval.retriever import Hit, Hits, Ranking, Retriever, cores, option_queries

_REMEMBERED_PASSAGES = 100_000
_HITS_A_SEARCH = 100_000
"""Anserini holds the whole text of every hit until a search ends."""
_HIT = np.dtype([("number", "<i4"), ("score", "<f4")])
_T = TypeVar("_T")
_GET = "java.util.Map.get(java.lang.Object)"
_COLLECT_EVERY = 50_000
"""Hits. Left alone, Java grows its heap sooner than free those that outlived a collection."""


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
        self._results, self._uncollected = _Results(), 0

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        distinct, step = list(dict.fromkeys(queries)), max(cores(), _HITS_A_SEARCH // k)
        hits: dict[str, Hits] = {}
        for start in range(0, len(distinct), step):
            some = distinct[start : start + step]
            with java_errors(f"Lucene could not search {self.index.name}"):
                rows, ends = self._search(some, k)
                passages = self._results.passages(rows["number"])
            scored = zip(passages, rows["score"].tolist(), strict=True)
            found = [Hit(id_, text, score, source) for (id_, text, source), score in scored]
            hits.update(zip(some, (found[a:b] for a, b in pairwise(ends)), strict=True))
        return [hits[query] for query in queries]

    def _rankings(self, questions: Sequence[Question], k: int, shown: int) -> list[Ranking]:
        widest, results = max(len(question.options) for question in questions), self._results
        found: list[Ranking] = []
        while some := questions[len(found) :][: max(1, _HITS_A_SEARCH // (k * widest))]:
            queries = option_queries(some)
            places = {query: place for place, query in enumerate(dict.fromkeys(queries))}
            with java_errors(f"Lucene could not search {self.index.name}"):
                rows, ends = self._search(list(places), k)
                taken = np.arange(np.diff(ends).max()) < np.diff(ends)[:, None]
                table = np.full(taken.shape, np.array((-1, 0), _HIT))
                table[taken] = rows
                table = table[[places[query] for query in queries]]
                hits = NumberedHits(table["number"], table["score"], results.ids, results.passages)
                found += rankings(some, hits, k, shown)
        return found

    def _search(self, queries: list[str], k: int) -> tuple[NDArray[Any], list[int]]:
        self._uncollected += k * len(queries)
        if self._uncollected > _COLLECT_EVERY:
            self._uncollected = 0
            java("java.lang.System").gc()
        texts = java_list(queries)
        return self._results.read(self._searcher.batch_search(texts, texts, k, cores()), texts)


class _Results:
    """Brings a whole batch's hits out of Java at once, and each passage's text just once."""

    def __init__(self) -> None:
        self._passages: dict[int, Passage] = {}
        self._ids: dict[int, str] = {}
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
        self._copy_fields = {
            names: each(
                self._keys.value,
                key,
                *(
                    block(values.write_text(call(get, wanted, name)), ends.write_long(values.size))
                    for name in names
                ),
            )
            for names in (STORED, STORED[:1])
        }

    def read(self, found: Any, queries: Any) -> tuple[NDArray[Any], list[int]]:
        """All hits, and where each query's end. Their passages can be read until the next call."""
        if len(self._passages) + len(self._ids) > _REMEMBERED_PASSAGES:
            self._passages, self._ids = {}, {}
        self._documents.clear()
        self._found.cell.set(found)
        values, ends = self._run(self._copy_hits, queries)
        return np.frombuffer(values, _HIT), [end // _HIT.itemsize for end in ends]

    def passages(self, numbers: Numbers) -> list[Passage]:
        return self._remembered(self._passages, numbers, STORED, exported_passage)

    def ids(self, numbers: Numbers) -> list[str]:
        return self._remembered(self._ids, numbers, STORED[:1], str)

    def _remembered(
        self, known: dict[int, _T], numbers: Numbers, names: Any, make: Callable[..., _T]
    ) -> list[_T]:
        wanted = numbers.tolist()
        if new := list(set(wanted).difference(known)):
            text, ends = self._run(self._copy_fields[names], java_list(list(map(str, new))))
            fields = (text[start:end].decode() for start, end in pairwise(ends))
            known.update((number, make(*islice(fields, len(names)))) for number in new)
        return list(map(known.__getitem__, wanted))

    def _run(self, loop: Any, keys: Any) -> tuple[bytes, list[int]]:
        self._keys.cell.set(keys)
        execute(loop)
        return self._values.take(), [0, *np.frombuffer(self._ends.take(), "<i8").tolist()]
