"""Converting a head's logits to probabilities and calibrated confidences, without torch."""

from typing import NamedTuple

import numpy as np


class Calibration(NamedTuple):
    """Platt scaling: a line from a prediction's log-odds to the log-odds that it is right."""

    slope: float = 1.0
    bias: float = 0.0

    def __call__(self, probs: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * log_odds(probs) + self.bias)


UNCALIBRATED = Calibration()


def log_odds(probs: np.ndarray) -> np.ndarray:
    probs = np.clip(np.asarray(probs, float), 1e-6, 1 - 1e-6)
    return np.log(probs / (1 - probs))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Normalise along the last axis."""
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
