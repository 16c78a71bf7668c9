"""The retrievers that score by BM25: `lucene` and `rm3` over an index, and `context`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, repeat
from math import log
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from qa_bench.corpus.splitting import sentences, unwrap
from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.retrieval.engine import Boosts, Engine
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.lucene.indexer import analyzer_name
from qa_bench.retrieval.lucene.reader import LuceneSearcher
from qa_bench.retrieval.postings import Numbers
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, option_queries
from qa_bench.retrieval.terms import tokenise
from qa_bench.settings import Settings

_POSTINGS_A_STEP = 8_000_000
_LARGEST_COPY = 2**30
"""In bytes, of an index that another tool built. To copy more would take longer than to search."""
_LINE_END = re.compile(r"(?<![\w,])\n|\n(?![a-z])")
"""A turn of a dialogue or a heading ends with its line. A line wrapped in mid-sentence runs on."""


class BM25Parameters(Settings):
    k1: float = Field(0.9, ge=0, le=1000)
    """BM25's saturation of term frequency."""
    b: float = Field(0.4, ge=0, le=1)
    """BM25's normalisation by passage length."""


class BM25Settings(BM25Parameters):
    engine: Annotated[Literal["auto", "pyserini", "shared"], Settings.NEUTRAL] = "auto"
    """`pyserini` is Lucene itself. `shared` gives the same hits far sooner, and `auto` takes it."""


class _Lexical(Retriever):
    quick = True

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance(libraries=("pyserini",))


class BM25(_Lexical):
    """Lucene's BM25."""

    settings: BM25Settings

    def search(self, queries: Sequence[str], k: int) -> Sequence[Hits]:
        return self._engine.search(queries, k)

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        return self._engine.search_options(questions, k)

    @cached_property
    def _engine(self) -> Engine | LuceneSearcher:
        settings = self.settings
        return open_engine(self.index, self.context.cache, settings.k1, settings.b, settings.engine)


def open_engine(
    index: Index, cache: Cache, k1: float = 0.9, b: float = 0.4, engine: str = "auto"
) -> Engine | LuceneSearcher:
    """What searches the index by BM25. The two give the same hits."""
    if engine == "auto" and index.command is None:
        size = sum(file.stat().st_size for file in index.path.iterdir())
        engine = "pyserini" if size > _LARGEST_COPY else "shared"
    if engine == "pyserini":
        return LuceneSearcher(index.lucene(cache), index.analyzer_name, k1, b)
    return Engine(index.postings(cache), k1, b)


class RM3Settings(BM25Parameters):
    fb_terms: int = Field(10, ge=1, le=1000)
    """How many feedback terms join the query."""
    fb_docs: int = Field(10, ge=1, le=50)
    """How many of BM25's best passages they are drawn from. Anserini reads at most 50."""
    original_query_weight: float = Field(0.5, ge=0, le=1)
    """The share of the weight that the query's own terms keep."""


