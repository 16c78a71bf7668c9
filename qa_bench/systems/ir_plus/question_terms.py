"""A question as weighted terms, and what can be told from those alone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, pairwise
from math import log1p

import numpy as np

from qa_bench.exam import Question
from qa_bench.retrieval.postings.sentences import split_sentences
from qa_bench.retrieval.postings.terms import UNKNOWN, Vocabulary
from qa_bench.systems.ir_plus.matching import MOST_TERMS, Floats, Queries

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


def question_terms(vocabulary: Vocabulary, questions: Sequence[Question]) -> list[QuestionTerms]:
    texts = [
        text
        for q in questions
        for text in (q.stem, _last_sentence(q.stem), *(option.text for option in q.options))
    ]
    terms, ends = vocabulary.look_up(texts)
    lists = (terms[start:end].tolist() for start, end in pairwise(ends.tolist()))
    return [
        QuestionTerms(q, next(lists), next(lists), list(islice(lists, len(q.options))))
        for q in questions
    ]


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
