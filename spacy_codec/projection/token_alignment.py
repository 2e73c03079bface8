"""From a source of evidence's soft links to links between tokens, and the tags that they carry."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..align import Links, mean_over, sum_over
from ..records.record import Range
from .baselines.align import match

MUTUAL = 0.5  # What it counts that two subwords are each other's likest, beside the soft links.
# The strength that a link needs. Function words are alike in any sentence, so theirs need more.
ENOUGH, FOR_FUNCTION_WORDS = 0.1, 0.4
SURE = 0.5  # The strength at which a link carries a part of speech.


class Tokens(NamedTuple):
    """A sentence's. Offsets count within it."""

    text: str
    ranges: Sequence[Range]
    function_words: Collection[str]

    def kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """Which are punctuation, and which are function words."""
        words = [self.text[start:end] for start, end in self.ranges]
        is_punctuation = [not any(map(str.isalnum, word)) for word in words]
        return np.array(is_punctuation), np.array([word in self.function_words for word in words])


def token_links(links: Links, source: Tokens, target: Tokens) -> Iterator[tuple[int, int, bool]]:
    """A source token's number, a target token's, and whether the link is sure."""
    if not (links.weights and source.ranges and target.ranges):
        return
    strength, similarity = _between(links, source.ranges, target.ranges)
    (source_marks, source_small), (target_marks, target_small) = source.kinds(), target.kinds()
    strength *= target_marks[:, None] == source_marks
    is_minor = (target_marks | target_small)[:, None] | source_marks | source_small
    linked = strength > np.where(is_minor, FOR_FUNCTION_WORDS, ENOUGH)
    joined = _joining(linked, similarity, target_small)
    joined |= _joining(linked.T, similarity.T, source_small).T
    linked |= joined
    # A word that became several, or a function word that became none, has often changed its class.
    is_sure = (strength > SURE) & (strength == strength.max(1, keepdims=True))
    is_sure &= (linked.sum(0) == 1) & (target_small[:, None] == source_small)
    for row, column in np.argwhere(linked).tolist():
        yield column, row, bool(is_sure[row, column])


def _between(
    links: Links, source: Sequence[Range], target: Sequence[Range]
) -> tuple[np.ndarray, np.ndarray]:
    """[target tokens, source tokens]: the strength of a link, and the similarity, or else that."""
    rows, columns = (
        [np.array(ranges, float) for ranges in side]
        for side in ((target, links.target), (source, links.source))
    )
    forward = [x for kind, x in links.weights.items() if not kind.endswith("_back")]
    back = [x for kind, x in links.weights.items() if kind.endswith("_back")] or forward
    strength = mean_over(*rows) @ np.mean(forward, 0) @ sum_over(*columns).T / 2
    strength += sum_over(*rows) @ np.mean(back, 0) @ mean_over(*columns).T / 2
    if links.similarity is None:
        return strength, strength
    is_mutual = sum_over(*rows) @ match(links.similarity + 1, 1) @ sum_over(*columns).T > 0
    similarity = mean_over(*rows) @ links.similarity @ mean_over(*columns).T
    return (strength + MUTUAL * is_mutual) / (1 + MUTUAL), similarity


def _joining(linked: np.ndarray, similarity: np.ndarray, is_small: np.ndarray) -> np.ndarray:
    """The links of rows such as articles, which the other language has as part of the next word."""
    is_free = is_small & ~linked.any(1)
    is_likest = similarity == similarity.max(1, keepdims=True)
    following = np.pad(linked[1:], ((0, 1), (0, 0)))
    return following & is_free[:, None] & is_likest
