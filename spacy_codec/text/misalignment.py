"""Finding where two parallel files slip out of step, from lengths and shared spellings alone.

For each shift, a running total says how much better the latest records match with that shift than
without it. It restarts whenever it falls to nothing, which is Page's (1954) test for a change.
"""

import math
from collections import deque
from pathlib import Path
from typing import NamedTuple

from anyascii import anyascii

from .pairing import length_cost, spellings

REACH = 5  # The most records that may be missing in one place.
NEAR = 20  # Slips that start within this many records are taken to be one.
MOST = 4.0  # What one record can add to a total.
SPELLING = 1.5  # The worth of a shared word beginning.


class Misalignment(NamedTuple):
    number: int  # The first record that is out of step.
    shift: int  # How many records further on its translation stands.

    def explain(self, source: Path, target: Path, unit: str) -> str:
        shorter, count = target if self.shift < 0 else source, abs(self.shift)
        return (
            f"{source} and {target} are out of step from about {unit} {self.number:,}: "
            f"{shorter} seems to lack {count} {unit}{'s' * (count > 1)} there, or the order "
            "differs. Mend the files, or if they are right, add --no-order-check."
        )


class _Text(NamedTuple):
    length: int
    spellings: set[str]


class MisalignmentDetector:
    """Give it each record in turn."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, _Text, _Text, float]] = deque(maxlen=REACH)
        self._totals: dict[int, tuple[float, int]] = {}  # By shift, with the record it began at.
        self._peaks: dict[Misalignment, float] = {}
        self._lengths, self._count = [200, 200], 0

    def add(self, number: int, source_text: str, target_text: str) -> None:
        source, target = (self._read(text) for text in (source_text, target_text))
        self._lengths = [self._lengths[0] + source.length, self._lengths[1] + target.length]
        self._count += 1
        own = self._match(source, target)
        for distance, (earlier, *texts, theirs) in enumerate(reversed(self._recent), 1):
            shifted = {-distance: (source, texts[1]), distance: (texts[0], target)}
            for shift, pair in shifted.items():
                gain = max(-MOST, min(self._match(*pair) - (own + theirs) / 2, MOST))
                total, start = self._totals.pop(shift, (0.0, earlier))
                if (total := total + gain) > 0:
                    self._totals[shift] = total, start
                if total > max(2 * MOST, self._peaks.get(Misalignment(start, shift), 0)):
                    self._peaks[Misalignment(start, shift)] = total
        self._recent.append((number, source, target, own))

    def first(self) -> Misalignment | None:
        """The more records there are, the higher a total can rise by chance."""
        sure = 4 + 3 * math.log(self._count + 1)
        slips = sorted(slip for slip, peak in self._peaks.items() if peak > sure)
        # Where records are out of step, every shift may beat none. The true one does so by most.
        rivals = [slip for slip in slips if slip.number <= slips[0].number + NEAR]
        return max(rivals, key=self._peaks.__getitem__, default=None)

    def _read(self, text: str) -> _Text:
        spelled = anyascii(text).lower()
        return _Text(len(spelled) - spelled.count(" "), spellings(spelled))

    def _match(self, source: _Text, target: _Text) -> float:
        expected = source.length * self._lengths[1] / self._lengths[0]
        shared = len(source.spellings & target.spellings)
        return SPELLING * shared - length_cost(expected, target.length)
