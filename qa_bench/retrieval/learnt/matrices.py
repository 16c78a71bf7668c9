"""The corpus and the training questions as sparse matrices over the index's terms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from qa_bench.exam import Exam, Question
from qa_bench.files.cache import Cache
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.lucene.tokens import tokenise
from qa_bench.retrieval.postings.arrays import Postings
from qa_bench.retrieval.postings.sentences import open_sentences, split_sentences

Floats = NDArray[np.floating[Any]]
Numbers = NDArray[np.integer[Any]]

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
        self.postings = postings = Postings(index, cache)
        self._analyzer = index.analyzer_name
        packed = postings.terms.tobytes()
        own = [packed[a:b].decode() for a, b in pairwise(postings.term_ends.tolist())]
        terms = dict.fromkeys(chain(own, *tokenise(self._analyzer, extra)))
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
        sentences = open_sentences(postings, self._analyzer, cache)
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
        found = [[known[t] for t in text if t in known] for text in tokenise(self._analyzer, texts)]
        terms = []
        for parts in zip(found[::3], found[1::3], found[2::3], strict=True):
            numbers = np.array(sorted({*chain(*parts)}), np.int64)
            terms.append(Terms(numbers, *(np.isin(numbers, part) for part in parts)))
        return terms

    def numbers(self, ids: Iterable[str]) -> dict[str, int]:
        """The numbers of the passages with these ids."""
        wanted, live = set(ids), np.flatnonzero(np.diff(self.holds.indptr))
        return {
            passage.id: number
            for some in np.array_split(live, len(live) // 10_000 + 1)
            for number, passage in zip(some.tolist(), self.postings.read(some), strict=True)
            if passage.id in wanted
        }


class Lenders:
    """The training questions that have evidence, each taken with its right answer."""

    def __init__(self, train: Exam, corpus: Corpus) -> None:
        number = corpus.numbers(gold.doc for each in train.gold.values() for gold in each)
        gold = [
            sorted({number[g.doc] for g in train.gold[q.id] if g.doc in number})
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
        offered = {_plain(option.text) for option in question.options if option.label}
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
