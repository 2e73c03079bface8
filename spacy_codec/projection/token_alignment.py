"""Turning an aligner's soft links into a hard alignment between tokens."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..align import Links, mean_over, sum_over
from ..records.record import Range
from .baselines.align import match

MUTUAL_WEIGHT = (
    0.5  # The weight of a mutual best match between subwords, relative to the soft links.
)
# The strength that a link needs. Function words are similar in any sentence, so theirs need more.
MIN_STRENGTH, MIN_FUNCTION_STRENGTH = 0.1, 0.4
SURE_STRENGTH = 0.5  # The strength at which a part-of-speech tag is transferred along a link.


class Tokens(NamedTuple):
    """A sentence's tokens. Offsets count characters within the sentence."""

    text: str
    ranges: Sequence[Range]
    function_words: Collection[str]

    def kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a mask of the punctuation, and a mask of the function words."""
        words = [self.text[start:end] for start, end in self.ranges]
        is_punctuation = [not any(map(str.isalnum, word)) for word in words]
        return np.array(is_punctuation), np.array([word in self.function_words for word in words])


def token_links(links: Links, source: Tokens, target: Tokens) -> Iterator[tuple[int, int, bool]]:
    """Yield each link: a source token's index, a target token's, and whether it is sure."""
    if not (links.weights and source.ranges and target.ranges):
        return
    strength, similarity = _token_matrices(links, source.ranges, target.ranges)
    (source_punctuation, source_function), (target_punctuation, target_function) = (
        source.kinds(),
        target.kinds(),
    )
    strength *= target_punctuation[:, None] == source_punctuation
    is_minor = (
        (target_punctuation | target_function)[:, None] | source_punctuation | source_function
    )
    linked = strength > np.where(is_minor, MIN_FUNCTION_STRENGTH, MIN_STRENGTH)
    joined = _attach_function_words(linked, similarity, target_function)
    joined |= _attach_function_words(linked.T, similarity.T, source_function).T
    linked |= joined
    # A word that became several, or a function word that became none, has often changed its class.
    is_sure = (strength > SURE_STRENGTH) & (strength == strength.max(1, keepdims=True))
    is_sure &= (linked.sum(0) == 1) & (target_function[:, None] == source_function)
    for row, column in np.argwhere(linked).tolist():
        yield column, row, bool(is_sure[row, column])


def _token_matrices(
    links: Links, source: Sequence[Range], target: Sequence[Range]
) -> tuple[np.ndarray, np.ndarray]:
    """Return link strengths and similarities, both [target tokens, source tokens]."""
    rows, columns = (
        [np.array(ranges, float) for ranges in side]
        for side in ((target, links.target), (source, links.source))
    )
    forward = [matrix for kind, matrix in links.weights.items() if not kind.endswith("_back")]
    back = [matrix for kind, matrix in links.weights.items() if kind.endswith("_back")] or forward
    strength = mean_over(*rows) @ np.mean(forward, 0) @ sum_over(*columns).T / 2
    strength += sum_over(*rows) @ np.mean(back, 0) @ mean_over(*columns).T / 2
    if links.similarity is None:
        return strength, strength
    is_mutual = sum_over(*rows) @ match(links.similarity + 1, 1) @ sum_over(*columns).T > 0
    similarity = mean_over(*rows) @ links.similarity @ mean_over(*columns).T
    return (strength + MUTUAL_WEIGHT * is_mutual) / (1 + MUTUAL_WEIGHT), similarity


def _attach_function_words(
    linked: np.ndarray, similarity: np.ndarray, is_function: np.ndarray
) -> np.ndarray:
    """Link unaligned function words, such as articles, to the next word's counterpart."""
    is_unaligned = is_function & ~linked.any(1)
    is_most_similar = similarity == similarity.max(1, keepdims=True)
    following = np.pad(linked[1:], ((0, 1), (0, 0)))
    return following & is_unaligned[:, None] & is_most_similar
