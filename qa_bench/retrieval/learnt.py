"""The `learnt` retriever: MappSent's QQAA idea, applied to evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest_all, digest_path
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.progress import progress
from qa_bench.retrieval import learnt_features
from qa_bench.retrieval.index import Index
from qa_bench.retrieval.learnt_features import Candidates, Corpus, Floats, Lenders, answered
from qa_bench.retrieval.retriever import Hit, Hits, Query, Retriever, by_option, searches

ROUNDS = 2
"""Each round's ranker hops from the passages that the round before found best."""
MOST_EXAMPLES = 2500
"""How many training questions the rankers are fitted to. All of them lend."""
_HIDDEN = (64, 32)
_BATCH = 512
_STEPS = 6000
"""As far as the range of `_EPOCHS` allows: a small exam needs more passes than a large one."""
_EPOCHS = (6, 40)


class Learnt(Retriever):
    """Similar training questions lend their gold passages, and a ranker weighs that with BM25."""

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs(index=True, train=True, training_gold=True, seed=True)

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance(libraries=("pyserini", "scikit-learn", "scipy"))

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        train, cache = self.context.train, self.context.cache
        if train is None or not any(train.gold.values()):
            raise QABenchError(
                f"learnt needs training questions whose gold evidence is in the index {index.name}."
            )
        train = train.subset(id_ for id_, gold in train.gold.items() if gold)
        self._corpus = Corpus(index, cache, [" ".join(search) for search in answered(train)])
        self._lenders = Lenders(train, self._corpus)
        self._query: Query = self.settings.model_dump()["query"]
        made_from = [index.identity, digest_all(train.records()), self._query, self.context.seed]
        code = map(digest_path, map(Path, (__file__, learnt_features.__file__)))
        key = [*made_from, *code, version("scikit-learn")]
        folder = cache.folder("learnt", key, lambda folder: self._fit(train, folder))
        self._networks = [Network.load(folder / f"{n}.npz") for n in range(ROUNDS)]

    def search_options(self, questions: Sequence[Question], k: int) -> list[list[Hits]]:
        asked = [(q, option.text) for q in questions for option in searches(q)]
        with threadpool_limits(1):
            return by_option(questions, [self._hits(c, k) for c in self._candidates(asked, k)])

    def _candidates(
        self, asked: Sequence[tuple[Question, str]], k: int = 0
    ) -> Iterator[Candidates]:
        corpus, lenders = self._corpus, self._lenders
        terms = corpus.terms([(question.stem, option) for question, option in asked])
        for (question, _), own in zip(asked, terms, strict=True):
            yield Candidates(corpus, lenders, own, lenders.same(question), k)

    def _hits(self, candidates: Candidates, k: int) -> Hits:
        if not len(candidates.passages):
            return []
        chances = candidates.first_chances
        for network in self._networks:
            chances = network.chances(candidates.features(chances))
        order = np.argsort(-chances, kind="stable")
        numbers = np.append(candidates.passages[order], candidates.rest)[:k]
        below = chances.min() / (2 + np.arange(len(candidates.rest)))
        scores = np.append(chances[order], below)[:k].tolist()
        found = zip(self._corpus.postings.read(numbers.tolist()), scores, strict=True)
        return [Hit(passage.id, passage.text, score, passage.source) for passage, score in found]

    def _fit(self, train: Exam, folder: Path) -> None:
        examples = list(_examples(train.sample(MOST_EXAMPLES), self._query))
        asked = [(question, text) for question, text, _ in examples]
        rows = {question.id: row for row, question in enumerate(train.questions)}
        pools, is_gold = [], []
        with (
            threadpool_limits(1),
            progress("Learning to rank", len(asked) * (1 + ROUNDS), "steps") as advance,
        ):
            for (question, _, right), pool in zip(examples, self._candidates(asked), strict=True):
                if len(pool.passages):
                    pools.append(pool)
                    gold = self._lenders.gold[[rows[question.id]]].indices
                    is_gold.append(np.isin(pool.passages, gold) & right)
                advance(1)
            if not any(map(np.any, is_gold)) or all(map(np.all, is_gold)):
                raise QABenchError(
                    f"learnt has nothing to learn from {train.title}: among the passages that "
                    "share words with its questions, some must be gold evidence and some not."
                )
            labels = np.concatenate(is_gold)
            chances = [pool.first_chances for pool in pools]
            for n in range(ROUNDS):
                features = list(map(Candidates.features, pools, chances))
                network = Network.fit(np.vstack(features), labels, self.context.seed)
                network.save(folder / f"{n}.npz")
                chances = list(map(network.chances, features))
                advance(len(asked))


def _examples(train: Exam, query: Query) -> Iterator[tuple[Question, str, bool]]:
    """Each question, the option to search for, and whether its evidence goes with that option.

    Where all options will be searched for, every other example has a wrong one. The ranker so
    learns to doubt what only a wrong option finds.
    """
    for number, question in enumerate(train.questions):
        right = train.right(question)
        wrong = [option.text for option in question.options if option not in right]
        if query == "options" and number % 2 and wrong:
            yield question, wrong[number // 2 % len(wrong)], False
        else:
            yield question, "" if query == "stem" else " ".join(o.text for o in right), True


@dataclass(frozen=True)
class Network:
    """One round's ranker, which gives each candidate its chance of being evidence."""

    mean: Floats
    spread: Floats
    layers: list[Floats]
    """Each is `(inputs + 1, outputs)`, with the bias last."""

    @classmethod
    def fit(cls, features: Floats, is_gold: NDArray[np.bool_], seed: int) -> Self:
        """It standardises `features` in place, as they may be hundreds of megabytes."""
        from sklearn.neural_network import MLPClassifier

        mean = features.mean(0, np.float64).astype(np.float32)
        features -= mean
        # The floor keeps a feature that hardly varied in training from swamping the rest later.
        spread = np.maximum(features.std(0), 0.01)
        features /= spread
        network = MLPClassifier(
            _HIDDEN,
            alpha=0.01,
            batch_size=min(_BATCH, len(features)),
            learning_rate_init=0.003,
            random_state=np.random.RandomState(seed % 2**32),
        )
        epochs = []
        for _ in range(np.clip(_STEPS * _BATCH // len(features), *_EPOCHS)):
            network.partial_fit(features, is_gold, classes=[False, True])
            epochs.append(
                list(map(np.vstack, zip(network.coefs_, network.intercepts_, strict=True)))
            )
        # The mean of the later epochs' weights ranks better than the last one's.
        later = zip(*epochs[len(epochs) // 3 :], strict=True)
        return cls(mean, spread, [np.mean(layer, 0) for layer in later])

    def chances(self, features: Floats) -> Floats:
        values = (features - self.mean) / self.spread
        for layer in self.layers:
            sums = values @ layer[:-1] + layer[-1]
            values = np.maximum(sums, 0)
        return np.asarray(expit(np.clip(sums[:, 0], -50, 50), dtype=np.float64))

    def save(self, file: Path) -> None:
        np.savez(file, self.mean, self.spread, *self.layers)

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file) as arrays:
            mean, spread, *layers = arrays.values()
        return cls(mean, spread, layers)
