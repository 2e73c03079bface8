"""What a source of evidence is. The sources are in the modules. No spaCy here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cdist

from ..projection.record import Range
from ..segment.texts import Pair
from ..segment.words import romanised


class Links(NamedTuple):
    """Weights between character ranges of a pair's two texts: words, subwords or any others."""

    source: Sequence[Range]
    target: Sequence[Range]
    # By kind, [target ranges, source ranges]. A row sums to about 1 if it has a counterpart.
    weights: Mapping[str, np.ndarray]
    common: np.ndarray | None = None  # How common each target range's word is, from 0 to 1.

    def common_words(self, pair: Pair) -> np.ndarray:
        target = _overlaps(pair.words, self.target)
        return target @ self.common / np.maximum(1, target.sum(1))

    def between_words(self, pair: Pair) -> dict[str, np.ndarray]:
        """[target words, source words]: the mean over a target word, the sum over a source word."""
        target = _overlaps(pair.words, self.target)
        source = _overlaps(pair.source_words, self.source)
        target /= np.maximum(1, target.sum(1, keepdims=True))
        source /= np.maximum(1, source.sum(0))
        return {kind: target @ weights @ source.T for kind, weights in self.weights.items()}


NO_LINKS = Links((), (), {})  # From a source that cannot read the pair.


class Evidence(Protocol):
    def links(self, pairs: Sequence[Pair]) -> list[Links]:
        """Which parts of each pair translate which."""


def scaled(weights: np.ndarray) -> np.ndarray:
    """So that the mean row sums to 1."""
    return weights / (weights.sum(1).mean() + 1e-9)


def alike(target: Sequence[str], source: Sequence[str]) -> np.ndarray:
    """[target words, source words]: how far beyond chance they are spelled alike, from 0 to 1."""
    spelled = [list(map(romanised, words)) for words in (target, source)]
    return np.clip((cdist(*spelled, scorer=JaroWinkler.similarity) - 0.65) / 0.35, 0, 1)


def _overlaps(words: Sequence[Range], ranges: Sequence[Range]) -> np.ndarray:
    """How many characters each word shares with each range."""
    starts, ends = np.array(words, np.float32).T[..., None]
    firsts, lasts = np.array(ranges, np.float32).reshape(-1, 2).T
    return np.maximum(np.minimum(ends, lasts) - np.maximum(starts, firsts), 0)
