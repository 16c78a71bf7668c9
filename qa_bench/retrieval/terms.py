"""Text as sentences, and as the very terms that Lucene makes of it, with Java only if need be."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

from qa_bench.retrieval.lucene.indexer import lucene_terms

REMEMBERED_WORDS = 1_000_000
_STORED_BYTES = 2_000_000
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])")


def split_sentences(text: str) -> list[str]:
    """At every stop. The built-in weights of `ir-plus` were learnt on just this cut."""
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def tokenise(analyzer_name: str, texts: Sequence[str]) -> list[list[str]]:
    """Each text's terms, in their order."""
    return open_analyzer(analyzer_name).terms(texts)


class Analyzer:
    """Works each word out once. What Lucene had to be asked is kept in `file`, for later runs."""

    def __init__(self, name: str, file: Path | None = None) -> None:
        self.name, self._file = name, file
        self._words: dict[str, list[str]] = {}
        for line in file.read_bytes().splitlines() if file and file.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                self._words.update(json.loads(line))

    @property
    def word_by_word(self) -> bool:
        """Whether the terms of `a + " " + b` are always those of `a`, then those of `b`."""
        return self.name != "ja"  # which chooses where words end by the whole sentence

    def terms(self, texts: Sequence[str]) -> list[list[str]]:
        if not self.word_by_word:
            return lucene_terms(self.name, texts)
        if len(self._words) > REMEMBERED_WORDS:
            self._words = {}
        known = self._words
        new = list(set(" ".join(texts).split(" ")).difference(known))
        known.update(zip(new, self.analyse(new), strict=True))
        return [list(chain(*map(known.__getitem__, text.split(" ")))) for text in texts]

    def analyse(self, words: Sequence[str]) -> list[list[str]]:
        """The terms of each word, worked out afresh."""
        ours = list(map(english_terms, words)) if self.name == "en" else [None] * len(words)
        hard = [word for word, terms in zip(words, ours, strict=True) if terms is None]
        lucenes = iter(self._ask_lucene(hard) if hard else ())
        return [next(lucenes) if terms is None else terms for terms in ours]

    def _ask_lucene(self, words: list[str]) -> list[list[str]]:
        answers = lucene_terms(self.name, words)
        if self._file:
            # Only ever a short cut, so a cache that is full or read-only can do without it.
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with self._file.open("ab", buffering=0) as file:
                    if file.tell() < _STORED_BYTES:
                        record = dict(zip(words, answers, strict=True))
                        file.write(f"\n{json.dumps(record)}".encode())
        return answers


open_analyzer = cache(Analyzer)

# Anserini's English analyzer, for the Latin, Greek and Cyrillic scripts and for common symbols.
# The classes are those of Unicode's rules for the ends of words (UAX 29).
_LETTERS = (
    "A-Za-zªµºÀ-ÖØ-öø-\u02d7\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u0400-\u0481"
    "\u048a-\u052f\u1d00-\u1dbf\u1e00-\u1eff\u2071\u207f\u2102\u210a-\u2113\u2115\u2119-\u211d"
    "\u2124\u2126\u212a\u212b\u2160-\u2188\u2c65\u2c66\ufb00-\ufb06"
)
_UNDERSCORES = "_\u202f"
_MARKS = "\xad\u0300-\u036f\u200c\u200e\u200f\u202a-\u202e\u2060-\u2064\u20d0-\u20dc\ufeff"
"""Each stays with the character before it."""
_PICTURES = "©®™\u2194-\u2199\u25aa\u25ab\u25b6\u2640\u2642\u2660-\u2667"
"""Each is a term by itself."""
_OTHERS = (
    "\x00-\xff\u02d8-\u02dd\u2000-\u200b\u2010-\u203b\u2044\u2070\u2074-\u208e\u20a0-\u20bf\u2103"
    "\u2109\u2116\u2150-\u215f\u2190-\u2193\u21b0-\u2319\u2329\u232a\u2460-\u24b5\u2500-\u25bf"
    "\u25c1-\u25fa\u2606\u2713\u27c0-\u2933\u2980-\u2aff\u3000\ue000-\uf8ff\ufffd"
)
_ORDINARY = re.compile(f"[{_LETTERS}{_MARKS}{_PICTURES}{_OTHERS}]{{0,255}}")
"""Lucene cuts a longer word."""
_TOKEN = re.compile(
    f"(?:[{_LETTERS}][{_MARKS}]*(?:[:·‧.'‘’․][{_MARKS}]*(?=[{_LETTERS}]))?"
    f"|[0-9][{_MARKS}]*(?:[,;⁄.'‘’․][{_MARKS}]*(?=[0-9]))?"
    f"|[{_UNDERSCORES}][{_MARKS}]*)+|[{_PICTURES}][{_MARKS}]*"
)
_BLANK = re.compile(f"[{_UNDERSCORES}{_MARKS}]+")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be but by for if in into is it no not of on or such that the their "
        "then there these they this to was will with",
    )
)


