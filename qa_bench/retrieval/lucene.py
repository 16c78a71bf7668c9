"""BM25 in Lucene, through the searcher that Pyserini wraps."""

from collections.abc import Sequence

from qa_bench.passage import Passage
from qa_bench.retrieval.index import Index, stored_passage
from qa_bench.retrieval.jvm import java, java_errors, java_list
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, cores

_REMEMBERED_PASSAGES = 100_000


class LuceneRetriever(Retriever):
    """Queries are bags of words, so Lucene's query syntax is plain text in them."""

    def __init__(self, index: Index, k1: float = 0.9, b: float = 0.4) -> None:
        super().__init__(index)
        len(index)  # opens the reader, whose errors say what to do
        # By default Lucene refuses a query of over 1,024 terms, and its whole batch with it.
        java("org.apache.lucene.search.IndexSearcher").setMaxClauseCount(2**31 - 1)
        self._searcher = java("io.anserini.search.SimpleSearcher")(str(index.path.resolve()))
        self._searcher.set_analyzer(index.analyzer)
        self._searcher.set_bm25(k1, b)
        self._passages: dict[int, Passage] = {}

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        if len(self._passages) > _REMEMBERED_PASSAGES:
            self._passages.clear()
        numbers = {query: str(number) for number, query in enumerate(dict.fromkeys(queries))}
        with java_errors(f"Lucene could not search {self.index.name}"):
            found = self._searcher.batch_search(
                java_list(list(numbers)), java_list(list(numbers.values())), k, cores()
            )
        hits: dict[str, Hits] = {}
        for query, number in numbers.items():
            hits[query] = row = []
            for scored in found.get(number):
                document = scored.lucene_docid
                if document not in self._passages:
                    self._passages[document] = stored_passage(scored.lucene_document)
                id_, text, source = self._passages[document]
                row.append(Hit(id_, text, scored.score, source))
        return [hits[query] for query in queries]
