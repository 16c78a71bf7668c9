"""Language codes, and a warning for text that the chosen language cannot handle."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from qa_bench.errors import QABenchError, unknown
from qa_bench.progress import log

# The languages that Anserini analyses, by the first word of their letters' Unicode names.
# Thai is not among them: its analyzer needs locale data that the bundled Java leaves out.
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
}
LUCENE_LANGUAGES = frozenset(code for codes in _SCRIPTS.values() for code in codes.split())


def check_language(code: str) -> str:
    """The code in lower case and with no region, provided that Anserini or spaCy knows it."""
    language = code.lower().replace("_", "-").partition("-")[0]
    if language in LUCENE_LANGUAGES:
        return language
    spacy = find_spec("spacy")
    folder = Path(spacy.origin if spacy and spacy.origin else "").parent / "lang"
    known = LUCENE_LANGUAGES | {path.parent.name for path in folder.glob("*/stop_words.py")}
    if language not in known:
        raise QABenchError(f"{unknown('--language', code, known)} Give a code such as en or zh.")
    return language


def check_lucene_language(code: str) -> str:
    """As `check_language`, for a language that an index can be in."""
    if (language := check_language(code)) not in LUCENE_LANGUAGES:
        cause = "the bundled Java cannot segment Thai" if language == "th" else "it has no analyzer"
        raise QABenchError(
            f'Lucene cannot work with --language "{language}": {cause}. Use a system that needs no '
            f"index, or one of: {', '.join(sorted(LUCENE_LANGUAGES))}."
        )
    return language


def warn_of_script(texts: Iterable[str], language: str, what: str) -> str | None:
    """Warn, and return the warning, if much of the text is in another language's script."""
    if language not in LUCENE_LANGUAGES:
        return None
    start = "".join(text[:300] for text in islice(texts, 2000))
    letters = Counter(start[:: 1 + len(start) // 50_000])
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
    fix = "No --language of Lucene's does, but MappSent takes spaCy's codes too."
    if script in _SCRIPTS:
        fix = f"Give --language {_SCRIPTS[script].split()[0]} to index and run."
    warning = (
        f"Much of {what} is in {'Chinese' if script == 'CJK' else script.title()} script, which "
        f'the language "{language}" does not handle. {fix}'
    )
    log.warning("Warning: %s", warning)
    return warning
