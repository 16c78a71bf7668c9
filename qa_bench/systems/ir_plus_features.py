"""The features of `ir-plus`: from the question, from the corpus, and from the training exam."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, islice
from math import log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.progress import log, progress
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.postings import UNKNOWN
from qa_bench.retrieval.retriever import Hit, Hits, cores
from qa_bench.retrieval.terms import split_sentences
from qa_bench.systems.ir_plus_kernels import (
    MEASURES,
    MOST_TERMS,
    Corpus,
    Floats,
    Integers,
    Queries,
    clustering,
    measure,
)

FORM = tuple(
    f"form {name}"
    for name in (
        *("letters", "terms", "own terms", "no own term", "unknown term"),
        *("own weight", "heaviest", "lightest", "share in stem", "echo", "echo of last sentence"),
        *("share in others", "likeness to another"),
    )
)

_EARLIER_SENTENCES = 0.6
_LONGEST_PHRASE = 300
_NEGATED = re.compile(
    r"\b(NOT|EXCEPT|LEAST|FALSE|except\W*$|least likely)"
    r"|^(Which|What)\b( \w+){0,4} ((is|are|does|do|would|will) not|is (false|incorrect))\b"
    r"|(不正确|错误)的|不属于|不包括"
)
_NEGATION = -0.25
_QUESTIONS_A_TASK = 64
_REMEMBERED_QUESTIONS = 20_000
FEATURES = (*MEASURES, *(f"{name}, relative" for name in MEASURES), *FORM)
PRECEDENTS = tuple(
    f"training {name}"
    for name in (
        *("right", "wrong", "vote broad", "vote narrow"),
        *("option broad", "option narrow", "option frequency", "fact top 1", "fact top 3"),
    )
)

_PAIRS_A_STEP = 4_000_000


@dataclass(frozen=True)
class QuestionTerms:
    """A question's terms in their order, `UNKNOWN` among them."""

    question: Question
    stem: list[int]
    last_sentence: list[int]
    options: list[list[int]]

    @cached_property
    def negated(self) -> bool:
        """Whether it asks for the option that does not fit."""
        return bool(_NEGATED.search(_last_sentence(self.question.stem)))

    @cached_property
    def option_counts(self) -> Counter[int]:
        return Counter(term for option in self.options for term in set(option) - {UNKNOWN})

    @cached_property
    def given(self) -> set[int]:
        """The terms that cannot tell options apart: the stem's, and those that all options have."""
        shared = {term for term, n in self.option_counts.items() if n == len(self.options)}
        return (shared | set(self.stem)) - {UNKNOWN}

    @cached_property
    def own(self) -> list[list[int]]:
        return [sorted(set(option) - self.given - {UNKNOWN}) for option in self.options]


def make_queries(analysed: Sequence[QuestionTerms], weights: Floats) -> Queries:
    """The stem's last sentence weighs most, and an option's term the less, the more share it."""
    queries, phrases = [], []
    for asked in analysed:
        size, counts = len(asked.options), asked.option_counts
        earlier = {t for t in set(asked.stem) - set(asked.last_sentence) if counts[t] < size}
        factors = [{t: _EARLIER_SENTENCES if t in earlier else 1 for t in asked.given}]
        factors += [{t: ((size - counts[t]) / (size - 1)) ** 0.5 for t in o} for o in asked.own]
        for query in factors:
            weighed = ((weights.item(term) * factor, term) for term, factor in query.items())
            queries.append(sorted(weighed, reverse=True)[:MOST_TERMS])
        phrases += [text[-_LONGEST_PHRASE:] for text in (asked.stem, *asked.options)]
    return Queries(
        np.array([term for query in queries for _, term in query], np.int32),
        np.array([weight for query in queries for weight, _ in query], np.float64),
        np.array([0, *accumulate(map(len, queries))], np.int64),
        np.array([term for phrase in phrases for term in phrase], np.int32),
        np.array([0, *accumulate(map(len, phrases))], np.int64),
        np.array([0, *accumulate(1 + len(asked.options) for asked in analysed)], np.int64),
    )


