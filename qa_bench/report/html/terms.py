"""Which words of a passage match a question's, by the rules of Lucene's English analyzer.

Reports may not start Java, and the page has no stemmer: it gets each word's term from here.
"""

import re
from collections.abc import Iterable

from Stemmer import Stemmer

_HAN = r"\u3040-\u30ff\u3400-\u9fff"
_COMBINING = r"\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0d63"
_STOP_WORDS = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "if", "in", "into", "is", "it"}
    | {"no", "not", "of", "on", "or", "such", "that", "the", "their", "then", "there", "these"}
    | {"they", "this", "to", "was", "will", "with"}
)


def _word_pattern(alphanumeric: str) -> str:
    """One Han character, or a word that may hold a stop or apostrophe, as "U.S" and "1,000" do."""
    run = rf"(?:(?![{_HAN}])[{alphanumeric}{_COMBINING}])+"
    joint = r"(?<![0-9])[.'’](?![0-9])|(?<=[0-9])[.,](?=[0-9])"
    return rf"[{_HAN}]|{run}(?:(?:{joint}){run})*"


_WORD = re.compile(_word_pattern(r"\w"))
JAVASCRIPT_WORD = _word_pattern(r"\p{L}\p{N}_")


def matching_terms(questions: Iterable[str], passages: Iterable[str]) -> dict[str, str]:
    """The term of each word, in lower case, whose term both a question and a passage hold."""
    asked, found = terms(questions), terms(passages)
    shared = set(asked.values()) & set(found.values())
    return {word: term for word, term in sorted((asked | found).items()) if term in shared}


def terms(texts: Iterable[str]) -> dict[str, str]:
    """The term of each word, in lower case. Stop words have none."""
    chunks: set[str] = set()
    for text in texts:
        # Splitting is many times as fast as the pattern, which then sees each chunk once.
        chunks.update(text.split())
    stemmer = Stemmer("porter", 0)
    words = {word.lower() for word in _WORD.findall(" ".join(chunks))}
    bare = {word: word.removesuffix("'s").removesuffix("’s") for word in words}
    return {word: _stem(form, stemmer) for word, form in bare.items() if form not in _STOP_WORDS}


def _stem(word: str, stemmer: Stemmer) -> str:
    """Lucene follows Porter's own code, which departs from his paper in these three ways."""
    if len(word) <= 2:
        return word
    stem: str = stemmer.stemWord(word)
    if re.search(r"[aeiouy][^aeiou].*logi$", stem):
        return stem[:-1]
    if re.search(r"[aeiouy][^aeiou].*bli$", stem):
        return str(stemmer.stemWord(f"{stem[:-1]}e"))
    return stem
