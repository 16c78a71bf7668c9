"""An index as memory-mapped arrays, which are read, and for English written, without Java."""

import json
import mmap
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, lru_cache
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qa_bench.files.cache import Cache
from qa_bench.passage import Passage
from qa_bench.progress import progress
from qa_bench.retrieval.lucene.reader import STORED, LuceneReader, stored_passage
from qa_bench.retrieval.terms import REMEMBERED_WORDS, Analyzer, english_words, split_sentences

FORMAT = 2
UNKNOWN = -1
"""The number of a term that the index lacks."""

Numbers = NDArray[np.integer[Any]]
_Step = tuple[Numbers | slice, Numbers, Numbers]
"""Some postings: their places among all, their passages and their shapes."""

_REMEMBERED = 100_000
_PASSAGES_A_STEP = 2000
_POSTINGS_A_STEP = 2_000_000
_LENGTHS = np.array([*range(32), *(24 + ((8 + n % 8) << n // 8) for n in range(224))])
"""By the one byte, or norm, that Lucene keeps of a passage's length (`SmallFloat.byte4ToInt`)."""


class Sentences(NamedTuple):
    """Sentence `s` is `terms[ends[s] : ends[s + 1]]`. Passage `p`'s first is `firsts[p]`."""

    terms: NDArray[np.int32]
    ends: NDArray[np.int64]
    firsts: NDArray[np.int64]


class Postings:
    """Terms and passages go by number: terms in the order of their bytes, passages in the corpus's.

    Term `t` has the postings from `starts[t]` to `starts[t + 1]` of `passages` and `shape_of`.
    A shape is a pair of `frequencies` and `lengths`. There are few, so `k1` and `b` need only a
    small table. A deleted passage still counts in Lucene's statistics, so its postings stay, with
    a frequency of 0.
    """

    def __init__(self, folder: Path, identity: str, analyzer: Analyzer) -> None:
        self.identity, self.analyzer = identity, analyzer
        statistics = json.loads((folder / "statistics.json").read_bytes())
        self._with_terms: int = statistics["with_terms"]
        self.mean_length: float = max(statistics["tokens"], 1) / max(self._with_terms, 1)
        self.starts = _array(folder / "starts", "<i8")
        self.passages = _array(folder / "passages", "<u4")
        shapes = _array(folder / "shapes", "<i8")
        self.shape_of = _array(folder / "shape_of", _shape_type(shapes))
        self.frequencies, self.lengths = shapes >> 8, _LENGTHS[shapes & 0xFF]
        self.live = _array(folder / "live", "?")
        self.by_id = _array(folder / "by_id", "<u4")
        """The passages in the order of their ids, by which Anserini breaks ties."""
        self.terms = range(len(self.starts) - 1)
        self.term, self._stored = _texts(folder / "terms"), _texts(folder / "stored")
        self.passage = lru_cache(_REMEMBERED)(self._passage)
        self.number = lru_cache(_REMEMBERED)(self._number)

    def __len__(self) -> int:
        """How many passages there are, deleted ones included."""
        return len(self.live)

    def id(self, number: int) -> str:
        return self._stored(len(STORED) * number)

    def read(self, numbers: Iterable[int]) -> Iterator[Passage]:
        return map(self._passage, numbers)

    def find(self, ids: Iterable[str]) -> dict[str, Passage]:
        order, found = self.by_id.data.cast("B").cast("I"), {}
        for id_ in ids:
            place = bisect_left(order, id_, key=self.id)
            if place < len(order) and self.id(order[place]) == id_:
                found[id_] = self._passage(order[place])
        return found

    def look_up(self, texts: Sequence[str]) -> list[list[int]]:
        """The numbers of each text's terms, in their order."""
        return [list(map(self.number, terms)) for terms in self.analyzer.terms(texts)]

    def idf(self) -> NDArray[np.float64]:
        """Lucene's inverse document frequency, `(terms,)`."""
        counts = np.diff(self.starts)
        return np.asarray(np.log1p((self._with_terms - counts + 0.5) / (counts + 0.5)))

    def saturation(self, k1: float, b: float) -> NDArray[np.float64]:
        """What BM25 multiplies a term's idf by, `(shapes,)`, from 0 to 1."""
        damping = k1 * (1 - b + b * self.lengths / self.mean_length)
        return np.asarray(self.frequencies / np.maximum(self.frequencies + damping, 1))

    def sentences(self, cache: Cache) -> Sentences:
        """Each passage's terms in their order. One whose text is not stored has no sentences."""
        folder = cache.folder("sentences", [FORMAT, self.identity], self._write_sentences)
        files = (folder / name for name in Sentences._fields)
        return Sentences(*map(_array, files, ("<i4", "<i8", "<i8")))

    @cached_property
    def id_ranks(self) -> NDArray[np.int64]:
        """Each passage's place in `by_id`."""
        ranks = np.empty(len(self), np.int64)
        ranks[self.by_id] = np.arange(len(self))
        return ranks

    def _passage(self, number: int) -> Passage:
        first = len(STORED) * number
        return stored_passage(*map(self._stored, range(first, first + len(STORED))))

    def _number(self, term: str) -> int:
        place = bisect_left(self.terms, term, key=self.term)
        return place if place in self.terms and self.term(place) == term else UNKNOWN

    def _write_sentences(self, folder: Path) -> None:
        analyzer = Analyzer(self.analyzer.name)  # the corpus's words would fill the kept file
        stream = self.read(range(len(self)))
        with ExitStack() as stack:
            terms, ends, firsts = (
                stack.enter_context((folder / name).open("wb")) for name in Sentences._fields
            )
            advance = stack.enter_context(progress("Reading sentences", len(self), "passages"))
            ends.write(bytes(8))
            firsts.write(bytes(8))
            while passages := [split_sentences(p.text) for p in islice(stream, _PASSAGES_A_STEP)]:
                found = analyzer.terms(list(chain(*passages)))
                firsts.write(_ends(passages, ends.tell() // 8 - 1).tobytes())
                ends.write(_ends(found, terms.tell() // 4).tobytes())
                terms.write(np.fromiter(map(self.number, chain(*found)), "<i4").tobytes())
                advance(len(passages))


class PostingsWriter:
    """Makes of English passages just what `export_postings` would make of their Lucene index.

    Each batch's postings wait on disk, so memory grows only with the terms and the ids.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._analyzer = folder, Analyzer("en")
        self._terms: dict[str, int] = defaultdict(count().__next__)
        """Numbered as they come."""
        self._passages = self._with_terms = self._tokens = self._batches = 0
        self._counts = np.zeros(0, np.int64)
        """How many passages have each term."""
        self._word_ends: Numbers
        self._word_terms: Numbers
        self._forget_words()

    def add(self, batch: Sequence[Passage]) -> None:
        fields = [text for p in batch for text in (p.id, p.text, "", p.source)]
        _append_texts(self._folder / "stored", fields)
        terms, owners = self._analyse([passage.text for passage in batch])
        lengths = np.bincount(owners, minlength=len(batch))
        norms = np.searchsorted(_LENGTHS, lengths, "right") - 1
        pairs, frequencies = np.unique(terms << 32 | owners, return_counts=True)
        terms, owners = pairs >> 32, pairs & 0xFFFFFFFF
        held, sizes = np.unique(terms, return_counts=True)
        self._counts = np.pad(self._counts, (0, len(self._terms) - len(self._counts)))
        # Each posting's place in its term's list, after those of earlier batches.
        places = _ranges(self._counts[held], sizes)
        self._counts[held] += sizes
        rows = np.array([terms, places, owners + self._passages, frequencies << 8 | norms[owners]])
        with (self._folder / "batches").open("ab") as file:
            np.save(file, rows.astype(np.min_scalar_type(rows.max(initial=0))))
        self._batches += 1
        self._passages += len(batch)
        self._with_terms += int(np.count_nonzero(lengths))
        self._tokens += int(lengths.sum())

    def finish(self) -> None:
        folder, terms = self._folder, sorted(self._terms)
        _append_texts(folder / "terms", terms)
        order = np.fromiter(map(self._terms.__getitem__, terms), np.intp)
        starts = np.append(0, self._counts[order].cumsum())
        start_of = starts[np.argsort(order)]

        def steps() -> Iterator[_Step]:
            with (folder / "batches").open("rb") as file:
                for _ in range(self._batches):
                    terms, places, passages, shapes = np.load(file).astype(np.int64)
                    yield start_of[terms] + places, passages, shapes

        live = np.ones(self._passages, np.bool_)
        _write_lists(folder, starts, steps, live, self._with_terms, self._tokens)
        (folder / "batches").unlink()

    def _analyse(self, texts: Sequence[str]) -> tuple[Numbers, Numbers]:
        """Every token's term, and its place among the texts. Only new words cost any Python."""
        if len(self._words) > REMEMBERED_WORDS:
            self._forget_words()
        known, number = len(self._words), self._words.__getitem__
        rows = [list(map(number, english_words(text))) for text in texts]
        sizes = list(map(len, rows))
        numbers = np.fromiter(chain.from_iterable(rows), np.intp, sum(sizes))
        new = list(islice(reversed(self._words), len(self._words) - known))[::-1]
        found = self._analyzer.analyse(list(map(bytes.decode, new)))
        terms = np.fromiter(map(self._terms.__getitem__, chain.from_iterable(found)), np.int64)
        self._word_ends = np.append(self._word_ends, _ends(found, self._word_ends[-1]))
        self._word_terms = np.append(self._word_terms, terms)
        firsts = self._word_ends[numbers]
        counts = self._word_ends[numbers + 1] - firsts
        owners = np.arange(len(texts)).repeat(sizes).repeat(counts)
        return self._word_terms[_ranges(firsts, counts)], owners

    def _forget_words(self) -> None:
        """Word `w` has the terms from `_word_ends[w]` to `_word_ends[w + 1]` of `_word_terms`."""
        self._words: dict[bytes, int] = defaultdict(count().__next__)
        self._word_ends, self._word_terms = np.zeros(1, np.int64), np.zeros(0, np.int64)


def export_postings(lucene: LuceneReader, folder: Path) -> None:
    """Copy a Lucene index, as a stream."""
    folder.mkdir(exist_ok=True)
    norms, live, with_terms, tokens = lucene.export(folder)

    def steps() -> Iterator[_Step]:
        with (folder / "pairs").open("rb") as stream:
            while raw := stream.read(8 * _POSTINGS_A_STEP):
                passages, frequencies = np.frombuffer(raw, "<i4").reshape(-1, 2).T
                shapes = (frequencies.astype(np.int64) << 8 | norms[passages]) * live[passages]
                end = stream.tell() // 8
                yield slice(end - len(passages), end), passages, shapes

    starts = np.fromfile(folder / "pairs_ends", "<i8") // 8
    _write_lists(folder, starts, steps, live, with_terms, tokens)
    (folder / "pairs").unlink()
    (folder / "pairs_ends").unlink()


def _write_lists(
    folder: Path,
    starts: Numbers,
    steps: Callable[[], Iterator[_Step]],
    live: NDArray[np.bool_],
    with_terms: int,
    tokens: int,
) -> None:
    """All but the texts. In `steps`, a shape is `frequency << 8 | norm`."""
    shapes = np.zeros(1, np.int64)
    for *_, found in steps():
        shapes = np.unique_counts(np.append(shapes, found)).values  # a plain `unique` is slower
    all_passages = _new_array(folder / "passages", "<u4", starts[-1])
    shape_of = _new_array(folder / "shape_of", _shape_type(shapes), starts[-1])
    numbers = np.zeros(shapes[-1] + 1, shape_of.dtype)  # pages that stay zero take no memory
    numbers[shapes] = np.arange(len(shapes))
    for places, passages, found in steps():
        all_passages[places], shape_of[places] = passages, numbers[found]
    ids = list(map(_texts(folder / "stored"), range(0, len(STORED) * len(live), len(STORED))))
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__), "<u4")
    for name, array in {"shapes": shapes, "starts": starts, "live": live, "by_id": by_id}.items():
        (folder / name).write_bytes(array.tobytes())
    statistics = {"with_terms": with_terms, "tokens": tokens}
    (folder / "statistics.json").write_text(json.dumps(statistics), encoding="utf-8")


def _shape_type(shapes: Numbers) -> str:
    return "<u2" if len(shapes) <= 2**16 else "<u4"


def _ranges(firsts: Numbers, sizes: Numbers) -> Numbers:
    """`range(first, first + size)` for each pair, end to end."""
    return np.asarray(np.arange(sizes.sum()) + (firsts + sizes - sizes.cumsum()).repeat(sizes))


def _ends(items: Sequence[Sequence[object]], start: int) -> Numbers:
    return np.asarray(start + np.cumsum(list(map(len, items)), dtype="<i8"))


def _append_texts(path: Path, texts: Iterable[str]) -> None:
    encoded = [text.encode(errors="replace") for text in texts]
    with path.open("ab") as data, Path(f"{path}_ends").open("ab") as ends:
        ends.write(bytes(0 if ends.tell() else 8) + _ends(encoded, data.tell()).tobytes())
        data.write(b"".join(encoded))


def _texts(path: Path) -> Callable[[int], str]:
    """Reads one of the texts that lie end to end in a file, by its number."""
    data, ends = _mapped(path), memoryview(_mapped(Path(f"{path}_ends"))).cast("q")
    return lambda number: data[ends[number] : ends[number + 1]].decode()


def _array(path: Path, type_: str) -> NDArray[Any]:
    return np.frombuffer(_mapped(path), type_)


def _new_array(path: Path, type_: str, size: int) -> NDArray[Any]:
    """Its zeros are written first, since a mapped file that meets a full disk ends the process."""
    with path.open("wb") as file:
        for start in range(0, size, _POSTINGS_A_STEP):
            file.write(np.zeros(min(_POSTINGS_A_STEP, size - start), type_).data)
    return np.asarray(np.memmap(path, type_)) if size else np.zeros(0, type_)


def _mapped(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