class RM3(_Lexical):
    """Anserini's RM3: BM25 again, with terms from the best passages added to the query."""

    settings: RM3Settings

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        self._postings = postings = index.postings(self.context.cache)
        self._engine = Engine(postings, self.settings.k1, self.settings.b)
        self._lent: dict[int, dict[int, np.float32]] = {}
        """By passage: its commonest terms, each with its share among them."""

    def search(self, queries: Sequence[str], k: int) -> list[Hits]:
        engine, counts = self._engine, list(map(Counter, self._postings.look_up(queries)))
        first = engine.best(zip(counts, repeat(())), self.settings.fb_docs)
        self._read_terms(list(set(first.passages.tolist()).difference(self._lent)))
        found = zip(first.passages.tolist(), first.scores, strict=True)
        expanded = map(self._expanded, counts, (dict(islice(found, n)) for n in first.sizes))
        return engine.hits(engine.best(zip(expanded, repeat(())), k))

    def _expanded(self, query: Boosts, best: dict[int, np.float32]) -> Boosts:
        """Each step is in 32 bits or in 64 as Anserini has it, since close calls choose terms."""
        relevance: dict[int, Any] = defaultdict(int)
        for passage, score in best.items():
            for term, share in self._lent[passage].items():
                relevance[term] += share * score
        chosen = sorted(sorted(relevance), key=relevance.__getitem__, reverse=True)
        lent = _shares({term: relevance[term] for term in chosen[: self.settings.fb_terms]})
        asked, own = _shares(query), np.float32(self.settings.original_query_weight)
        return {
            term: np.float32(
                float(own * asked.get(term, 0)) + (1 - float(own)) * float(lent.get(term, 0))
            )
            for term in asked.keys() | lent.keys()
        }

    def _read_terms(self, passages: list[int]) -> None:
        """One pass over the postings finds these passages' terms, so no second index is needed."""
        postings, step = self._postings, _POSTINGS_A_STEP
        wanted = np.zeros(len(postings), np.bool_)
        wanted[passages] = True
        places = np.concatenate(
            [
                start + np.flatnonzero(wanted[postings.passages[start : start + step]])
                for start in range(0, len(postings.passages) + 1, step)
            ]
        )
        terms = np.searchsorted(postings.starts, places, "right") - 1
        distinct, repeats = np.unique_counts(terms)
        usable = self._lendable(distinct).repeat(repeats)
        places, terms = places[usable], terms[usable]
        owners, counts = postings.passages[places], postings.frequencies[postings.shape_of[places]]
        order = np.lexsort((-counts, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        commonest = order[ranks < self.settings.fb_terms]
        owners, terms, counts = owners[commonest], terms[commonest], counts[commonest]
        shares = (counts / np.bincount(owners, counts)[owners]).astype(np.float32)
        self._lent.update({passage: {} for passage in passages})
        for passage, term, share in zip(owners.tolist(), terms.tolist(), shares, strict=True):
            self._lent[passage][term] = share

    def _lendable(self, terms: Numbers) -> NDArray[np.bool_]:
        """Anserini's filters. In other languages its a-z would leave nothing."""
        postings = self._postings
        spelling = re.compile("[a-z0-9]{2,20}" if self.index.language == "en" else "(?s).{2,20}")
        spread = (postings.starts[terms + 1] - postings.starts[terms]).astype(np.float32)
        spelt = np.array([bool(spelling.fullmatch(postings.term(t))) for t in terms.tolist()], bool)
        return np.asarray(spelt & (spread / np.float32(postings.live.sum()) <= 0.1))


def _shares(weights: Boosts) -> dict[int, np.float32]:
    total = sum(map(float, weights.values()))
    return {term: np.float32(float(weight) / total) for term, weight in weights.items()}


class ContextSentences(_Lexical):
    """BM25 over the sentences of the question's own reading passage."""

    settings: BM25Parameters
    uses_index = False

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(context=True, language=True)

    @classmethod
    def check_exam(cls, settings: Any, questions: Sequence[Question]) -> list[str]:
        lacking = sum(not question.context.strip() for question in questions)
        if lacking == len(questions):
            raise QABenchError(
                "The retriever `context` searches each question's reading passage, and these "
                "questions have none. Name its column with --columns context=HEADER, or choose "
                "another retriever."
            )
        return [f"There is no reading passage for {lacking} of the questions."] * bool(lacking)

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        return [self._search(question, k) for question in questions]

    def _search(self, question: Question, k: int) -> list[Hits]:
        """Each reading passage is a corpus of its own, so no other question changes a score."""
        lines = _LINE_END.split("\n".join(map(str.strip, question.context.splitlines())))
        texts = [text.strip() for line in lines for text in sentences(unwrap(line))]
        analysis = analyzer_name(self.context.language, ours=True)
        tokens = tokenise(analysis, [*texts, *option_queries([question])])
        weights, passage = self._weights(tokens[: len(texts)]), digest(question.context)[:12]
        found: list[Hits] = []
        for query in tokens[len(texts) :]:
            scores: dict[int, float] = defaultdict(float)
            for term in sorted(query):  # one order of addition, so that the same words tie exactly
                for n, weight in weights.get(term, {}).items():
                    scores[n] += weight
            best = sorted(scores, key=lambda n: (-scores[n], n))[:k]
            source = "reading passage, sentence"
            found.append(
                [Hit(f"{passage}-{n}", texts[n - 1], scores[n], f"{source} {n}") for n in best]
            )
        return found

    def _weights(self, texts: Sequence[list[str]]) -> dict[str, dict[int, float]]:
        """By term, what it adds to each text's score: Lucene's formula, with exact lengths."""
        k1, b = self.settings.k1, self.settings.b
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        for n, terms in enumerate(texts, 1):
            for term in terms:
                counts[term][n] += 1
        size, total = sum(map(bool, texts)), sum(map(len, texts))
        weights = {}
        for term, held in counts.items():
            idf = log(1 + (size - len(held) + 0.5) / (len(held) + 0.5))
            weights[term] = {
                n: idf * tf / (tf + k1 * (1 - b + b * len(texts[n - 1]) * size / total))
                for n, tf in held.items()
            }
        return weights
