"""Word vectors: trained with gensim, factorised from counts or read from a file, and cached."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache
from qa_bench.files.hashing import digest_path
from qa_bench.parts.declaration import Context
from qa_bench.progress import progress
from qa_bench.settings import Settings
from qa_bench.systems.lemmas import LOOKUP, Text

_FASTTEXT = (793712314).to_bytes(4, "little")
_SMOOTHING = 0.75
"""As in word2vec's negative samples: it keeps rare contexts from looking informative."""
_WEIGHTING = 0.25
"""An error on a common word costs more, as in Skip-Gram. Chosen on ARC's train and dev."""
_BLOCK = 2_000_000
"""Words counted at once, which bounds the memory beside that of the counts."""


class Word2VecSettings(Settings):
    pipeline: str = LOOKUP
    """`lookup` (spaCy's tokenizer, lemma table and lexicons), or an installed spaCy pipeline."""
    architecture: Literal["skipgram", "cbow", "svd"] = "skipgram"
    """How word vectors are trained. `svd` factorises co-occurrences, which is far quicker."""
    dimensions: int = Field(100, ge=2, le=4096)
    """The size of a trained word vector."""
    window: int = Field(5, ge=1, le=1000)
    """How many words on each side are a word's context."""
    min_count: int = Field(5, ge=1)
    """Rarer words get no vector."""
    epochs: int = Field(15, ge=1, le=10_000)
    """Passes over the text."""
    subsample: float = Field(1e-3, ge=0, lt=1)
    """Words with a larger share of the text are thinned out."""
    workers: int = Field(1, ge=1, le=256)
    """Training threads. More than one is faster, but the run is then not repeatable."""

    def _idle(self) -> dict[str, str]:
        passes = ("epochs", "subsample", "workers") if self.architecture == "svd" else ()
        return dict.fromkeys(passes, "with architecture=svd")


class WordVectors:
    """As they are kept in a folder."""

    def __init__(self, folder: Path) -> None:
        words = json.loads((folder / "words.json").read_bytes())
        # Lemmas are in lower case. In a cased file, the commonest spelling stands for them all.
        self.rows = {word.lower(): row for row, word in reversed(list(enumerate(words)))}
        self.matrix = np.asarray(np.load(folder / "vectors.npy", mmap_mode="r"))
        """`(words, dims)`."""
        self.frequencies: NDArray[np.float64] = np.load(folder / "frequencies.npy")
        """Each word's share of the text, `(words,)`."""
        self._folder = folder

    @property
    def contexts(self) -> NDArray[np.float32]:
        """The output vectors of trained words: a large `word @ context` means they co-occur."""
        contexts: NDArray[np.float32] = np.load(self._folder / "contexts.npy", mmap_mode="r")
        return contexts


def train_vectors(
    texts: Sequence[Text], settings: Word2VecSettings, context: Context
) -> WordVectors:
    """Vectors of the lemmatised texts. One worker and a seed make them repeatable."""

    def build(folder: Path) -> None:
        fit = _count_and_factorise if settings.architecture == "svd" else _train
        files = [text.lemmatised(settings.pipeline, context) for text in texts]
        fit(folder, files, settings, context.seed)

    lemmas = [text.key(settings.pipeline, context.language) for text in texts]
    chosen = settings.model_dump(include=set(Word2VecSettings.model_fields))
    key = [lemmas, chosen, context.seed, version("gensim"), digest_path(Path(__file__))]
    return WordVectors(context.cache.folder("word-vectors", key, build))


def read_vectors(file: Path, cache: Cache) -> WordVectors:
    """A word2vec file, text or binary (`.bin`), or a GloVe file, gzipped or not."""

    def build(folder: Path) -> None:
        from gensim.models import KeyedVectors
        from gensim.utils import open as open_compressed

        try:
            with open_compressed(str(file), "rb") as stream:
                line = stream.readline(100_000)
            if line.startswith(_FASTTEXT):
                raise QABenchError(
                    f"{file} is a fastText model, not a word2vec or GloVe file. Give the .vec file "
                    "that comes with it."
                )
            first = line.split()
            header = len(first) == 2 and all(field.isdigit() for field in first)
            if ".bin" in file.suffixes and not header:
                raise ValueError("it does not begin with its counts of words and dimensions")
            vectors = KeyedVectors.load_word2vec_format(
                str(file), binary=".bin" in file.suffixes, no_header=not header
            )
            if not len(vectors) or not np.isfinite(vectors.vectors).all():
                raise ValueError("it has no vectors, or some that are not finite")
        except (ValueError, EOFError, IndexError, TypeError, OSError, MemoryError) as error:
            raise QABenchError(
                f"{file} is not a word2vec or GloVe file: {error}. A binary one must end in .bin."
            ) from error
        # These files list words by falling frequency, which Zipf's law turns into counts.
        counts = 1 / np.arange(1, len(vectors) + 1)
        _save(folder, [str(word) for word in vectors.index_to_key], vectors.vectors, counts)

    key = [digest_path(file), digest_path(Path(__file__))]
    return WordVectors(cache.folder("word-vectors", key, build))


