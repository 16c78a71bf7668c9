"""Lucene's analyzers, which turn text into terms."""

from functools import cache
from typing import Any

from qa_bench.errors import unknown
from qa_bench.language import LUCENE_LANGUAGES
from qa_bench.retrieval.lucene.jvm import java

UNIGRAMS_TOO = "cjk-unigrams-and-bigrams"


def analyzer_name(language: str, *, ours: bool) -> str:
    """Anserini's analyzer for the language, except in our own Chinese and Korean indexes.

    Anserini makes only bigrams there, so that an option of one character would match nothing.
    """
    if language not in LUCENE_LANGUAGES:
        # Anserini would take it for English.
        raise unknown("Lucene analyzer for --language", language, LUCENE_LANGUAGES)
    return UNIGRAMS_TOO if ours and language in ("zh", "ko") else language


@cache
def analyzer(name: str) -> Any:
    if name == "en":
        return java("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()
    if name == UNIGRAMS_TOO:
        builder = java("org.apache.lucene.analysis.custom.CustomAnalyzer").builder()
        builder.withTokenizer("standard", _parameters())
        builder.addTokenFilter("cjkWidth", _parameters())
        builder.addTokenFilter("lowercase", _parameters())
        builder.addTokenFilter("cjkBigram", _parameters(outputUnigrams="true"))
        return builder.build()
    analyzers = java("io.anserini.analysis.AnalyzerMap")
    if analyzers.analyzerMap.containsKey(name):
        return analyzers.getLanguageSpecificAnalyzer(name)
    return java("org.apache.lucene.analysis.core.WhitespaceAnalyzer")()


def _parameters(**values: str) -> Any:
    parameters = java("java.util.HashMap")()
    for name, value in values.items():
        parameters.put(name, value)
    return parameters
