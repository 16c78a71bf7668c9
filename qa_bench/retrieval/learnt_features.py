"""For `learnt`: a search's candidate passages, and what the ranker knows of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from qa_bench.exam import Exam, Question
from qa_bench.files.cache import Cache
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.postings import Numbers
from qa_bench.retrieval.terms import split_sentences

Floats = NDArray[np.floating[Any]]

CANDIDATES = 200
_NEIGHBOURS = 50
_SEEDS = 16
"""How many of the best passages a hop starts from."""
_TINY = 1e-9
_K1, _B = 1.2, 0.75


class Terms(NamedTuple):
    """The distinct terms of a search for stem + option, and masks of those in each part."""

    numbers: Numbers
    stem: NDArray[np.bool_]
    ending: NDArray[np.bool_]
    """The stem's last sentence, which usually asks the question."""
    option: NDArray[np.bool_]


class Corpus:
    """Terms and passages go by their numbers in the postings. Extra terms follow the index's."""

    def __init__(self, index: Index, cache: Cache, extra: Sequence[str]) -> None:
        """The terms of the `extra` texts count too: two questions may share what no passage has."""
        self.postings = postings = index.postings(cache)
        own = list(map(postings.term, postings.terms))
        terms = dict.fromkeys(chain(own, *postings.analyzer.terms(extra)))
        self._numbers = {term: number for number, term in enumerate(terms)}
        more = (0, len(terms) - len(own))
        self.idf = np.pad(postings.idf(), more, constant_values=np.log1p(len(postings)))
        weights = postings.saturation(_K1, _B)[postings.shape_of]
        self.saturation = csr_array(
            (weights, postings.passages, np.pad(postings.starts, more, "edge")),
            shape=(len(terms), len(postings)),
        )
        """`(terms, passages)`: what BM25 multiplies a term's idf by."""
        self.holds = self.saturation.T.tocsr().sign()
        """`(passages, terms)`, of ones."""
        self.norms = np.sqrt(self.holds @ self.idf**2) + 1e-9
        sentences = postings.sentences(cache)
        bounds, stream = sentences.ends[sentences.firsts], np.append(sentences.terms, -1)
        self.edges = np.where(np.diff(bounds), stream[[bounds[:-1], bounds[1:] - 1]], -1)
        """`(2, passages)`: each one's first and last term, or -1."""

    def terms(self, searches: Sequence[tuple[str, str]]) -> list[Terms]:
        """For each stem and option."""
        texts = [
            text
            for stem, option in searches
            for text in (stem, "".join(split_sentences(stem)[-1:]), option)
        ]
        known = self._numbers
        found = [
            [known[t] for t in text if t in known] for text in self.postings.analyzer.terms(texts)
        ]
        terms = []
        for parts in zip(found[::3], found[1::3], found[2::3], strict=True):
            numbers = np.array(sorted({*chain(*parts)}), np.int64)
            terms.append(Terms(numbers, *(np.isin(numbers, part) for part in parts)))
        return terms

    def numbers(self, ids: Iterable[str]) -> dict[str, int]:
        """The numbers of the passages with these ids."""
        wanted, live = set(ids), np.flatnonzero(np.diff(self.holds.indptr))
        return {id_: n for n in live.tolist() if (id_ := self.postings.id(n)) in wanted}


class Lenders:
    """The training questions that have evidence, each taken with its right answer."""

    def __init__(self, train: Exam, corpus: Corpus) -> None:
        number = corpus.numbers(gold.doc for each in train.gold.values() for gold in each)
        gold = [
            sorted({number[g.doc] for g in train.gold[q.id] if g.doc in number and g.grade > 0})
            for q in train.questions
        ]
        self.terms = corpus.terms(answered(train))
        self.gold = _ones(gold, len(corpus.postings))
        """`(lenders, passages)`"""
        self.lent_by = self.gold.T.tocsr()
        self.evidence = (self.gold @ corpus.holds).sign()
        """`(lenders, terms)`: the terms of their gold passages."""
        self.in_evidence = self.evidence.T.tocsr()
        self.in_question, self.in_answer = (
            _ones(rows, len(corpus.idf)).T.tocsr()
            for rows in ([t.numbers for t in self.terms], [t.numbers[t.option] for t in self.terms])
        )
        """`(terms, lenders)`, as `in_evidence` is."""
        self.idf = np.log((len(gold) + 2) / (np.diff(self.in_question.indptr) + 1))
        self.norms = [
            np.sqrt(self.idf**2 @ part) + 1e-9
            for part in (self.in_question, self.in_answer, self.in_evidence)
        ]
        self._by_stem = defaultdict(list)
        for row, question in enumerate(train.questions):
            answers = {_plain(option.text) for option in train.right(question)}
            self._by_stem[_plain(question.stem)].append((row, answers))

    def __len__(self) -> int:
        return len(self.terms)

    def same(self, question: Question) -> list[int]:
        """Those that may be this very question: its stem, with an answer that it offers too."""
        offered = {_plain(option.text) for option in question.options}
        alike = self._by_stem.get(_plain(question.stem), ())
        return [row for row, right in alike if right & offered or not (right and offered)]


