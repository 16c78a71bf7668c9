"""How strongly an option's words go with a stem's, by word vectors."""

import numpy as np

from qa_bench.systems.mappsent.mapping import Sentence, Vectors, unit
from qa_bench.systems.mappsent.vectors import WordVectors

FEATURES = (
    "cosine",
    "cosine of own words",
    "cosine with the stem's context",
    "co-occurrence",
    "co-occurrence, best for each stem word",
    "co-occurrence, best for each option word",
    "rarity",
    "no known word",
    "length",
    "repeats the stem",
)


class Association:
    """An option's own words are those that are neither in the stem nor in every option."""

    def __init__(self, vectors: WordVectors) -> None:
        self._words = vectors.matrix.astype(np.float64)
        self._contexts = vectors.contexts.astype(np.float64)
        self._unit_words = unit(self._words - self._words.mean(axis=0))
        self._unit_contexts = unit(self._contexts - self._contexts.mean(axis=0))
        self._rarity = 1 + np.log(vectors.frequencies.max() / vectors.frequencies)

    def vector(self, sentence: Sentence) -> Vectors:
        """The unit sum of its distinct words, rare ones weighing more, `(dims,)`."""
        return self._sum(sorted(set(sentence.rows)), self._unit_words)

    def features(self, stem: Sentence, options: list[Sentence]) -> Vectors:
        """`(options, len(FEATURES))`."""
        rows = sorted(set(stem.rows))
        vector, context = self._sum(rows, self._unit_words), self._sum(rows, self._unit_contexts)
        asked, words = _words(stem), [_words(option) for option in options]
        shared = asked | set.intersection(*words)
        table = []
        for option, its_words in zip(options, words, strict=True):
            own = its_words - shared or its_words
            own_rows = sorted(word for word in own if isinstance(word, int))
            own_vector = self._sum(own_rows, self._unit_words)
            table.append(
                [
                    vector @ self.vector(option),
                    vector @ own_vector,
                    context @ own_vector,
                    *self._cooccurrence(rows, own_rows),
                    self._rarity[own_rows].mean() if own_rows else 0,
                    not own_rows,
                    np.log1p(len(own)),
                    len(its_words & asked) / max(len(its_words), 1),
                ]
            )
        features = np.array(table, np.float64)
        # An option with no known word is neither better nor worse than the average one.
        known = ~np.isnan(features)
        means = np.nansum(features, axis=0) / np.maximum(known.sum(axis=0), 1)
        return np.where(known, features, means)

    def _sum(self, rows: list[int], matrix: Vectors) -> Vectors:
        return np.asarray(unit((self._rarity[rows] @ matrix[rows])[None])[0])

    def _cooccurrence(self, stem: list[int], option: list[int]) -> tuple[float, float, float]:
        """Skip-Gram's word · context estimates pointwise mutual information, up to a constant."""
        if not stem or not option:
            return (np.nan, np.nan, np.nan)
        words, contexts = self._words, self._contexts
        pairs = (words[stem] @ contexts[option].T + contexts[stem] @ words[option].T) / 2
        a, b = (self._rarity[rows] / self._rarity[rows].sum() for rows in (stem, option))
        return a @ pairs @ b, a @ pairs.max(axis=1), pairs.max(axis=0) @ b


def _words(sentence: Sentence) -> set[int | str]:
    return {*sentence.rows, *sentence.unknown}
