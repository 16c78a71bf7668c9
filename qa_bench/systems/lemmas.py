"""Text as lemmas, each marked as a stop word, a content word or a number."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from qa_bench.errors import QABenchError, require_extra
from qa_bench.files.hashing import digest_path
from qa_bench.parts.declaration import Context
from qa_bench.progress import log, progress

LOOKUP = "lookup"


class Word(NamedTuple):
    lemma: str
    stop: bool
    content: bool
    """Whether it is a noun, verb or adjective."""
    number: bool
    """Whether it is a number. Some, such as "two", are also stop words."""


Pipeline = Callable[[Iterable[str]], Iterator[list[Word]]]
"""Gives each text's words, in lower case and without punctuation."""


def pipeline_libraries(name: str, language: str) -> tuple[str, ...]:
    """The distributions that decide a pipeline's words. Refuses one that is not installed."""
    if name != LOOKUP:
        if not name.isidentifier() or find_spec(name) is None:
            raise QABenchError(
                f'The spaCy pipeline "{name}" is not installed. Run `python -m spacy download '
                f"{name}`, or use pipeline={LOOKUP}."
            )
        return ("spacy", name)
    if language == "zh":
        require_extra("zh", "MappSent in Chinese", "rjieba")
        return ("spacy", "rjieba")
    return ("spacy", "spacy-lookups-data")


@cache
def open_pipeline(name: str, language: str) -> Pipeline:
    pipeline_libraries(name, language)
    if name != LOOKUP:
        return _tagger(name, language)
    return _chinese() if language == "zh" else _lookup(_spacy_code(language))


class Text(NamedTuple):
    """Text to train on: the hash of its contents, and a way to read it."""

    identity: str
    read: Callable[[], Iterable[str]]
    stop_words: bool = True
    """Whether its stop words are trained on. Numbers always are."""
    size: int | None = None

    def key(self, pipeline: str, language: str) -> object:
        """All that decides its lemmas."""
        libraries = {name: version(name) for name in pipeline_libraries(pipeline, language)}
        reading = [pipeline, language, libraries, digest_path(Path(__file__))]
        return [self.identity, self.stop_words, reading]

    def lemmatised(self, pipeline: str, context: Context) -> Path:
        """A file in the cache, with a line of lemmas for each of its texts."""

        def write(folder: Path) -> None:
            with (
                (folder / "lines.txt").open("w", encoding="utf-8") as out,
                progress("Lemmatising", self.size, "texts") as advance,
            ):
                for words in open_pipeline(pipeline, context.language)(self.read()):
                    kept = [w.lemma for w in words if self.stop_words or not w.stop or w.number]
                    out.write(" ".join(kept) + "\n")
                    advance(1)

        key = self.key(pipeline, context.language)
        return context.cache.folder("lemmas", key, write) / "lines.txt"


def _lookup(language: str) -> Pipeline:
    import spacy

    try:
        nlp = spacy.blank(language)
    except ImportError as error:
        raise QABenchError(f'spaCy cannot read the language "{language}": {error}') from error
    # Working out a new word's other attributes would take most of the time.
    getters = nlp.vocab.lex_attr_getters
    used = (spacy.attrs.LANG, spacy.attrs.LOWER, spacy.attrs.IS_STOP, spacy.attrs.LIKE_NUM)
    nlp.vocab.lex_attr_getters = {attribute: getters[attribute] for attribute in used}
    lemmas = _table(language, "lemma_lookup")
    lexicons = _table(language, "lemma_index")
    content = {word for kind in ("noun", "verb", "adj") for word in lexicons.get(kind, ())}
    for table, lack in ((lemmas, "are not lemmatised"), (content, "of any part of speech count")):
        if not table:
            log.info(
                'spaCy\'s tables for "%s" are partial, so words %s. A trained pipeline fixes that: '
                "--set pipeline=NAME.",
                language,
                lack,
            )

    def word(token: Any) -> Word:
        found = lemmas.get(token.lower_) or lemmas.get(token.text) or token.lower_
        lemma = (found if isinstance(found, str) else found[0]).lower().replace(" ", "_")
        stop = token.is_stop or lemma in nlp.Defaults.stop_words
        return Word(lemma, stop, lemma in content or not content, token.like_num)

    # The tokenizer never looks across a space, so each distinct run of letters is analysed once.
    @lru_cache(maxsize=500_000)
    def chunk_words(chunk: str) -> list[Word]:
        return [word(token) for token in nlp.tokenizer(chunk) if _is_word(token.text)]

    return lambda texts: ([w for c in text.split() for w in chunk_words(c)] for text in texts)


def _tagger(name: str, language: str) -> Pipeline:
    import spacy

    try:
        nlp = spacy.load(name, exclude=["parser", "ner"])
    except (OSError, AttributeError, TypeError) as error:
        raise QABenchError(f'"{name}" is not a spaCy pipeline.') from error
    if nlp.lang != _spacy_code(language):
        raise QABenchError(f"{name} is for another language. Give --language {nlp.lang}.")

    def words(document: Any) -> list[Word]:
        return [
            Word(
                (token.lemma_ or token.text).lower(),
                token.is_stop,
                token.pos_ in ("NOUN", "PROPN", "VERB", "ADJ"),
                token.like_num,
            )
            for token in document
            if _is_word(token.text)
        ]

    return lambda texts: map(words, nlp.pipe(texts))


def _chinese() -> Pipeline:
    import rjieba
    from spacy.lang.zh.stop_words import STOP_WORDS

    def words(text: str) -> list[Word]:
        # Its guessing of unknown words (HMM) glues one-character words to their neighbours.
        # Idioms (i), set phrases (l), abbreviations (j) and Latin words (eng) act as nouns.
        return [
            Word(word.lower(), word in STOP_WORDS, tag[0] in "nvailj" or tag == "eng", tag == "m")
            for word, tag in rjieba.tag(text, False)
            if _is_word(word)
        ]

    return lambda texts: map(words, texts)


def _table(language: str, name: str) -> dict[str, Any]:
    import spacy_lookups_data

    file = Path(spacy_lookups_data.__file__).parent / "data" / f"{language}_{name}.json.gz"
    table: dict[str, Any] = json.loads(gzip.decompress(file.read_bytes())) if file.exists() else {}
    return table


def _spacy_code(language: str) -> str:
    return "nb" if language == "no" else language


def _is_word(text: str) -> bool:
    return any(character.isalnum() for character in text)
