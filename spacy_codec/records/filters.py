"""What would mislead a tagger, and what is done about it.

A sentence is incomplete if it lost a span, or if its source was not all annotated. The policies for
those and for flagged ones are `drop`, which cuts them out; `mark`, which leaves their other words
unannotated; and `keep`. `auto` marks a sentence if it can, but span groups have no such state.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, compress

from .record import (
    ANSWERS,
    ENTS,
    FAILED,
    FILTERED,
    REMOVED_IN_REVIEW,
    TRANSLATED_APART,
    Alternative,
    Flag,
    Projection,
    Range,
    RemovedSentence,
    UnprojectedSpan,
)

SENTENCE_REMOVED = "sentence_removed"  # The reason of a placed span that went with its sentence.
# Why a sentence with no flag is left out.
UNFLAGGED = LOST_SPAN, UNANNOTATED, REJECTED, REST_OF_RECORD = (
    "lost_span",
    "unannotated_source",
    "rejected",
    "rest_of_record",
)

Reasons = dict[Range, str]  # For some of the target's sentences.


def sentences(projection: Projection, entities: bool | None = None) -> Reasons:
    """The incomplete ones: in their `entities`, in their span groups, or in either.

    A question goes with its lost answer, so that leaves nothing incomplete.
    """
    lost = [
        (span.source.start, span.source.end, LOST_SPAN)
        for span in projection.dropped
        if span.reason not in (FILTERED, SENTENCE_REMOVED, REMOVED_IN_REVIEW)
        and not span.source.group.endswith(ANSWERS)
        and projection.source[span.source.start : span.source.end].strip()
        and entities in (None, span.source.group == ENTS)
    ]
    unknown = [(*gap, UNANNOTATED) for gap in projection.unannotated if entities is not False]
    return {
        target: reason
        for (start, end), target, review in projection.sentences
        for a, b, reason in (*lost, *unknown)
        if a < end and start < b and review == "unreviewed"
    }


def flagged(projection: Projection) -> Reasons:
    """The doubtful ones, each with its worst flag. One with no range is about the whole record."""
    doubts = [flag for flag in projection.flags if flag.reason != TRANSLATED_APART]
    return {
        (start, end): reason
        for _, (start, end), review in projection.sentences
        for a, b, reason in sorted(doubts, key=lambda flag: flag.reason in FAILED)
        if a == b == 0 or (a < end and start < b and review == "unreviewed")
    }


def filter_spans_by_score(
    projection: Projection, min_score: float, flagged_policy: str
) -> Projection:
    """Without the spans below `min_score`, or in a text that is no translation and is not kept."""
    failed = [f for f in projection.flags if f.reason in FAILED and flagged_policy != "keep"]
    lost = {}
    for view in projection.sentence_views():
        for span in view.placed if view.sentence.review == "unreviewed" else ():
            is_failed = any(a < span.end and span.start < b for a, b, _ in failed)
            if is_failed or span.score < min_score:
                places = (Alternative(span.start, span.end, span.score), *span.runners_up)
                reason = "not_translated" if is_failed else "low_score"
                lost[span] = UnprojectedSpan(
                    span.source, span.label, reason, view.sentence.target, places
                )
    if not lost:
        return projection
    placed = tuple(span for span in projection.placed if span not in lost)
    return replace(projection, placed=placed, dropped=(*projection.dropped, *lost.values()))


def apply_policy(projection: Projection, incomplete: str, flagged: str = "keep") -> Projection:
    projection = replace(projection, incomplete=incomplete, flagged=flagged)
    # A run passes `keep`: it cuts even rejected sentences only once it has archived them.
    is_cutting = {incomplete, flagged} & {"auto", "drop"} and sentences_to_drop(projection)
    return SentenceRemoval(projection).apply() if is_cutting else projection


def sentences_to_drop(projection: Projection) -> Reasons:
    """The sentences to cut out."""
    reasons: Reasons = {}
    if projection.incomplete in ("auto", "drop"):
        reasons |= sentences(
            projection, entities=None if projection.incomplete == "drop" else False
        )
    if projection.flagged == "drop":
        reasons |= flagged(projection)
    reasons |= {each.target: REJECTED for each in projection.sentences if each.review == REJECTED}
    if reasons and projection.is_classified:
        return {each.target: REST_OF_RECORD for each in projection.sentences} | reasons
    return reasons


def unannotated(projection: Projection) -> set[Range]:
    """Where the words outside the entities may be entities too."""
    if not projection.is_tagged:
        return set()
    lost = sentences(projection, entities=True) if projection.incomplete in ("auto", "mark") else {}
    return {*lost, *(flagged(projection) if projection.flagged == "mark" else ())}


class SentenceRemoval:
    """Takes the unwanted sentences out of a target text."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self._stays = [True] * len(projection.target)
        self._reasons = sentences_to_drop(projection)
        for start, end in self._reasons:
            self._stays[start:end] = [False] * (end - start)
        self._staying = [each for each in projection.sentences if self.keeps(*each.target)]
        # The white space after a cut goes with it, and at the end of the text, that before it.
        edges = [0, *(edge for each in self._staying for edge in each.target), len(self._stays)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if False in self._stays[start:end]:
                first = start if end == len(self._stays) else self._stays.index(False, start)
                self._stays[first:end] = [False] * (end - first)
        self._offsets = [0, *accumulate(self._stays)]  # For each old offset, the new one.

    def keeps(self, start: int, end: int) -> bool:
        return any(self._stays[start:end])

    def moved(self, start: int, end: int) -> Range:
        return self._offsets[start], self._offsets[end]

    def apply(self) -> Projection:
        old = self.projection
        placed, dropped = [], list(map(self._lost, old.dropped))
        for span in old.placed:
            (start, end), others = self.moved(span.start, span.end), self._places(span.runners_up)
            if start < end:
                placed.append(replace(span, start=start, end=end, runners_up=others))
            else:
                dropped.append(UnprojectedSpan(span.source, span.label, SENTENCE_REMOVED, (0, 0)))
        flags = [
            Flag(*self.moved(flag.start, flag.end), flag.reason)
            for flag in old.flags
            if self.keeps(flag.start, flag.end) or (self._staying and flag.start == flag.end)
        ]
        left_out = (
            RemovedSentence(source, old.target[slice(*target)], self._reasons[target])
            for source, target, _ in old.sentences
            if target in self._reasons
        )
        return replace(
            old,
            left_out=(*old.left_out, *left_out),
            target="".join(compress(old.target, self._stays)),
            tokens=tuple(self.moved(*token) for token in old.tokens if self.keeps(*token)),
            sentences=tuple(
                each._replace(target=self.moved(*each.target)) for each in self._staying
            ),
            placed=tuple(placed),
            dropped=tuple(dropped),
            suggested=tuple(span for span in map(self._lost, old.suggested) if span.runners_up),
            flags=tuple(flags),
            word_links=tuple(
                link._replace(start=self._offsets[link.start])
                for link in old.word_links
                if self._stays[link.start]
            ),
        )

    def _lost(self, span: UnprojectedSpan) -> UnprojectedSpan:
        places = self._places(span.runners_up)
        return replace(span, sentence=self.moved(*span.sentence), runners_up=places)

    def _places(self, places: Iterable[Alternative]) -> tuple[Alternative, ...]:
        return tuple(
            Alternative(*self.moved(a, b), score) for a, b, score in places if self.keeps(a, b)
        )
