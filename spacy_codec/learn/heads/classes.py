"""Classes of a text or of a pair of texts, such as intents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from ..examples import Example
from ..windows import Subwords, Window
from .probabilities import UNCALIBRATED, Calibration, log_softmax, sigmoid

PAIR_WIDTH = 256  # The most subwords that are read of a pair.


@dataclass(frozen=True)
class ClassHead:
    labels: tuple[str, ...] = ()
    exclusive: bool = True  # Whether a text has exactly one class.
    reads_pairs: bool = False
    calibration: Calibration = UNCALIBRATED

    def extended(self, examples: Sequence[Example]) -> "ClassHead":
        """Return a copy with the examples' new classes appended."""
        classified = [example for example in examples if example.classes]
        new = {name for example in classified for name in example.classes} - {*self.labels}
        totals = (sum(example.classes.values()) for example in classified)
        return replace(
            self,
            labels=(*self.labels, *sorted(new)),
            exclusive=self.exclusive and all(abs(total - 1) < 0.01 for total in totals),
            reads_pairs=self.reads_pairs or any(example.pair for example in classified),
        )

    def targets(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's probability, and whether the example's file uses that class."""
        probs = [example.classes.get(name, 0) for name in self.labels]
        is_known = [name in example.labels.classes for name in self.labels]
        return np.array(probs, "float32"), np.array(is_known)

    def decode(
        self, windows: Sequence[Sequence[Window]], logits: Sequence[np.ndarray]
    ) -> list[dict[str, float]]:
        """Return each text's class probabilities. A long text's windows count by their lengths.

        windows: Each text's windows, of which it has at least one.
        logits: Those of all the windows, in order.
        """
        weights = np.array([len(window.ids) for own in windows for window in own], float)[:, None]
        starts = np.cumsum([0, *map(len, windows[:-1])])
        means = np.add.reduceat(weights * logits, starts) / np.add.reduceat(weights, starts)
        scores = self.calibration.slope * means
        if self.exclusive:
            probs = np.exp(log_softmax(scores))
        else:
            probs = sigmoid(scores + self.calibration.bias)
        return [dict(zip(self.labels, own, strict=True)) for own in probs.tolist()]


def pair_windows(example: Example, subwords: Subwords) -> Iterator[Window]:
    """Yield the one window that holds both of the example's texts, or the start of each."""
    first = list(chain.from_iterable(subwords.read(example.words)))
    return islice(subwords.windows(subwords.read(example.pair), PAIR_WIDTH, 0, first), 1)
