"""Pairing the sentences of a text with those of its translation, with no model.

Gale and Church's (1993) dynamic programme on lengths, helped by shared spellings.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

import regex
from anyascii import anyascii

# How many sentences of each side make a pair, and the cost of that shape.
SHAPES = {(1, 1): 0.0, (1, 2): 2.5, (2, 1): 2.5, (2, 2): 4.5, (1, 3): 4.5, (3, 1): 4.5}
SHAPES |= {(1, 4): 6.5, (4, 1): 6.5, (1, 0): 7.0, (0, 1): 7.0}
# The same where the target comes in clauses, which do not show how many sentences they make.
CLAUSES = {(a, b): 2.5 * (a - 1) for a in (1, 2) for b in range(1, 25)} | {(1, 0): 7.0, (0, 1): 7.0}
WIDE_SPACE = 2.5  # The worth of ending a pair at a double space.
ROOM = 0.9  # The share of the length limit that one side of a pair may take.
BAND = 20  # Sentences that the pairing may stray from the diagonal.
SPELLING = 1.0  # The worth of a shared word beginning that no other sentence has.


def pair_sentences(
    source: Sequence[str],
    target: Sequence[str],
    size: Callable[[str], float],
    clauses: bool = False,
) -> list[tuple[range, range]]:
    """Runs of source and target sentences that translate each other. One run may be empty."""
    left, right = _Side(source, size), _Side(target, size)
    ratio = max(right.ends[-1], 1) / max(left.ends[-1], 1)
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0.0, 0, 0)}
    centres = [bisect_left(right.ends, end * ratio) for end in left.ends]
    for i, centre in enumerate(centres):
        low = max(0, centres[max(i - 1, 0)] - BAND)
        for j in range(
            low, min(len(target), centre + BAND) + 1 if i < len(source) else len(target) + 1
        ):
            for (a, b), cost in (CLAUSES if clauses else SHAPES).items():
                if (i - a, j - b) not in best:
                    continue
                if a and b:
                    (m, fits, words), (n, fits_too, others) = (
                        left.run(i - a, i),
                        right.run(j - b, j),
                    )
                    if not (fits and fits_too):
                        continue
                    cost += length_cost(m * ratio, n)
                    shared = sum(1 / max(left.spread[w], right.spread[w]) for w in words & others)
                    cost -= SPELLING * shared + WIDE_SPACE * target[j - 1].endswith("  ")
                total = best[i - a, j - b][0] + cost
                if (i, j) not in best or total < best[i, j][0]:
                    best[i, j] = (total, a, b)
    pairs, i, j = [], len(source), len(target)
    while i or j:
        _, a, b = best[i, j]
        pairs.append((range(i - a, i), range(j - b, j)))
        i, j = i - a, j - b
    return pairs[::-1]


def length_cost(expected: float, found: int) -> float:
    """Roughly the log-odds against a translation having this length."""
    deviation = abs(expected - found) / math.sqrt(3.4 * (expected + found) + 1)
    return min(deviation**2 / 2, 2 * deviation)


def spellings(romanised: str) -> set[str]:
    """Word beginnings, numbers and marks, which often survive translation."""
    return set(regex.findall(r"\b[a-z]{4}|\d+|[?(]", romanised))


class _Side:
    def __init__(self, sentences: Sequence[str], size: Callable[[str], float]) -> None:
        spelled = [anyascii(sentence).lower() for sentence in sentences]
        self.ends = [0, *accumulate(map(len, spelled))]
        self._sizes = [0.0, *accumulate(map(size, sentences))]
        self._words = list(map(spellings, spelled))
        self.spread = Counter(word for words in self._words for word in words)
        self.run = cache(self._run)

    def _run(self, first: int, last: int) -> tuple[int, bool, set[str]]:
        """The length of some sentences, whether a model can take them, and their spellings."""
        fits = self._sizes[last] - self._sizes[first] <= ROOM
        return self.ends[last] - self.ends[first], fits, set().union(*self._words[first:last])
