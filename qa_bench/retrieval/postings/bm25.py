"""Lucene's BM25 for exams: a stem is scored once, and each option adds its own few terms."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, islice, repeat

import numpy as np

from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.passage import Passage
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.numbered import NumberedHits, Numbers, rankings
from qa_bench.retrieval.postings.arrays import Postings
from qa_bench.retrieval.postings.kernels import Integers, Lists, as_anserini, best_passages
from qa_bench.retrieval.postings.terms import Texts, Vocabulary
from qa_bench.retrieval.retriever import Hit, Hits, Ranking, Retriever, cores

MOST_TERMS = 100_000
"""In one query. With an idf of at most 21, a score then fits in 63 bits."""

_IDF_SCALE, _SATURATION_SCALE = 2**19, 2**22
UNIT = 1 / (_IDF_SCALE * _SATURATION_SCALE)
"""The BM25 score that a kernel's 1 stands for."""

_QUESTIONS_A_TASK = 32
_REMEMBERED_PASSAGES = 100_000


class SharedBM25(Retriever):
    """Gives the scores of `LuceneRetriever`. Of passages that tie, it prefers the earlier."""

    def __init__(self, index: Index, cache: Cache, k1: float = 0.9, b: float = 0.4) -> None:
        super().__init__(index)
        self.postings = postings = Postings(index, cache)
        self.vocabulary = Vocabulary(postings, index.analyzer_name)
        # Rounding up keeps a match, however slight, above no match.
        saturation = np.ceil(postings.saturation(k1, b) * _SATURATION_SCALE).astype(np.int64)
        self.lists = Lists(
            postings.starts,
            postings.passages,
            postings.shape_of,
            np.maximum(np.rint(postings.idf() * _IDF_SCALE), 1).astype(np.int64),
            saturation,
            int(saturation.max()),
            len(postings),
        )
        self._passages: dict[int, Passage] = {}

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        texts = self.vocabulary.look_up([text for query in queries for text in ("", query)])
        return list(self._hits(texts, np.arange(0, 2 * len(queries) + 1, 2), k))

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        if not self.vocabulary.word_by_word:
            return super().search_options(questions, k)
        hits = self._hits(*self._texts(questions), k)
        return [list(islice(hits, len(question.options))) for question in questions]

    def _rankings(self, questions: Sequence[Question], k: int, shown: int) -> list[Ranking] | None:
        if not self.vocabulary.word_by_word:
            return None
        found: list[Ranking] = []
        for numbers, scores in self.rank(*self._texts(questions), k):
            numbers, rounded = np.where(scores > 0, numbers, -1), as_anserini(scores, UNIT)
            hits = NumberedHits(numbers, rounded, self.postings.ids, self._remembered)
            found += rankings(
                questions[len(found) : len(found) + _QUESTIONS_A_TASK], hits, k, shown
            )
        return found

    def _texts(self, questions: Sequence[Question]) -> tuple[Texts, Integers]:
        texts = [text for q in questions for text in (q.stem, *[o.text for o in q.options])]
        stems = accumulate((1 + len(question.options) for question in questions), initial=0)
        return self.vocabulary.look_up(texts), np.fromiter(stems, np.int64)

    def rank(self, texts: Texts, stems: Integers, k: int) -> Iterator[tuple[Integers, Integers]]:
        """`best_passages` for a few questions at a time, in order, on all cores."""
        longest = np.diff(texts.ends).max(initial=0)
        if longest > MOST_TERMS:
            raise QABenchError(
                f"A stem or option has {longest:,} terms, and engine=shared takes at most "
                f"{MOST_TERMS:,}. Shorten it, or use engine=pyserini."
            )
        k = max(1, min(k, len(self.postings)))
        step = _QUESTIONS_A_TASK
        tasks = [stems[start : start + step + 1] for start in range(0, len(stems) - 1, step)]
        pool = ThreadPoolExecutor(cores())
        try:
            yield from pool.map(lambda task: best_passages(self.lists, *texts, task, k), tasks)
        finally:
            pool.shutdown(cancel_futures=True)

    def _hits(self, texts: Texts, stems: Integers, k: int) -> Iterator[Hits]:
        for found, scores in self.rank(texts, stems, k):
            taken = scores > 0
            passages = self._remembered(found[taken])
            ids, contents, sources = zip(*passages, strict=True) if passages else ((), (), ())
            fields = zip(
                ids, contents, as_anserini(scores, UNIT)[taken].tolist(), sources, strict=True
            )
            # Three times as fast as calling Hit, which would take longer than the search.
            hits = map(tuple.__new__, repeat(Hit), fields)
            yield from [list(islice(hits, count)) for count in taken.sum(axis=1).tolist()]

    def _remembered(self, numbers: Numbers) -> list[Passage]:
        if len(self._passages) > _REMEMBERED_PASSAGES:
            self._passages = {}
        known, wanted = self._passages, numbers.tolist()
        if new := list(set(wanted).difference(known)):
            known.update(zip(new, self.postings.read(np.array(new)), strict=True))
        return list(map(known.__getitem__, wanted))
