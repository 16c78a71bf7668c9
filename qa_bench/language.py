"""Language codes, and a warning for text that the chosen language cannot handle."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from qa_bench.errors import unknown
from qa_bench.progress import log

# The languages that Anserini analyses, by the first word of their letters' Unicode names.
_SCRIPTS = {
    "LATIN": "en da de es fi fr ha hu id it nl no pl pt so sv sw tr yo",
    "CJK": "zh ja ko",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "HANGUL": "ko",
    "CYRILLIC": "ru uk",
    "ARABIC": "ar fa",
    "DEVANAGARI": "hi",
    "BENGALI": "bn",
    "TELUGU": "te",
    "THAI": "th",
}
LUCENE_LANGUAGES = frozenset(code for codes in _SCRIPTS.values() for code in codes.split())


def check_language(code: str) -> str:
    """The code in lower case, provided that Anserini or spaCy knows it."""
    if code.lower() in LUCENE_LANGUAGES:
        return code.lower()
    spacy = find_spec("spacy")
    folder = Path(spacy.origin if spacy and spacy.origin else "").parent / "lang"
    known = LUCENE_LANGUAGES | {path.parent.name for path in folder.glob("*/stop_words.py")}
    if code.lower() not in known:
        raise unknown("--language", code, known)
    return code.lower()


def warn_of_script(texts: Iterable[str], language: str, what: str) -> str | None:
    """Warn, and return the warning, if much of the text is in another language's script."""
    if language not in LUCENE_LANGUAGES:
        return None
    letters = Counter("".join(text[:300] for text in islice(texts, 2000)))
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        if letter.isalpha():
            scripts[unicodedata.name(letter, "?").split()[0]] += count
    foreign = Counter(
        {s: n for s, n in scripts.items() if language not in _SCRIPTS.get(s, "").split()}
    )
    # Formulas and names put Latin letters into every language's science.
    tolerated = 0.8 if max(foreign, key=foreign.__getitem__, default="") == "LATIN" else 0.25
    if foreign.total() <= tolerated * scripts.total():
        return None
    script = foreign.most_common(1)[0][0]
    code = _SCRIPTS.get(script, "CODE").split()[0]
    warning = (
        f"Much of {what} is in {'Chinese' if script == 'CJK' else script.title()} script, which "
        f'the language "{language}" does not handle. Give --language {code} to index and run.'
    )
    log.warning("Warning: %s", warning)
    return warning