def answered(train: Exam) -> list[tuple[str, str]]:
    """Each question's stem and right answer."""
    return [(q.stem, " ".join(o.text for o in train.right(q))) for q in train.questions]


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _ones(rows: Sequence[Any], width: int) -> Any:
    columns = np.fromiter(chain(*rows), np.int64)
    ends = list(accumulate(map(len, rows), initial=0))
    return csr_array((np.ones(len(columns)), columns, ends), shape=(len(rows), width))


class Candidates:
    """The passages worth ranking for one stem + option. The `hidden` lenders count for nothing."""

    def __init__(
        self, corpus: Corpus, lenders: Lenders, terms: Terms, hidden: Sequence[int], k: int = 0
    ) -> None:
        self._corpus, self._lenders, self._terms = corpus, lenders, terms
        self._open = np.ones(len(lenders))
        self._open[list(hidden)] = 0
        # Each is (terms, lenders).
        asked, answered, explained = (
            part[terms.numbers].toarray() * self._open
            for part in (lenders.in_question, lenders.in_answer, lenders.in_evidence)
        )
        # How often a question's term is in its evidence too: "which" hardly ever, "magnet" always.
        self._need = ((asked * explained).sum(1) + 1) / (asked.sum(1) + 2)
        weights = lenders.idf[terms.numbers] ** 2
        likeness = [
            w @ part / norms / (np.sqrt(w.sum()) + _TINY)
            for w, part, norms in (
                (weights * self._need * (1 + terms.option), asked, lenders.norms[0]),
                (weights * terms.stem, asked, lenders.norms[0]),
                (weights * terms.option, answered, lenders.norms[1]),
                (weights * self._need * (1 + terms.option), explained, lenders.norms[2]),
            )
        ]
        saturation = corpus.saturation[terms.numbers]
        first = self._first_pass(saturation, likeness[0])
        found = _best(first, max(k, CANDIDATES))
        self.passages, self.rest = found[:CANDIDATES], found[CANDIDATES:]
        """By the first pass, best first. Those in `rest` are only there to make up `k`."""
        self.first_chances: Floats = 0.7 / (1 + np.arange(len(self.passages)) / 3) ** 1.5
        if len(found):
            holds, lent_by = corpus.holds[self.passages], lenders.lent_by[self.passages]
            self._own = _table(
                _logarithm(first[self.passages]),
                *self._matching(saturation[:, self.passages].toarray().T, holds),
                *self._lending(likeness, asked, holds, lent_by),
            )

    def features(self, chances: Floats) -> Floats:
        """`(passages, features)`, given each passage's chance by the round before."""
        return np.hstack([self._own, _table(*self._hops(chances))])

    def _first_pass(self, saturation: Any, likeness: Floats) -> Floats:
        """`(all passages,)`: shared words, plus what is lent, plus a hop from the best by those."""
        corpus, lenders, terms = self._corpus, self._lenders, self._terms
        weights = corpus.idf[terms.numbers] ** 2 * self._need * (1 + terms.option)
        words = _scaled(weights @ saturation.sign() / corpus.norms)
        score = words + 0.7 * np.sqrt(_scaled(lenders.lent_by @ likeness**3))
        seeds = _best(score, _SEEDS)
        trust = score[seeds] / (1 + np.arange(len(seeds)))
        bag = trust @ corpus.holds[seeds]
        bag[terms.numbers] = 0
        new = np.flatnonzero(bag)
        hop = (np.sqrt(bag[new]) * corpus.idf[new] ** 2) @ corpus.saturation[new].sign()
        return np.asarray(score + 0.4 * _scaled(hop / corpus.norms))

    def _matching(self, saturation: Floats, holds: Any) -> Iterator[Any]:
        """The words that a passage shares with the search."""
        corpus, terms, need = self._corpus, self._terms, self._need
        idf, shared = corpus.idf[terms.numbers], np.sign(saturation)
        lengths, norms = np.diff(holds.indptr), corpus.norms[self.passages]
        for part in (np.ones(len(idf)), need, terms.stem * need, terms.ending, terms.option):
            bm25 = saturation @ (idf * part)
            yield _scaled(bm25)
            yield shared @ (idf * part) / (idf @ part + _TINY)
            yield shared @ (idf**2 * part) / norms**2
            yield (shared * part * need).max(1, initial=0)
        yield np.log1p(saturation @ idf)
        yield (shared * idf).max(1, initial=0)
        yield from np.log1p([shared.sum(1), lengths, lengths - shared.sum(1), norms])
        yield np.minimum(shared @ (need * ~terms.option), shared @ (need * ~terms.stem))
        for edge in corpus.edges[:, self.passages]:
            at = edge[:, None] == terms.numbers
            yield from (at @ need, at @ terms.option)
        yield from np.log1p([terms.stem.sum(), terms.option.sum()])

    def _lending(
        self, likeness: Sequence[Floats], asked: Floats, holds: Any, lent_by: Any
    ) -> Iterator[Any]:
        """How like the search are the training questions that have a passage as evidence."""
        terms, uses = self._terms, lent_by @ self._open
        yield from (np.log1p(uses), uses > 0)
        for like in likeness:
            yield like.max()
            yield _row_max(lent_by, like[lent_by.indices])
            yield lent_by @ like / (uses + 1)
            for power in (2, 6):
                yield np.sqrt(lent_by @ like**power / ((like**power).sum() + _TINY))
        # (passages, terms): of the lenders that ask with a term, the share that lend a passage.
        together = lent_by @ asked.T
        share = together / (asked.sum(1) + 2)
        shared = holds[:, terms.numbers].toarray()
        for part in (1, terms.option, shared):
            yield np.sqrt((share * part).max(1, initial=0))
            yield np.sqrt((share * part) @ self._need / (self._need.sum() + _TINY))
        yield (together / (uses[:, None] + 1)).max(1, initial=0)
        yield np.log1p((shared * asked.sum(1)).max(1, initial=0))
        near = _best(likeness[0], _NEIGHBOURS)
        weights = likeness[0][near] ** 3
        expected = weights / (weights.sum() + _TINY) @ self._lenders.evidence[near]
        yield from self._covered(holds, np.sqrt(expected[holds.indices]))

    def _hops(self, chances: Floats) -> Iterator[Any]:
        """How a passage goes with the others that are likely to be evidence."""
        corpus, terms = self._corpus, self._terms
        holds, lent_by = corpus.holds[self.passages], self._lenders.lent_by[self.passages]
        ranks = np.argsort(np.argsort(-chances, kind="stable"))
        yield from (_logarithm(chances), chances, np.log1p(ranks), chances.max())
        yield np.log1p(chances.sum())

        # For each term of each passage: the chance that some other passage of the evidence has it.
        absent = np.log1p(-0.99 * chances) * (ranks < 2 * _SEEDS)
        own = np.repeat(absent, np.diff(holds.indptr))
        elsewhere = -np.expm1((absent @ holds)[holds.indices] - own)
        searched = np.zeros(len(corpus.idf))
        searched[terms.numbers] = self._need
        need = searched[holds.indices]
        yield from self._covered(holds, np.maximum(elsewhere, need > 0))
        yield from self._covered(holds, elsewhere * (need == 0))
        yield from self._covered(holds, elsewhere * need)
        yield from self._covered(holds, (1 - elsewhere) * need)

        # Each is (passages, seeds), and no seed vouches for itself.
        seeds = np.argsort(ranks)[:_SEEDS]
        trust = chances[seeds] * (np.arange(len(chances))[:, None] != seeds)
        seed_lenders = lent_by[seeds].toarray() * self._open
        together, uses = lent_by @ seed_lenders.T, lent_by @ self._open
        norms = corpus.norms[self.passages]
        cosine = (holds @ holds[seeds].multiply(corpus.idf**2).T).toarray()
        cosine /= np.outer(norms, norms[seeds])
        for link in (
            together / (uses[seeds] + 1),
            together / (uses[:, None] + 1),
            cosine,
            cosine**3,
        ):
            yield np.sqrt((link * trust).sum(1))
            yield np.sqrt((link * trust).max(1))
        yield (cosine * (ranks[:, None] > ranks[seeds])).max(1)
        like = chances[seeds] @ seed_lenders / np.sqrt(np.diff(self._lenders.gold.indptr) + 1)
        yield np.sqrt(lent_by @ like**3 / ((like**3).sum() + _TINY))

    def _covered(self, holds: Any, values: Floats) -> Iterator[Floats]:
        """Sums up each passage by a value for each of its terms. None is without terms."""
        idf, starts = self._corpus.idf[holds.indices], holds.indptr[:-1]
        yield np.add.reduceat(values * idf, starts) / np.add.reduceat(idf, starts)
        yield np.minimum.reduceat(values, starts)
        yield np.maximum.reduceat(values * idf, starts)
        for edge in self._corpus.edges[:, self.passages]:
            at = holds.indices == np.repeat(edge, np.diff(holds.indptr))
            yield np.add.reduceat(values * at, starts)


def _best(scores: Floats, count: int) -> Numbers:
    """The places of the highest scores above 0, best first. Of equals, the earlier."""
    bar = np.partition(scores, -count)[-count] if count < len(scores) else 0
    places = np.flatnonzero(scores >= max(bar, _TINY))
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _scaled(scores: Floats) -> Floats:
    return np.asarray(scores / (scores.max(initial=0) + _TINY))


def _logarithm(scores: Floats) -> Floats:
    return np.asarray(np.log(scores + 1e-4))


def _row_max(matrix: Any, values: Floats) -> Floats:
    """The largest of each row's `values`, which stand for its entries; 0 for an empty row."""
    most = np.maximum.reduceat(np.append(values, 0), matrix.indptr[:-1])
    return np.where(np.diff(matrix.indptr), most, 0)


def _table(*columns: Any) -> Floats:
    """The first column gives the length. A later one may be one number for all rows."""
    table = np.empty((len(columns[0]), len(columns)), np.float32)
    for place, column in enumerate(columns):
        table[:, place] = column
    return table
