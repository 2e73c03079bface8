"""Counts over many projections, for the report, the manifest and a run's summary."""

from collections import Counter
from typing import Any

from .record import Projection

BINS = 10


class Counts:
    def __init__(self) -> None:
        self.placed: Counter[str] = Counter()  # By label.
        self.dropped: Counter[str] = Counter()  # By label.
        self.reasons: Counter[str] = Counter()
        self.flags: Counter[str] = Counter()
        self.reviews: Counter[str] = Counter()
        self.left_behind: dict[str, None] = {}
        self.histogram = [0] * BINS
        self._expected = 0.0  # The spans that are right, going by their scores.

    def add(self, projection: Projection) -> None:
        for placed in projection.placed:
            self.placed[placed.label] += 1
            self.histogram[min(int(placed.score * BINS), BINS - 1)] += 1
        self._expected += sum(sum(each.span_confidences) for each in projection.sentence_views())
        self.dropped.update(span.label for span in projection.dropped)
        self.reasons.update(span.reason for span in projection.dropped)
        self.flags.update(flag.reason for flag in projection.flags)
        self.reviews.update(each.review for each in projection.sentences)
        self.left_behind |= dict.fromkeys(projection.left_behind)

    def to_dict(self) -> dict[str, Any]:
        placed = self.placed.total()
        return {
            "placed": placed,
            "estimated_precision": round(100 * self._expected / placed, 1) if placed else None,
            "dropped": self.dropped.total(),
            "labels": {
                label: {"placed": self.placed[label], "dropped": self.dropped[label]}
                for label, _ in (self.placed + self.dropped).most_common()
            },
            "reasons": dict(self.reasons.most_common()),
            "flags": dict(self.flags.most_common()),
            "reviews": dict(self.reviews),
            "left_behind": list(self.left_behind),
        }
