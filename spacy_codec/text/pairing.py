"""Sentence alignment between a text and its translation, with no model.

This is Gale and Church's (1993) dynamic programme on lengths, with a bonus for shared spellings.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

from anyascii import anyascii

# The numbers of source and target sentences that a pair may have, and the cost of each shape.
SHAPES = {(1, 1): 0.0, (1, 2): 2.5, (2, 1): 2.5, (2, 2): 4.5, (1, 3): 4.5, (3, 1): 4.5}
SHAPES |= {(1, 4): 6.5, (4, 1): 6.5, (1, 0): 7.0, (0, 1): 7.0}
# The same for a target that is split into clauses, any number of which may make one sentence.
CLAUSE_SHAPES = {(a, b): 2.5 * (a - 1) for a in (1, 2) for b in range(1, 25)} | {
    (1, 0): 7.0,
    (0, 1): 7.0,
}
DOUBLE_SPACE_BONUS = 2.5  # For ending a pair at a double space.
MAX_SIZE = 0.9  # The share of the model's length limit that one side of a pair may take.
BAND = 20  # The most sentences by which the alignment may leave the diagonal.
SPELLING_WEIGHT = 1.0  # For a shared word beginning that no other sentence has.
_SPELLING = re.compile(r"\b[a-z]{4}|\d+|[?(]")


def pair_sentences(
    source: Sequence[str],
    target: Sequence[str],
    size: Callable[[str], float],
    clauses: bool = False,
) -> list[tuple[range, range]]:
    """Return the runs of source and target sentences that translate each other.

    One run of a pair may be empty. `clauses` says that the target is split into clauses.
    """
    left, right = _Side(source, size), _Side(target, size)
    ratio = max(right.ends[-1], 1) / max(left.ends[-1], 1)
    # By the sentences used so far on each side: the lowest cost, and the sizes of the last runs.
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0.0, 0, 0)}
    centres = [bisect_left(right.ends, end * ratio) for end in left.ends]
    shapes = CLAUSE_SHAPES if clauses else SHAPES
    for source_end, centre in enumerate(centres):
        low = max(0, centres[max(source_end - 1, 0)] - BAND)
        high = min(len(target), centre + BAND) if source_end < len(source) else len(target)
        for target_end in range(low, high + 1):
            ends = source_end, target_end
            for (source_size, target_size), cost in shapes.items():
                source_start, target_start = source_end - source_size, target_end - target_size
                if (source_start, target_start) not in best:
                    continue
                if source_size and target_size:
                    source_length, source_fits, source_words = left.run(source_start, source_end)
                    target_length, target_fits, target_words = right.run(target_start, target_end)
                    if not (source_fits and target_fits):
                        continue
                    cost += length_cost(source_length * ratio, target_length)
                    shared = sum(
                        1 / max(left.sentence_counts[word], right.sentence_counts[word])
                        for word in source_words & target_words
                    )
                    bonus = DOUBLE_SPACE_BONUS if target[target_end - 1].endswith("  ") else 0
                    cost -= SPELLING_WEIGHT * shared + bonus
                total = best[source_start, target_start][0] + cost
                if ends not in best or total < best[ends][0]:
                    best[ends] = (total, source_size, target_size)
    pairs, source_end, target_end = [], len(source), len(target)
    while source_end or target_end:
        _, source_size, target_size = best[source_end, target_end]
        source_start, target_start = source_end - source_size, target_end - target_size
        pairs.append((range(source_start, source_end), range(target_start, target_end)))
        source_end, target_end = source_start, target_start
    return pairs[::-1]


def length_cost(expected: float, found: int) -> float:
    """Return the approximate log-odds against a translation having the length that was found."""
    deviation = abs(expected - found) / math.sqrt(3.4 * (expected + found) + 1)
    return min(deviation**2 / 2, 2 * deviation)


def spellings(romanised: str) -> set[str]:
    """Return a text's word beginnings, numbers and marks, which often survive translation."""
    return set(_SPELLING.findall(romanised))


class _Side:
    def __init__(self, sentences: Sequence[str], size: Callable[[str], float]) -> None:
        spelled = [anyascii(sentence).lower() for sentence in sentences]
        self.ends = [0, *accumulate(map(len, spelled))]
        self._sizes = [0.0, *accumulate(map(size, sentences))]
        self._words = list(map(spellings, spelled))
        self.sentence_counts = Counter(word for words in self._words for word in words)
        self.run = cache(self._run)

    def _run(self, first: int, last: int) -> tuple[int, bool, set[str]]:
        """Return some sentences' total length, whether they fit a model, and their spellings."""
        fits = self._sizes[last] - self._sizes[first] <= MAX_SIZE
        return self.ends[last] - self.ends[first], fits, set().union(*self._words[first:last])
