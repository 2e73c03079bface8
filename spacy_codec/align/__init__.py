"""What a source of evidence is. The sources are in the modules. No spaCy here."""

from collections.abc import Mapping, MutableMapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cdist

from ..memory import memoize_batch
from ..records.record import Range
from ..text.texts import SentencePair
from ..text.words import romanised

CHANCE = 0.65  # The Jaro-Winkler similarity that unrelated words may have.


class Links(NamedTuple):
    """Weights between character ranges of a pair's two texts: words, subwords or any others."""

    source: Sequence[Range]
    target: Sequence[Range]
    # By kind, [target ranges, source ranges]. A row sums to about 1 if it has a counterpart.
    weights: Mapping[str, np.ndarray]
    common: np.ndarray | None = None  # How common each target range's word is, from 0 to 1.
    similarity: np.ndarray | None = None  # Like the weights: how alike two ranges are in meaning.

    def between_words(self, pair: SentencePair) -> dict[str, np.ndarray]:
        """By kind, [target words, source words]."""
        ranges = (pair.words, self.target, pair.source_words, self.source)
        arrays = [np.array(each, float).reshape(-1, 2) for each in ranges]
        target, source = mean_over(*arrays[:2]), sum_over(*arrays[2:])
        return {kind: target @ weights @ source.T for kind, weights in self.weights.items()}


NO_LINKS = Links((), (), {})  # From a source that cannot read the pair.


class Aligner(Protocol):
    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        """Which parts of each pair translate which."""


class CachedAligner(NamedTuple):
    """A source that links no pair twice. `known` may outlast a call, or lie on disk."""

    source: Aligner
    known: MutableMapping[str, Links]

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        return memoize_batch(self.known, pairs, self.source.links, lambda pair: pair.key)


def mean_over(words: Any, ranges: Any) -> Any:
    """[..., words, ranges], which gives a word the mean of its ranges. Arrays or tensors."""
    shared = _overlaps(words, ranges)
    return shared / shared.sum(-1)[..., None].clip(min=1)


def sum_over(words: Any, ranges: Any) -> Any:
    """Likewise, but it shares each range out among its words."""
    shared = _overlaps(words, ranges)
    return shared / shared.sum(-2)[..., None, :].clip(min=1)


def _overlaps(words: Any, ranges: Any) -> Any:
    """How many characters each word shares with each range."""
    starts = words[..., :, None, 0].clip(min=ranges[..., None, :, 0])
    ends = words[..., :, None, 1].clip(max=ranges[..., None, :, 1])
    return (ends - starts).clip(min=0)


def spelled_alike(target: Sequence[str], source: Sequence[str]) -> np.ndarray:
    """[target words, source words]: how far beyond chance they are spelled alike, from 0 to 1."""
    return _spelled_alike(tuple(map(romanised, target)), tuple(map(romanised, source)))


@lru_cache(512)  # Each source of evidence asks about the same batch.
def _spelled_alike(target: tuple[str, ...], source: tuple[str, ...]) -> np.ndarray:
    similarity = cdist(target, source, scorer=JaroWinkler.similarity, score_cutoff=CHANCE)
    return np.maximum(similarity - CHANCE, 0) / (1 - CHANCE)