_BREAKS = b"!$%&()+-/<=>?@[\\]^`{|}~"
"""Signs that end a word wherever they stand. `#` and `*` may begin an emoji, and `"` is Hebrew."""
_PLAIN = bytes.maketrans(_BREAKS, b" " * len(_BREAKS)).lower()


def english_words(text: str) -> list[bytes]:
    """Pieces of UTF-8 whose terms are the text's. With no capitals and few signs, most repeat."""
    return text.encode(errors="replace").translate(_PLAIN).split()


def english_terms(word: str) -> list[str] | None:
    """The terms of some text with no space in it, or None if only Lucene can tell."""
    bare = word.rstrip(".,;:?")
    if bare.isascii() and bare.isalnum() and len(bare) < 256:  # most words, and quickly
        return [term] if (term := _term(bare.lower())) else []
    if not _ORDINARY.fullmatch(word):
        return None
    # Java lowers each letter by itself, and Python these two by their neighbours, or into two.
    tokens = _TOKEN.findall(word.replace("Σ", "σ").replace("İ", "i").lower())
    return [term for term in map(_term, tokens) if term]


@lru_cache(REMEMBERED_WORDS // 4)
def _term(token: str) -> str:
    if token.endswith(("'s", "’s")):
        token = token[:-2]
    blank = not token.isalnum() and _BLANK.fullmatch(token)
    return "" if blank or token in _STOP_WORDS else _stem(token)


class _Step:
    """Of Porter's rules, written `suffix>replacement`, just the first that fits is tried."""

    def __init__(self, least: int, rules: str) -> None:
        self._least = least
        """What the stem before the suffix must measure."""
        self._rules = dict(rule.partition(">")[::2] for rule in rules.split())
        self._suffixes = tuple(self._rules)

    def apply(self, word: str) -> str:
        if not word.endswith(self._suffixes):
            return word
        suffix = _ending(word, self._suffixes)
        stem = word.removesuffix(suffix)
        return stem + self._rules[suffix] if _measure(stem) >= self._least else word


_PLURALS, _EED, _ION = _Step(0, "sses>ss ies>i ss>ss s"), _Step(1, "eed>ee"), _Step(2, "ion")
_DOUBLE_SUFFIXES = _Step(
    1,
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e "
    "ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous "
    "aliti>al iviti>ive biliti>ble logi>log",
)
_DERIVATIONS = _Step(1, "icate>ic ative alize>al iciti>ic ical>ic ful ness")
_SUFFIXES = _Step(2, "al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


def _stem(word: str) -> str:
    """Porter (1980), with the changes that he made later to "bli" and "logi", as in Lucene."""
    if len(word) < 3 or word[-1] not in "cdegilmnrstuy":  # which end every suffix
        return word
    word = _PLURALS.apply(word)
    if word.endswith(("ed", "ing")):
        word = _EED.apply(word) if word.endswith("eed") else _without_inflection(word)
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    word = _DERIVATIONS.apply(_DOUBLE_SUFFIXES.apply(word))
    word = (_ION if word.endswith(("sion", "tion")) else _SUFFIXES).apply(word)
    if word.endswith("e") and _measure(word) > 0 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _without_inflection(word: str) -> str:
    stem = word.removesuffix(_ending(word, ("ed", "ing")))
    if "v" not in _shape(stem):
        return word
    if stem[-2:] == stem[-1] * 2 and _shape(stem).endswith("c"):
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if stem.endswith(("at", "bl", "iz")) or _is_short(stem) else stem


def _ending(word: str, suffixes: Iterable[str]) -> str:
    return next(filter(word.endswith, suffixes))


def _measure(stem: str) -> int:
    return _shape(stem).count("vc")


def _is_short(stem: str) -> bool:
    shape = _shape(stem)
    return shape.count("vc") == 1 and shape.endswith("cvc") and stem[-1] not in "wxy"


def _shape(word: str) -> str:
    """A "v" for each vowel and a "c" for all else. After a consonant, "y" is a vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape[-1:] == "c") else "c"
    return shape
