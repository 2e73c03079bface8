"""Counts over a corpus, which the manifest, a run's summary and the review page all show.

Every sentence has one outcome, and so has every span, so the figures add up:

    sentences = complete + marked + kept + left_out
    spans = placed + dropped
"""

from collections import Counter
from typing import Any

from . import filters
from .record import Projection

BINS = 10  # Of the histogram of confidences.
# What became of an incomplete or flagged sentence: its tokens outside the entities were marked as
# unannotated, it was kept as it is, or it was left out of the corpus.
OUTCOMES = MARKED, KEPT, LEFT_OUT = "marked", "kept", "left_out"


class Counts:
    def __init__(self) -> None:
        self.complete = 0  # The sentences that are neither incomplete nor flagged.
        # Each outcome is counted by its reason.
        self.outcomes: dict[str, Counter[str]] = {name: Counter() for name in OUTCOMES}
        self.placed: Counter[str] = Counter()  # By label.
        self.dropped: Counter[str] = Counter()  # By label.
        self.reasons: Counter[str] = Counter()  # Of the dropped spans.
        self.flags: Counter[str] = Counter()  # A sentence may have several.
        self.reviews: Counter[str] = Counter()
        self.left_behind: dict[str, None] = {}
        self.histogram = [0] * BINS
        self._expected = 0.0  # How many of the spans are right, going by their confidences.

    def add(self, projection: Projection, written: Projection | None = None) -> None:
        """Count a record under its projection's policies.

        written: The projection without the sentences that those drop, if the caller has it.
        """
        written = written or filters.without_dropped_sentences(projection)
        self._add_sentences(projection, written)
        for placed in written.placed:
            self.placed[placed.label] += 1
            self.histogram[min(int(placed.score * BINS), BINS - 1)] += 1
        for view in written.sentence_views() if written.placed else ():
            self._expected += sum(view.span_confidences)
        for dropped in written.dropped:
            self.dropped[dropped.label] += 1
            self.reasons[dropped.reason] += 1
        for flag in projection.flags:
            self.flags[flag.reason] += 1
        self.left_behind |= dict.fromkeys(written.left_behind)

    def _add_sentences(self, projection: Projection, written: Projection) -> None:
        """Count each sentence once. One that is flagged and incomplete counts under its flag."""
        for sentence in written.left_out:
            self.outcomes[LEFT_OUT][sentence.reason] += 1
        left_out = {sentence.source for sentence in written.left_out}
        reasons = filters.incomplete_sentences(projection) | filters.flagged_sentences(projection)
        marked = filters.sentences_to_mark(projection) if reasons else ()
        for source, target, review in projection.sentences:
            self.reviews[review] += 1
            if source in left_out:
                continue
            if target in reasons:
                self.outcomes[MARKED if target in marked else KEPT][reasons[target]] += 1
            else:
                self.complete += 1

    def to_dict(self) -> dict[str, Any]:
        placed, dropped = self.placed.total(), self.dropped.total()
        return {
            "sentences": self.complete + sum(counts.total() for counts in self.outcomes.values()),
            "complete": self.complete,
            **{name: dict(counts.most_common()) for name, counts in self.outcomes.items()},
            "spans": placed + dropped,
            "placed": placed,
            "dropped": dropped,
            "reasons": dict(self.reasons.most_common()),
            "labels": {
                label: {"placed": self.placed[label], "dropped": self.dropped[label]}
                for label, _ in (self.placed + self.dropped).most_common()
            },
            "estimated_precision": round(100 * self._expected / placed, 1) if placed else None,
            "flags": dict(self.flags.most_common()),
            "reviews": dict(self.reviews),
            "left_behind": list(self.left_behind),
        }