class _Lines:
    """The files' lines as lists of words, as often as gensim asks, with a bar over all passes."""

    def __init__(self, files: list[Path], advance: Callable[[int], object]) -> None:
        self._files, self._advance = files, advance

    def __iter__(self) -> Iterator[list[str]]:
        for file in self._files:
            with file.open("rb") as stream:
                for line in stream:
                    self._advance(len(line))
                    yield line.decode().split()


def _train(folder: Path, files: list[Path], settings: Word2VecSettings, seed: int) -> None:
    from gensim.models import Word2Vec

    model = Word2Vec(
        sg=int(settings.architecture == "skipgram"),
        vector_size=settings.dimensions,
        window=settings.window,
        min_count=settings.min_count,
        sample=settings.subsample,
        workers=settings.workers,
        seed=seed,
    )
    size = sum(file.stat().st_size for file in files) * (settings.epochs + 1)
    quicker = "--set architecture=svd"
    with progress("Training word vectors", size, "bytes", quicker) as advance:
        lines = _Lines(files, advance)
        model.build_vocab(lines)
        if not len(model.wv):
            raise _no_words(settings)
        model.train(lines, total_examples=model.corpus_count, epochs=settings.epochs)
    _save(folder, model.wv.index_to_key, model.wv.vectors, model.wv.expandos["count"])
    np.save(folder / "contexts.npy", model.syn1neg)


def _count_and_factorise(
    folder: Path, files: list[Path], settings: Word2VecSettings, seed: int
) -> None:
    size = sum(file.stat().st_size for file in files)
    # The factorisation takes about as long as both passes over the text.
    with progress("Making word vectors", 4 * size, "bytes") as advance:
        lines = _Lines(files, advance)
        commonest = Counter(chain.from_iterable(lines)).most_common()
        if not (counts := {word: n for word, n in commonest if n >= settings.min_count}):
            raise _no_words(settings)
        rows = {word: row for row, word in enumerate(counts)}
        matrix = positive_pmi(cooccurrences(lines, rows, settings.window))
        numbers = np.array(list(counts.values()))
        words, contexts = factorise(matrix, numbers, settings.dimensions, seed)
    _save(folder, list(counts), words, numbers)
    np.save(folder / "contexts.npy", contexts)


def _no_words(settings: Word2VecSettings) -> QABenchError:
    return QABenchError(
        f"No word occurs {settings.min_count} times in the training text. Give more text, or "
        "lower the bar with --set min_count=1."
    )


def _save(folder: Path, words: list[str], matrix: NDArray[Any], counts: NDArray[Any]) -> None:
    (folder / "words.json").write_text(json.dumps(words), encoding="utf-8")
    np.save(folder / "vectors.npy", matrix)
    np.save(folder / "frequencies.npy", counts / counts.sum())


def cooccurrences(lines: Iterable[list[str]], rows: Mapping[str, int], window: int) -> Any:
    """`(words, words)`, sparse. A nearer word counts for more, as in word2vec."""
    from scipy.sparse import coo_array, csr_array

    shape = len(rows), len(rows)
    total = csr_array(shape, dtype=np.float32)
    for words, line in _blocks(lines, rows):
        for distance in range(1, window + 1):
            if not (within := line[distance:] == line[:-distance]).any():
                break
            pairs = words[:-distance][within], words[distance:][within]
            weights = np.full(len(pairs[0]), 1 - (distance - 1) / window, np.float32)
            total += coo_array((weights, pairs), shape).tocsr()
    return total + total.T


def positive_pmi(counts: Any) -> Any:
    """Discounted for rare pairs, whose PMI is mostly chance (Pantel and Lin 2002)."""
    totals = np.maximum(counts.sum(axis=1, dtype=np.float64), 1e-9)
    contexts = totals**_SMOOTHING / (totals**_SMOOTHING).sum()
    expected = np.repeat(totals, np.diff(counts.indptr)) * contexts[counts.indices]
    pmi = counts.copy()
    pmi.data *= np.log(np.maximum(counts.data / expected, 1)) / (counts.data + 1)
    pmi.eliminate_zeros()
    return pmi


def factorise(
    matrix: Any, counts: NDArray[Any], dims: int, seed: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Word and context vectors, each `(words, ≤ dims)`, whose products are near to `matrix`.

    The contexts take the singular values, so that no few directions decide two words' cosine.
    """
    from scipy.sparse import diags_array
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    weights = (counts**_WEIGHTING).astype(np.float32)[:, None]
    weighted = (diags_array(weights[:, 0]) @ matrix @ diags_array(weights[:, 0])).tocsr()
    with threadpool_limits(1):  # the number of threads would move the last digits
        left, values, right = randomized_svd(weighted, dims, n_iter=3, random_state=seed)
    return left / weights, right.T * values / weights


def _blocks(
    lines: Iterable[list[str]], rows: Mapping[str, int]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """The known words' rows, and the number of each one's line."""
    words: list[int] = []
    sizes: list[int] = []
    for line in chain(lines, [None]):
        if line is None or len(words) > _BLOCK:
            found = np.array(words, np.int32)
            numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), np.array(sizes, np.intp))
            yield found[found >= 0], numbers[found >= 0]
            words, sizes = [], []
        words += map(rows.get, line or (), repeat(-1))
        sizes.append(len(line or ()))
