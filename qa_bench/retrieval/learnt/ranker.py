"""A small neural network that gives each candidate its chance of being evidence."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from qa_bench.retrieval.learnt.matrices import Floats

_HIDDEN = (64, 32)
_BATCH = 512
_STEPS = 6000
"""As far as the range of `_EPOCHS` allows: a small exam needs more passes than a large one."""
_EPOCHS = (6, 40)


@dataclass(frozen=True)
class Ranker:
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
