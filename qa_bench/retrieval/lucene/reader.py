"""A Lucene index through Java: its passages, Anserini's searcher, and a copy of it all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.errors import QABenchError
from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.retrieval.lucene.indexer import FIELD, analyzer
from qa_bench.retrieval.lucene.jvm import (
    Output,
    Variable,
    below,
    block,
    call,
    each,
    execute,
    field,
    java,
    java_errors,
    java_list,
    java_name,
    java_path,
    repeat,
)
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, cores

STORED = ("id", "contents", "raw", "source")

_LUCENE = "org.apache.lucene.index"
_ITERATOR = "org.apache.lucene.search.DocIdSetIterator"
_NO_MORE = 2**31 - 1
_PASSAGES_A_STEP = 50_000
_REMEMBERED_PASSAGES = 100_000
_HITS_A_SEARCH = 100_000
"""Anserini holds the whole text of every hit until a search ends."""
_HIT = np.dtype([("number", "<i4"), ("score", "<f4")])
_GET = "java.util.Map.get(java.lang.Object)"
_COLLECT_EVERY = 50_000
"""Hits. Left alone, Java grows its heap sooner than free those that outlived a collection."""


def stored_passage(id_: str, contents: str, raw: str, source: str) -> Passage:
    """From the `STORED` fields. Other people's indexes may store the text raw, or not at all."""
    if contents or not raw:
        return Passage(id_, contents, source)
    from qa_bench.corpus.records import raw_passage

    return raw_passage(id_, raw)


