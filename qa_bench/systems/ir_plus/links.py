"""The features that come from the corpus and the question, and so never from a key."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qa_bench.exam import Question
from qa_bench.files.cache import Cache
from qa_bench.progress import log, progress
from qa_bench.retrieval.lucene.index import Index
from qa_bench.retrieval.postings.arrays import Postings
from qa_bench.retrieval.postings.kernels import Integers
from qa_bench.retrieval.postings.sentences import open_sentences
from qa_bench.retrieval.postings.terms import Vocabulary
from qa_bench.retrieval.retriever import Hit, Hits, cores
from qa_bench.systems.ir_plus.matching import MEASURES, Corpus, Floats, clustering, measure
from qa_bench.systems.ir_plus.question_terms import (
    FORM,
    QuestionTerms,
    form,
    make_queries,
    question_terms,
)

_NEGATION = -0.25
_QUESTIONS_A_TASK = 64
_REMEMBERED_QUESTIONS = 20_000


class Links(NamedTuple):
    """One question's features, and by option the passages that best link it to the stem."""

    asked: QuestionTerms
    measures: Floats
    form: Floats
    passages: Integers
    scores: Floats

    def features(self, spreads: Floats) -> Floats:
        """`(options, FEATURES)`. `spreads` are the measures' usual spreads within a question."""
        centred = self.measures - self.measures.mean(axis=0)
        relative = centred / np.sqrt(centred.var(axis=0) + 0.1 * spreads**2 + 1e-12)
        sign = _NEGATION if self.asked.negated else 1
        return np.hstack([sign * centred, sign * relative, self.form])


FEATURES = (*MEASURES, *(f"{name}, relative" for name in MEASURES), *FORM)


class Linker:
    def __init__(self, index: Index, cache: Cache) -> None:
        self.postings = postings = Postings(index, cache)
        self._vocabulary = Vocabulary(postings, index.analyzer_name)
        sentences = open_sentences(postings, index.analyzer_name, cache)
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
        return question_terms(self._vocabulary, questions)

    def link(self, questions: Sequence[Question]) -> list[Links]:
        known = _remembered(self.postings.folder)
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
                    self.postings.read(passages[scores > 0]), scores.tolist(), strict=False
                )
            ]
            for passages, scores in zip(links.passages, links.scores, strict=True)
        ]

    def _link(self, analysed: Sequence[QuestionTerms]) -> list[Links]:
        values, best, best_scores = measure(self._corpus, make_queries(analysed, self.weights))
        ends = np.cumsum([len(asked.options) for asked in analysed])[:-1]
        measures, scores = np.split(values, ends), np.split(best_scores, ends)
        forms = (np.array(form(asked, self._idf)) for asked in analysed)
        return list(map(Links, analysed, measures, forms, np.split(best, ends), scores))


@cache
def _remembered(postings: Path) -> dict[Question, Links]:
    """For the whole process, since folds and splits ask about the same training questions."""
    return {}
