"""Word alignment: the `Aligner` protocol, and the soft `Links` that aligners return."""

from collections.abc import Mapping, MutableMapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cdist

from ..memory import memoize_batch
from ..records.record import Range
from ..text.texts import SentencePair
from ..text.words import romanised_words

CHANCE_SIMILARITY = 0.65  # The Jaro-Winkler similarity that unrelated words may have.


class Links(NamedTuple):
    """A soft alignment between character ranges of a sentence pair: words, subwords or others."""

    source: Sequence[Range]
    target: Sequence[Range]
    # One [target ranges, source ranges] matrix for each kind of link that the aligner gives.
    # A row sums to about 1 if its range has a counterpart.
    weights: Mapping[str, np.ndarray]
    common: np.ndarray | None = None  # How frequent each target range's word is, from 0 to 1.
    similarity: np.ndarray | None = None  # The ranges' semantic similarity, shaped like weights.

    def between_words(self, pair: SentencePair) -> dict[str, np.ndarray]:
        """Convert each kind of link to a [target words, source words] matrix."""
        ranges = (pair.words, self.target, pair.source_words, self.source)
        arrays = [np.array(each, float).reshape(-1, 2) for each in ranges]
        target, source = mean_over(*arrays[:2]), sum_over(*arrays[2:])
        return {kind: target @ weights @ source.T for kind, weights in self.weights.items()}


NO_LINKS = Links((), (), {})  # From an aligner that cannot read the pair.


class Aligner(Protocol):
    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        """Return the soft alignment of each sentence pair."""


class CachedAligner(NamedTuple):
    """Aligns each sentence pair only once. `known` may outlive a call, or be stored on disk."""

    aligner: Aligner
    known: MutableMapping[str, Links]

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        return memoize_batch(self.known, pairs, self.aligner.links, lambda pair: pair.key)


def mean_over(words: Any, ranges: Any) -> Any:
    """Return a [..., words, ranges] array or tensor that averages the ranges of each word."""
    shared = _overlaps(words, ranges)
    return shared / shared.sum(-1)[..., None].clip(min=1)


def sum_over(words: Any, ranges: Any) -> Any:
    """Return a [..., words, ranges] array or tensor that divides each range among its words."""
    shared = _overlaps(words, ranges)
    return shared / shared.sum(-2)[..., None, :].clip(min=1)


def _overlaps(words: Any, ranges: Any) -> Any:
    """Return the number of characters that each word shares with each range."""
    starts = words[..., :, None, 0].clip(min=ranges[..., None, :, 0])
    ends = words[..., :, None, 1].clip(max=ranges[..., None, :, 1])
    return (ends - starts).clip(min=0)


def spelling_similarity(target: Sequence[str], source: Sequence[str]) -> np.ndarray:
    """Return [target words, source words] similarities of romanised spelling, from 0 to 1."""
    return _spelling_similarity(romanised_words(target), romanised_words(source))


@lru_cache(512)  # Every aligner asks about the same batch.
def _spelling_similarity(target: tuple[str, ...], source: tuple[str, ...]) -> np.ndarray:
    similarity = cdist(
        target, source, scorer=JaroWinkler.similarity, score_cutoff=CHANCE_SIMILARITY
    )
    return np.maximum(similarity - CHANCE_SIMILARITY, 0) / (1 - CHANCE_SIMILARITY)