def form(asked: QuestionTerms, idf: Floats) -> list[list[float]]:
    """`(options, FORM)`: an option's length, and what it shares with the stem and the others."""
    counts, size = asked.option_counts, len(asked.options)
    stem, last = set(asked.stem), set(asked.last_sentence)
    sets = [set(option) for option in asked.options]
    rows = []
    for place, terms in enumerate(sets):
        known = {term: idf.item(term) for term in sorted(terms - {UNKNOWN})}
        own, total = [known[term] for term in asked.own[place]], sum(known.values()) + 1e-9
        echoes = {term: w for term, w in known.items() if term in stem and counts[term] < size}
        others = sets[:place] + sets[place + 1 :]
        rows.append(
            [
                log1p(len(asked.question.options[place].text)),
                log1p(len(asked.options[place])),
                log1p(len(own)),
                not own,
                UNKNOWN in terms,
                log1p(sum(own)),
                max(own, default=0),
                min(own, default=0),
                sum(w for term, w in known.items() if term in stem) / total,
                log1p(sum(echoes.values())),
                log1p(sum(w for term, w in echoes.items() if term in last)),
                sum(w * (counts[term] - 1) for term, w in known.items()) / total / (size - 1),
                max(len(terms & other) / max(len(terms | other), 1) for other in others),
            ]
        )
    return rows


def _last_sentence(stem: str) -> str:
    return (split_sentences(stem.strip()) or [""])[-1]


class Links(NamedTuple):
    """One question's features, and by option the passages that best link it to the stem."""

    asked: QuestionTerms
    form: Floats
    measures: Floats
    passages: Integers
    scores: Floats

    def features(self, spreads: Floats) -> Floats:
        """`(options, FEATURES)`. `spreads` are the measures' usual spreads within a question."""
        centred = self.measures - self.measures.mean(axis=0)
        relative = centred / np.sqrt(centred.var(axis=0) + 0.1 * spreads**2 + 1e-12)
        sign = _NEGATION if self.asked.negated else 1
        return np.hstack([sign * centred, sign * relative, self.form])


class Linker:
    def __init__(self, index: Index, cache: Cache) -> None:
        self.postings = postings = index.postings(cache)
        sentences = postings.sentences(cache)
        if len(postings.terms) and not len(sentences.terms):
            log.warning("Warning: %s stores no text, so ir-plus can read no sentences.", index.name)
        self._idf = postings.idf()
        # Words of a topic come in runs. Words of an exam's wording, such as "likely", do not.
        topicality = clustering(postings.starts, postings.passages, len(postings)).clip(0.02, 1)
        self.weights: Floats = self._idf * np.sqrt(topicality / 0.3)
        self._corpus = Corpus(
            postings.starts,
            postings.passages,
            postings.shape_of,
            postings.saturation(k1=0.9, b=0.4),
            sentences,
            self.weights,
            len(postings),
        )

    def read(self, questions: Sequence[Question]) -> list[QuestionTerms]:
        texts = [
            text
            for q in questions
            for text in (q.stem, _last_sentence(q.stem), *(option.text for option in q.options))
        ]
        lists = iter(self.postings.look_up(texts))
        return [
            QuestionTerms(q, next(lists), next(lists), list(islice(lists, len(q.options))))
            for q in questions
        ]

    def link(self, questions: Sequence[Question]) -> list[Links]:
        known = _remembered(self.postings.identity)
        found = {q: links for q in questions if (links := known.get(q))}
        analysed = self.read([q for q in dict.fromkeys(questions) if q not in found])
        step = _QUESTIONS_A_TASK
        tasks = [analysed[start : start + step] for start in range(0, len(analysed), step)]
        pool = ThreadPoolExecutor(cores())
        try:
            with progress("Searching", len(analysed), "questions") as advance:
                for done in pool.map(self._link, tasks):
                    found.update((links.asked.question, links) for links in done)
                    advance(len(done))
        finally:
            pool.shutdown(cancel_futures=True)
        if len(known) > _REMEMBERED_QUESTIONS:
            known.clear()
        known.update(found)
        return [found[question] for question in questions]

    def hits(self, links: Links) -> list[Hits]:
        return [
            [
                Hit(id_, text, score, source)
                for (id_, text, source), score in zip(
                    self.postings.read(passages[scores > 0].tolist()), scores.tolist(), strict=False
                )
            ]
            for passages, scores in zip(links.passages, links.scores, strict=True)
        ]

    def _link(self, analysed: Sequence[QuestionTerms]) -> list[Links]:
        by_option = measure(self._corpus, make_queries(analysed, self.weights))
        forms = (np.array(form(asked, self._idf)) for asked in analysed)
        return list(map(Links, analysed, forms, *(_by_question(a, analysed) for a in by_option)))


