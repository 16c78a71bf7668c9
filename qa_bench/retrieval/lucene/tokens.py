"""Many texts through one of Lucene's analyzers, in one call to Java."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, filterfalse, pairwise
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from qa_bench.retrieval.lucene.analysis import analyzer
from qa_bench.retrieval.lucene.export import FIELD
from qa_bench.retrieval.lucene.jvm import java, java_errors, java_list
from qa_bench.retrieval.lucene.loops import Output, Variable, call, each, execute, repeat

Tokens = tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]
"""The tokens' bytes, where each token ends in them, and where each text's tokens end."""

_REMEMBERED_WORDS = 500_000
_analysing = Lock()


def packed_tokens(analyzer_name: str, texts: Sequence[str]) -> Tokens:
    with _analysing, java_errors("Lucene could not analyse the text"):
        return _tokeniser(analyzer_name).run(texts)


def tokenise(analyzer_name: str, texts: Sequence[str]) -> list[list[str]]:
    packed, token_ends, text_ends = packed_tokens(analyzer_name, texts)
    data = packed.tobytes()
    tokens = [data[start:end].decode() for start, end in pairwise(token_ends.tolist())]
    return [tokens[start:end] for start, end in pairwise(text_ends.tolist())]


def reads_word_by_word(analyzer_name: str) -> bool:
    """Whether the terms of `a + " " + b` are always those of `a`, then those of `b`."""
    return analyzer_name != "ja"  # which chooses where words end by the whole sentence


class TermSets:
    """The distinct terms of texts. Lucene is asked about each word once."""

    def __init__(self, analyzer_name: str) -> None:
        self._analyzer, self._terms = analyzer_name, dict[str, list[str]]()

    def expect(self, texts: Iterable[str]) -> None:
        """Learn the new words of many texts in one call to Java."""
        if len(self._terms) > _REMEMBERED_WORDS:
            self._terms = {}
        words = chain.from_iterable(map(self._words, texts))
        if new := list(set(filterfalse(self._terms.__contains__, words))):
            self._terms.update(zip(new, tokenise(self._analyzer, new), strict=True))

    def __call__(self, text: str) -> frozenset[str]:
        try:
            return frozenset(chain.from_iterable(map(self._terms.__getitem__, self._words(text))))
        except KeyError:
            self.expect([text])
            return self(text)

    def _words(self, text: str) -> list[str]:
        return text.split(" ") if reads_word_by_word(self._analyzer) else [text]


class _Tokeniser:
    """A loop in the JVM that writes out the tokens of a list of texts."""

    def __init__(self, analyzer_name: str) -> None:
        lucene = "org.apache.lucene.analysis"
        self._texts, text, stream = Variable(), Variable(), Variable()
        self._outputs = tokens, token_ends, text_ends = Output(), Output(), Output()
        open_stream = f"{lucene}.Analyzer.tokenStream(java.lang.String, java.lang.String)"
        get_attribute = "org.apache.lucene.util.AttributeSource.getAttribute(java.lang.Class)"
        attribute = java(f"{lucene}.tokenattributes.CharTermAttribute")._class
        self._loop = each(
            self._texts.value,
            text,
            stream.set(call(open_stream, analyzer(analyzer_name), FIELD, text.value)),
            call(f"{lucene}.TokenStream.reset()", stream.value),
            repeat(
                call(f"{lucene}.TokenStream.incrementToken()", stream.value),
                tokens.write_text(call(get_attribute, stream.value, attribute)),
                token_ends.write_long(tokens.size),
            ),
            call(f"{lucene}.TokenStream.end()", stream.value),
            call(f"{lucene}.TokenStream.close()", stream.value),
            text_ends.write_long(token_ends.size),
        )

    def run(self, texts: Sequence[str]) -> Tokens:
        self._texts.cell.set(java_list(list(texts)))
        try:
            execute(self._loop)
        finally:
            tokens, token_ends, text_ends = (output.take() for output in self._outputs)
        return (
            np.frombuffer(tokens, np.uint8),
            np.frombuffer(bytes(8) + token_ends, "<i8"),
            np.frombuffer(bytes(8) + text_ends, "<i8") // 8,
        )


_tokeniser = cache(_Tokeniser)