class LuceneReader:
    """Passages go by their places among those that are not deleted."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        location = java_path(path)  # a new index would not fix what this raises
        try:
            with java_errors(f"Lucene cannot open {path}"):
                folder = java("org.apache.lucene.store.FSDirectory").open(location)
                self._reader = java(f"{_LUCENE}.DirectoryReader").open(folder)
        except QABenchError as error:
            raise QABenchError(f"{error}\n{_fix(str(error))}") from error

    def __len__(self) -> int:
        return int(self._reader.numDocs())

    def close(self) -> None:
        self._reader.close()

    def id(self, place: int) -> str:
        return next(self.read([place])).id

    def read(self, places: Iterable[int]) -> Iterator[Passage]:
        stored = self._reader.storedFields()
        return (_passage(stored.document(self._numbers.item(place))) for place in places)

    def find(self, ids: Iterable[str]) -> dict[str, Passage]:
        searcher = java("org.apache.lucene.search.IndexSearcher")(self._reader.getContext())
        term, query = java(f"{_LUCENE}.Term"), java("org.apache.lucene.search.TermQuery")
        stored = self._reader.storedFields()
        return {
            id_: _passage(stored.document(hit.doc))
            for id_ in ids
            for hit in searcher.search(query(term("id", id_)), 1).scoreDocs
        }

    def export(self, folder: Path) -> tuple[NDArray[np.uint8], NDArray[np.bool_], int, int]:
        """Write `stored`, `terms` and `pairs`, each with its `…_ends`.

        Return the passages' norms, which are not deleted, how many have terms, and their tokens.
        """
        reader = self._reader
        with java_errors(f"Lucene could not copy {self.name}"):
            _write_stored(reader, folder)
            _write_raw_postings(reader, folder)
            with_terms, tokens = reader.getDocCount(FIELD), reader.getSumTotalTermFreq(FIELD)
            return _norms(reader), _live(reader), with_terms, tokens

    @cached_property
    def _numbers(self) -> NDArray[np.intp]:
        return np.flatnonzero(_live(self._reader))


def _passage(document: Any) -> Passage:
    id_, contents = document.get("id"), document.get("contents") or ""
    raw = "" if contents else document.get("raw") or ""
    return stored_passage(id_, contents, raw, document.get("source") or "")


def _fix(message: str) -> str:
    if any(
        sign in message
        for sign in ("TooNew", "indexCreatedVersionMajor", "Could not load codec", "does not exist")
    ):
        return (
            "It was built by a newer Lucene. Install Pyserini 2, which needs Python 3.12 or later "
            '(pip install "pyserini>=2"), or index the corpus again with `qa-bench index`.'
        )
    return "Build it again with `qa-bench index … --force`."


class LuceneSearcher(Retriever):
    """Queries are bags of words, so Lucene's query syntax is plain text in them."""

    def __init__(self, lucene: LuceneReader, analysis: str, k1: float, b: float) -> None:
        self._name = lucene.name
        # By default Lucene refuses a query of over 1,024 terms, and its whole batch with it.
        java("org.apache.lucene.search.IndexSearcher").setMaxClauseCount(2**31 - 1)
        self._searcher = java("io.anserini.search.SimpleSearcher")(java_name(lucene.path))
        self._searcher.set_analyzer(analyzer(analysis))
        self._searcher.set_bm25(k1, b)
        self._results, self._uncollected = _Results(), 0

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        distinct, step = list(dict.fromkeys(queries)), max(cores(), _HITS_A_SEARCH // k)
        hits: dict[str, Hits] = {}
        for start in range(0, len(distinct), step):
            some = distinct[start : start + step]
            with java_errors(f"Lucene could not search {self._name}"):
                rows, ends = self._search(some, k)
                passages = self._results.passages(rows["number"].tolist())
            scored = zip(passages, rows["score"].tolist(), strict=True)
            found = [Hit(id_, text, score, source) for (id_, text, source), score in scored]
            hits.update(zip(some, (found[a:b] for a, b in pairwise(ends)), strict=True))
        return [hits[query] for query in queries]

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
        copies = (
            block(values.write_text(call(get, wanted, name)), ends.write_long(values.size))
            for name in STORED
        )
        self._copy_fields = each(self._keys.value, key, *copies)

    def read(self, found: Any, queries: Any) -> tuple[NDArray[Any], list[int]]:
        """All hits, and where each query's end. Their passages can be read until the next call."""
        if len(self._passages) > _REMEMBERED_PASSAGES:
            self._passages = {}
        self._documents.clear()
        self._found.cell.set(found)
        values, ends = self._run(self._copy_hits, queries)
        return np.frombuffer(values, _HIT), [end // _HIT.itemsize for end in ends]

    def passages(self, numbers: list[int]) -> list[Passage]:
        if new := list(set(numbers).difference(self._passages)):
            text, ends = self._run(self._copy_fields, java_list(list(map(str, new))))
            fields = (text[start:end].decode() for start, end in pairwise(ends))
            self._passages.update((n, stored_passage(*islice(fields, len(STORED)))) for n in new)
        return list(map(self._passages.__getitem__, numbers))

    def _run(self, loop: Any, keys: Any) -> tuple[bytes, list[int]]:
        self._keys.cell.set(keys)
        execute(loop)
        return self._values.take(), [0, *np.frombuffer(self._ends.take(), "<i8").tolist()]


def _write_stored(reader: Any, folder: Path) -> None:
    fields, document, limit = Variable(), Variable(), Variable()
    counter = java("java.util.concurrent.atomic.AtomicInteger")()
    number = call("java.util.concurrent.atomic.AtomicInteger.get()", counter)
    advanced = call("java.util.concurrent.atomic.AtomicInteger.getAndIncrement()", counter)
    with ExitStack() as stack:
        text, ends = (
            stack.enter_context(closing(Output(folder / name)))
            for name in ("stored", "stored_ends")
        )
        advance = stack.enter_context(progress("Copying the index", reader.maxDoc(), "passages"))
        get = "org.apache.lucene.document.Document.get(java.lang.String)"
        copy = repeat(
            below(number, limit.value),
            document.set(call(f"{_LUCENE}.StoredFields.document(int)", fields.value, advanced)),
            *(
                block(text.write_text(call(get, document.value, name)), ends.write_long(text.size))
                for name in STORED
            ),
        )
        execute(ends.write_long(text.size))
        for leaf in reader.leaves():
            segment = java(f"{_LUCENE}.SlowCodecReaderWrapper").wrap(leaf.reader())
            # The instance for merges unpacks a block once, and not once for each of its passages.
            fields.cell.set(segment.getFieldsReader().getMergeInstance())
            counter.set(0)
            while step := min(_PASSAGES_A_STEP, segment.maxDoc() - counter.get()):
                limit.cell.set(counter.get() + step)
                execute(copy)
                advance(step)


def _write_raw_postings(reader: Any, folder: Path) -> None:
    """The terms in order, and each one's (passage, frequency) pairs, across all segments."""
    with ExitStack() as stack:
        text, ends, pairs, pair_ends = (
            stack.enter_context(closing(Output(folder / name)))
            for name in ("terms", "terms_ends", "pairs", "pairs_ends")
        )
        mark = block(ends.write_long(text.size), pair_ends.write_long(pairs.size))
        execute(mark)
        get_terms = f"{_LUCENE}.MultiTerms.getTerms({_LUCENE}.IndexReader, java.lang.String)"
        if (indexed := execute(call(get_terms, reader, FIELD))) is None:
            return
        terms, postings = indexed.iterator(), Variable()
        next_term = call("org.apache.lucene.util.BytesRefIterator.next()", terms)
        open_postings = f"{_LUCENE}.TermsEnum.postings({_LUCENE}.PostingsEnum)"
        execute(
            repeat(
                call("java.util.Objects.nonNull(java.lang.Object)", next_term),
                text.write_bytes(call(f"{_LUCENE}.TermsEnum.term()", terms)),
                postings.set(call(open_postings, terms, postings.value)),
                _copy(
                    postings.value, call(f"{_LUCENE}.PostingsEnum.freq()", postings.value), pairs
                ),
                mark,
            )
        )


def _copy(iterator: Any, value: Any, output: Output) -> Any:
    """A loop that writes (passage, value) for each passage of a `DocIdSetIterator`."""
    return repeat(
        below(call(f"{_ITERATOR}.nextDoc()", iterator), _NO_MORE),
        output.write_int(call(f"{_ITERATOR}.docID()", iterator)),
        output.write_int(value),
    )


def _read_pairs(iterator: Any, value: Any) -> NDArray[np.int32]:
    output = Output()
    execute(_copy(iterator, value, output))
    return np.frombuffer(output.take(), "<i4").reshape(-1, 2)


def _norms(reader: Any) -> NDArray[np.uint8]:
    """Each passage's length as Lucene keeps it, in one byte. Without norms it takes 1."""
    norms = np.ones(reader.maxDoc(), np.uint8)
    for leaf in reader.leaves():
        if (values := leaf.reader().getNormValues(FIELD)) is not None:
            pairs = _read_pairs(values, call(f"{_LUCENE}.NumericDocValues.longValue()", values))
            norms[leaf.docBase + pairs[:, 0]] = pairs[:, 1] & 0xFF
    return norms


def _live(reader: Any) -> NDArray[np.bool_]:
    live = np.ones(reader.maxDoc(), np.bool_)
    for leaf in reader.leaves():
        if (bits := leaf.reader().getLiveDocs()) is not None:
            words = java("org.apache.lucene.util.FixedBitSet").copyOf(bits).getBits()
            flags = np.unpackbits(np.array(words, "<i8").view(np.uint8), bitorder="little")
            live[leaf.docBase : leaf.docBase + bits.length()] = flags[: bits.length()]
    return live
