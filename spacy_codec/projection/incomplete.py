"""Sentences that would mislead a tagger: they lost a span, or are flagged or rejected."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, compress

from .record import APART, ENTS, FILTERED, Dropped, Flag, Place, Projection, Range

REMOVED = "sentence_removed"  # The reason of a placed span that went with its sentence.


def sentences(projection: Projection, group: str | None = None) -> set[Range]:
    """The target's sentences that lost a span, of one group or of any, and are unreviewed."""
    lost = {
        span.sentence
        for span in projection.dropped
        if span.reason != FILTERED and group in (None, span.source.group)
    }
    return lost - {each.target for each in projection.sentences if each.review != "unreviewed"}


def flagged(projection: Projection) -> set[Range]:
    """The target's doubtful sentences. A flag with no range is about the whole record."""
    doubts = [flag for flag in projection.flags if flag.reason != APART]
    return {
        (start, end)
        for _, (start, end), review in projection.sentences
        if any(
            a == b == 0 or (a < end and start < b and review == "unreviewed") for a, b, _ in doubts
        )
    }


def treat(projection: Projection, incomplete: str, flagged: str = "keep") -> Projection:
    """`drop` cuts them out, `mark` leaves their other words unannotated, `keep` does nothing."""
    projection = replace(projection, incomplete=incomplete, flagged=flagged)
    # A run passes `keep`: it cuts even rejected sentences only once it has archived them.
    is_cutting = "drop" in (incomplete, flagged) and unwanted(projection)
    return Cut(projection).apply() if is_cutting else projection


def unwanted(projection: Projection) -> set[Range]:
    """The sentences to cut out."""
    rejected = {each.target for each in projection.sentences if each.review == "rejected"}
    return rejected | _treated(projection, "drop", None)


def unannotated(projection: Projection) -> set[Range]:
    """Where the words outside the entities may be entities too."""
    return _treated(projection, "mark", ENTS)


def _treated(projection: Projection, policy: str, group: str | None) -> set[Range]:
    lost = sentences(projection, group) if projection.incomplete == policy else set()
    return lost | (flagged(projection) if projection.flagged == policy else set())


class Cut:
    """Takes the unwanted sentences out of a target text."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self._keeps = [True] * len(projection.target)
        for start, end in unwanted(projection):
            self._keeps[start:end] = [False] * (end - start)
        self._kept = [each for each in projection.sentences if self.spares(*each.target)]
        # The white space after a cut goes with it, and at the end of the text, that before it.
        edges = [0, *(edge for each in self._kept for edge in each.target), len(self._keeps)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if False in self._keeps[start:end]:
                first = start if end == len(self._keeps) else self._keeps.index(False, start)
                self._keeps[first:end] = [False] * (end - first)
        self._offsets = [0, *accumulate(self._keeps)]  # For each old offset, the new one.

    def spares(self, start: int, end: int) -> bool:
        return any(self._keeps[start:end])

    def moved(self, start: int, end: int) -> Range:
        return self._offsets[start], self._offsets[end]

    def apply(self) -> Projection:
        old = self.projection
        placed, dropped = [], []
        for lost in old.dropped:
            others = self._places(lost.runners_up)
            dropped.append(replace(lost, sentence=self.moved(*lost.sentence), runners_up=others))
        for span in old.placed:
            (start, end), others = self.moved(span.start, span.end), self._places(span.runners_up)
            if start < end:
                placed.append(replace(span, start=start, end=end, runners_up=others))
            else:
                dropped.append(Dropped(span.source, span.label, REMOVED, (0, 0)))
        flags = [
            Flag(*self.moved(flag.start, flag.end), flag.reason)
            for flag in old.flags
            if self.spares(flag.start, flag.end) or (self._kept and flag.start == flag.end)
        ]
        return replace(
            old,
            target="".join(compress(old.target, self._keeps)),
            tokens=tuple(self.moved(*token) for token in old.tokens if self.spares(*token)),
            sentences=tuple(each._replace(target=self.moved(*each.target)) for each in self._kept),
            placed=tuple(placed),
            dropped=tuple(dropped),
            flags=tuple(flags),
        )

    def _places(self, places: Iterable[Place]) -> tuple[Place, ...]:
        return tuple(Place(*self.moved(a, b), score) for a, b, score in places if self.spares(a, b))
