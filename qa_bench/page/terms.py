"""Which words of a passage match a question's. The page gets each word's terms from here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from qa_bench.run import Run

Tokenise = Callable[[Sequence[str]], list[list[str]]]

_HAN = r"\u3040-\u30ff\u3400-\u9fff"
_COMBINING = r"\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0d63"


@dataclass(frozen=True)
class Analysis:
    """Lucene's analyzers, which the caller supplies, since a report may not import retrieval."""

    analyzer_name: Callable[[Run], str]
    tokenise: Callable[[str, Sequence[str]], list[list[str]]]
    """The terms that the analyzer of this name makes of each word."""


NO_ANALYSIS = Analysis(lambda run: "", lambda name, words: [[] for _ in words])


def _word_pattern(alphanumeric: str) -> str:
    """One Han character, or a word that may hold a stop or apostrophe, as "U.S" and "1,000" do."""
    run = rf"(?:(?![{_HAN}])[{alphanumeric}{_COMBINING}])+"
    joint = r"(?<![0-9])[.'’](?![0-9])|(?<=[0-9])[.,](?=[0-9])"
    return rf"[{_HAN}]|{run}(?:(?:{joint}){run})*"


_WORD = re.compile(_word_pattern(r"\w"))
JAVASCRIPT_WORD = _word_pattern(r"\p{L}\p{N}_")


def matching_terms(
    questions: Iterable[str], passages: Iterable[str], tokenise: Tokenise
) -> dict[str, list[str]]:
    """For each word, those of its terms that both a question and a passage hold."""
    asked, found = distinct_words(questions), distinct_words(passages)
    words = sorted(asked | found)
    terms = dict(zip(words, tokenise(words), strict=True))
    shared = {t for word in asked for t in terms[word]} & {t for word in found for t in terms[word]}
    return {word: kept for word in words if (kept := [t for t in terms[word] if t in shared])}


def distinct_words(texts: Iterable[str]) -> set[str]:
    # Splitting is many times as fast as the pattern, which then sees each chunk once.
    chunks = {chunk for text in texts for chunk in text.split()}
    return set(_WORD.findall(" ".join(chunks)))
