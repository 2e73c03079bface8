"""Detecting misaligned bitext: where two parallel files go out of step, with no model.

For each shift, a cumulative sum says how much better the latest records match with that shift than
without it. It restarts whenever it falls to zero, which is Page's (1954) CUSUM test for a change.
"""

import math
from collections import deque
from pathlib import Path
from typing import NamedTuple

from anyascii import anyascii

from .pairing import length_cost, spellings

MAX_SHIFT = 5  # The most records that may be missing in one place.
MERGE_DISTANCE = 20  # Misalignments that start within this many records are taken to be one.
MAX_GAIN = 4.0  # The most that one record can add to a sum.
SPELLING_WEIGHT = 1.5  # The score of each word beginning that two texts share.


class Misalignment(NamedTuple):
    number: int  # The first record that is out of step.
    shift: int  # How many records further on its translation stands.

    def explain(self, source: Path, target: Path, unit: str) -> str:
        shorter, count = target if self.shift < 0 else source, abs(self.shift)
        units = unit if count == 1 else f"{unit}s"
        return (
            f"{source} and {target} are out of step from about {unit} {self.number:,}: "
            f"{shorter} seems to lack {count} {units} there, or the order "
            "differs. Fix the files, or if they are right, add --no-order-check."
        )


class _Text(NamedTuple):
    length: int
    spellings: set[str]


class MisalignmentDetector:
    """Takes the records one at a time with `add`. `first` then reports any misalignment."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, _Text, _Text, float]] = deque(maxlen=MAX_SHIFT)
        self._totals: dict[int, tuple[float, int]] = {}  # By shift, with the record it began at.
        self._peaks: dict[Misalignment, float] = {}
        self._lengths, self._count = [200, 200], 0

    def add(self, number: int, source_text: str, target_text: str) -> None:
        source, target = (self._read(text) for text in (source_text, target_text))
        self._lengths = [self._lengths[0] + source.length, self._lengths[1] + target.length]
        self._count += 1
        score = self._match(source, target)
        for distance, (earlier, *texts, earlier_score) in enumerate(reversed(self._recent), 1):
            shifted = {-distance: (source, texts[1]), distance: (texts[0], target)}
            for shift, pair in shifted.items():
                gain = max(
                    -MAX_GAIN, min(self._match(*pair) - (score + earlier_score) / 2, MAX_GAIN)
                )
                total, start = self._totals.pop(shift, (0.0, earlier))
                if (total := total + gain) > 0:
                    self._totals[shift] = total, start
                if total > max(2 * MAX_GAIN, self._peaks.get(Misalignment(start, shift), 0)):
                    self._peaks[Misalignment(start, shift)] = total
        self._recent.append((number, source, target, score))

    def first(self) -> Misalignment | None:
        """Return the earliest misalignment that is beyond chance for this many records."""
        threshold = 4 + 3 * math.log(self._count + 1)
        found = sorted(
            misalignment for misalignment, peak in self._peaks.items() if peak > threshold
        )
        # Where records are out of step, every shift may beat none. The true one does so by most.
        rivals = [
            misalignment
            for misalignment in found
            if misalignment.number <= found[0].number + MERGE_DISTANCE
        ]
        return max(rivals, key=self._peaks.__getitem__, default=None)

    def _read(self, text: str) -> _Text:
        spelled = anyascii(text).lower()
        return _Text(len(spelled) - spelled.count(" "), spellings(spelled))

    def _match(self, source: _Text, target: _Text) -> float:
        """Score two texts as translations, by their lengths and their shared spellings."""
        expected = source.length * self._lengths[1] / self._lengths[0]
        shared = len(source.spellings & target.spellings)
        return SPELLING_WEIGHT * shared - length_cost(expected, target.length)
