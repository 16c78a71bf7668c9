"""Copying a Lucene index into flat arrays, as a stream."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.retrieval.lucene.index import Index, stored_passage
from qa_bench.retrieval.lucene.jvm import java, java_errors
from qa_bench.retrieval.lucene.loops import Output, Variable, below, block, call, execute, repeat

FIELD = "contents"
STORED = ("id", "contents", "raw", "source")

_LUCENE = "org.apache.lucene.index"
_ITERATOR = "org.apache.lucene.search.DocIdSetIterator"
_NO_MORE = 2**31 - 1
_PASSAGES_A_STEP = 50_000
_POSTINGS_A_STEP = 2_000_000


def export_index(index: Index, folder: Path) -> None:
    """Write the files that `Postings` reads."""
    reader = index.reader
    with java_errors(f"Lucene could not copy {index.name} into the cache"):
        _write_stored(reader, folder)
        _write_raw_postings(reader, folder)
        norms, live = _norms(reader), _live(reader)
        statistics = {
            "passages": reader.maxDoc(),
            "with_terms": reader.getDocCount(FIELD),
            "tokens": reader.getSumTotalTermFreq(FIELD),
        }
    statistics["shape_type"] = _encode_postings(folder, norms, live)
    (folder / "statistics.json").write_text(json.dumps(statistics), encoding="utf-8")


def exported_passage(id_: str, contents: str, raw: str, source: str) -> Passage:
    """From the `STORED` fields, where one that is missing is empty."""
    if contents:
        return Passage(id_, contents, source)
    return stored_passage({"id": id_, "raw": raw, "source": source})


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
            for name in ("terms", "term_ends", "pairs", "pair_ends")
        )
        mark = block(ends.write_long(text.size), pair_ends.write_long(pairs.size))
        execute(mark)
        get_terms = f"{_LUCENE}.MultiTerms.getTerms({_LUCENE}.IndexReader, java.lang.String)"
        if (field := execute(call(get_terms, reader, FIELD))) is None:
            return
        terms, postings = field.iterator(), Variable()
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


def _encode_postings(folder: Path, norms: NDArray[np.uint8], live: NDArray[np.bool_]) -> str:
    """Replace each frequency by the number of its shape, and return the type of those numbers.

    A shape is a frequency and a length, `frequency << 8 | norm`. There are few, so `k1` and `b`
    need only a small table. A deleted passage still counts in Lucene's statistics, so its
    postings stay, with a frequency of 0.
    """

    def steps() -> Iterator[tuple[NDArray[np.int32], NDArray[np.int64]]]:
        with (folder / "pairs").open("rb") as stream:
            while raw := stream.read(8 * _POSTINGS_A_STEP):
                passages, frequencies = np.frombuffer(raw, "<i4").reshape(-1, 2).T
                yield (
                    passages,
                    (frequencies.astype(np.int64) << 8 | norms[passages]) * live[passages],
                )

    shapes = np.zeros(1, np.int64)
    for _, found in steps():
        shapes = np.union1d(shapes, found)
    shape_type = "<u2" if len(shapes) <= 2**16 else "<u4"
    with (folder / "passages").open("wb") as numbers, (folder / "shape_of").open("wb") as shape_of:
        for passages, found in steps():
            numbers.write(passages.tobytes())
            shape_of.write(np.searchsorted(shapes, found).astype(shape_type).tobytes())
    (folder / "shapes").write_bytes(shapes.astype("<i8").tobytes())
    (folder / "starts").write_bytes((np.fromfile(folder / "pair_ends", "<i8") // 8).tobytes())
    (folder / "pairs").unlink()
    (folder / "pair_ends").unlink()
    return shape_type
