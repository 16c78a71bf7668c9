"""The `context` retriever."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log
from typing import Any

from qa_bench.corpus.splitting import sentences, unwrap
from qa_bench.errors import QABenchError
from qa_bench.exam import Question
from qa_bench.files.hashing import digest
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.retrieval.lucene.analysis import analyzer_name
from qa_bench.retrieval.lucene.tokens import tokenise
from qa_bench.retrieval.parameters import BM25Parameters
from qa_bench.retrieval.retriever import Hit, Hits, Retriever, option_queries

_LINE_END = re.compile(r"(?<![\w,])\n|\n(?![a-z])")
"""A turn of a dialogue or a heading ends with its line. A line wrapped in mid-sentence runs on."""


class ContextSentences(Retriever):
    """BM25 over the sentences of the question's own reading passage."""

    settings: BM25Parameters
    uses_index = False
    quick = True

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(context=True, language=True)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance(libraries=("pyserini",))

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
        weights = bm25_weights(tokens[: len(texts)], self.settings.k1, self.settings.b)
        passage = digest(question.context)[:12]
        return [
            [
                Hit(f"{passage}-{n + 1}", texts[n], score, f"reading passage, sentence {n + 1}")
                for n, score in _best(query, weights, k)
            ]
            for query in tokens[len(texts) :]
        ]


def bm25_weights(texts: Sequence[list[str]], k1: float, b: float) -> dict[str, dict[int, float]]:
    """By term, what it adds to each text's score: Lucene's formula, with lengths not rounded."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for n, terms in enumerate(texts):
        for term in terms:
            counts[term][n] += 1
    size, total = sum(map(bool, texts)), sum(map(len, texts))
    weights = {}
    for term, held in counts.items():
        idf = log(1 + (size - len(held) + 0.5) / (len(held) + 0.5))
        weights[term] = {
            n: idf * tf / (tf + k1 * (1 - b + b * len(texts[n]) * size / total))
            for n, tf in held.items()
        }
    return weights


def _best(
    query: list[str], weights: dict[str, dict[int, float]], k: int
) -> list[tuple[int, float]]:
    scores: dict[int, float] = defaultdict(float)
    for term in sorted(query):  # one order of addition, so that the same words tie exactly
        for n, weight in weights.get(term, {}).items():
            scores[n] += weight
    return sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))[:k]