@cache
def _remembered(index: str) -> dict[Question, Links]:
    """For the whole process, since folds and splits ask about the same training questions."""
    return {}


class Precedents:
    def __init__(
        self, analysed: Sequence[QuestionTerms], right: Sequence[NDArray[np.bool_]], weights: Floats
    ) -> None:
        self._weights = weights
        self._owners = _owners(analysed)
        self._right = np.concatenate(right)
        self._surprise = np.concatenate([mask - mask.mean() for mask in right])
        self._stems = self._vectors(asked.stem for asked in analysed).T.tocsr()
        self._options = self._vectors(_option_terms(analysed)).T.tocsr()
        facts = (
            [*asked.stem, *(t for place in np.flatnonzero(mask) for t in asked.options[place])]
            for asked, mask in zip(analysed, right, strict=True)
        )
        self._facts = self._vectors(facts).T.tocsr()

    def features(
        self, analysed: Sequence[QuestionTerms], places: Sequence[int] = ()
    ) -> list[Floats]:
        """`(options, PRECEDENTS)` each. Training questions give `places`, to miss their own key."""
        step = max(1, _PAIRS_A_STEP // len(self._owners))
        found: list[Floats] = []
        for start in range(0, len(analysed), step):
            some = analysed[start : start + step]
            found += _by_question(self._compare(some, places[start : start + step]), some)
        return found

    def _compare(self, analysed: Sequence[QuestionTerms], places: Sequence[int]) -> Floats:
        stems = self._vectors(asked.stem for asked in analysed)
        options, owners = self._vectors(_option_terms(analysed)), _owners(analysed)
        like_stems, like_facts = (stems @ self._stems).toarray(), (stems @ self._facts).toarray()
        pairs = (options @ self._options).tocoo()  # (options, training options)
        row, other, like = pairs.row, pairs.col, pairs.data
        if places:
            like_facts[np.arange(len(places)), places] = 0
            like = like * (np.array(places)[owners[row]] != self._owners[other])
        stem = like_stems[owners[row], self._owners[other]]

        def highest(values: Floats) -> Floats:
            best = np.zeros(len(owners))
            np.maximum.at(best, row, values)
            return best

        def vote(votes: Floats, doubt: float) -> Floats:
            balance = np.bincount(row, votes * self._surprise[other], len(owners))
            return balance / (np.bincount(row, votes, len(owners)) + doubt)

        facts = (options @ self._facts).toarray() * like_facts[owners]
        facts = np.sqrt(np.sort(facts, axis=1)[:, -3:])
        return np.column_stack(
            [
                highest(stem * like * self._right[other]),
                highest(stem * like * ~self._right[other]),
                vote(stem * like, 0.3),
                vote(stem * stem * like, 0.1),
                vote(like, 5),
                vote(like * like * like, 3),
                np.log1p(np.bincount(row, like, len(owners))),
                facts[:, -1],
                facts.sum(axis=1) / 3,
            ]
        )

    def _vectors(self, texts: Iterable[Iterable[int]]) -> Any:
        """Unit vectors of term weights, `(texts, terms)`."""
        rows = [sorted(set(text) - {UNKNOWN}) for text in texts]
        sizes = np.array([len(row) for row in rows])
        terms = np.array([term for row in rows for term in row], np.int64)
        owners, weights = np.repeat(np.arange(len(rows)), sizes), self._weights[terms]
        weights = weights / np.sqrt(np.bincount(owners, weights**2))[owners]
        return sparse.csr_array((weights, (owners, terms)), (len(rows), len(self._weights)))


def _by_question(rows: NDArray[Any], analysed: Sequence[QuestionTerms]) -> list[NDArray[Any]]:
    return np.split(rows, np.cumsum([len(asked.options) for asked in analysed])[:-1])


def _owners(analysed: Sequence[QuestionTerms]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(analysed)), [len(asked.options) for asked in analysed])


def _option_terms(analysed: Sequence[QuestionTerms]) -> Iterator[list[int]]:
    for asked in analysed:
        yield from (own or all_ for own, all_ in zip(asked.own, asked.options, strict=True))
