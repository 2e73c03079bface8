"""Counts over many projections, for the report, the manifest and a run's summary."""

from collections import Counter
from typing import Any

from .record import Projection

BINS = 10


class Tally:
    def __init__(self) -> None:
        self.placed: Counter[str] = Counter()  # By label.
        self.dropped: Counter[str] = Counter()  # By label.
        self.reasons: Counter[str] = Counter()
        self.flags: Counter[str] = Counter()
        self.histogram = [0] * BINS

    def add(self, projection: Projection) -> None:
        for placed in projection.placed:
            self.placed[placed.label] += 1
            self.histogram[min(int(placed.score * BINS), BINS - 1)] += 1
        self.dropped.update(span.label for span in projection.dropped)
        self.reasons.update(span.reason for span in projection.dropped)
        self.flags.update(flag.reason for flag in projection.flags)

    def to_dict(self) -> dict[str, Any]:
        return {
            "placed": self.placed.total(),
            "dropped": self.dropped.total(),
            "labels": {
                label: {"placed": self.placed[label], "dropped": self.dropped[label]}
                for label, _ in (self.placed + self.dropped).most_common()
            },
            "reasons": dict(self.reasons.most_common()),
            "flags": dict(self.flags.most_common()),
        }
