"""Filtering out the spans and sentences that would mislead a model trained on them.

A sentence is *incomplete* if it lost a span or its source was not fully annotated, and *flagged* if
its translation has a quality flag. Each of the two kinds has a policy: `drop` removes the sentence,
`mark` leaves its tokens outside the entities unannotated, and `keep` changes nothing. `auto` marks
an incomplete sentence, but drops one that lost a span of a group, as groups cannot be marked.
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

SENTENCE_REMOVED = "sentence_removed"  # The reason of a span whose sentence was dropped.
# Why a sentence with no flag is left out.
UNFLAGGED = LOST_SPAN, UNANNOTATED, REJECTED, REST_OF_RECORD = (
    "lost_span",
    "unannotated_source",
    "rejected",
    "rest_of_record",
)

Reasons = dict[Range, str]  # A reason for some sentences, by their ranges in the target text.


def incomplete_sentences(projection: Projection, entities: bool | None = None) -> Reasons:
    """Return the unreviewed sentences that are incomplete.

    A lost QA answer does not count, since its question is removed with it.

    entities: True to look only at the entities, False only at the span groups, None at both.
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


def flagged_sentences(projection: Projection) -> Reasons:
    """Return the sentences that have a quality flag, each with its worst one."""
    flags = [flag for flag in projection.flags if flag.reason != TRANSLATED_APART]
    return {
        (start, end): reason
        for _, (start, end), review in projection.sentences
        for a, b, reason in sorted(flags, key=lambda flag: flag.reason in FAILED)
        if a == b == 0 or (a < end and start < b and review == "unreviewed")
    }


def filter_spans_by_score(
    projection: Projection, min_score: float, flagged_policy: str
) -> Projection:
    """Drop the spans below `min_score`, and those in a failed translation unless it is kept."""
    failed = [f for f in projection.flags if f.reason in FAILED and flagged_policy != "keep"]
    lost = {}
    for view in projection.sentence_views():
        for span in view.placed if view.sentence.review == "unreviewed" else ():
            is_failed = any(a < span.end and span.start < b for a, b, _ in failed)
            if is_failed or span.score < min_score:
                alternatives = (Alternative(span.start, span.end, span.score), *span.runners_up)
                reason = "not_translated" if is_failed else "low_score"
                lost[span] = UnprojectedSpan(
                    span.source, span.label, reason, view.sentence.target, alternatives
                )
    if not lost:
        return projection
    placed = tuple(span for span in projection.placed if span not in lost)
    return replace(projection, placed=placed, dropped=(*projection.dropped, *lost.values()))


def apply_policy(projection: Projection, incomplete: str, flagged: str = "keep") -> Projection:
    """Record the two policies in the projection, and remove the sentences that they drop."""
    projection = replace(projection, incomplete=incomplete, flagged=flagged)
    # Under `keep` and `mark` even rejected sentences stay, so that a run can store them first.
    may_drop = {incomplete, flagged} & {"auto", "drop"}
    return without_dropped_sentences(projection) if may_drop else projection


def without_dropped_sentences(projection: Projection) -> Projection:
    """Return the projection without its `sentences_to_drop`."""
    return SentenceRemoval(projection).apply() if sentences_to_drop(projection) else projection


def sentences_to_drop(projection: Projection) -> Reasons:
    """Return the sentences that the projection's policies drop, or that a reviewer rejected."""
    reasons: Reasons = {}
    if projection.incomplete in ("auto", "drop"):
        reasons |= incomplete_sentences(
            projection, entities=None if projection.incomplete == "drop" else False
        )
    if projection.flagged == "drop":
        reasons |= flagged_sentences(projection)
    reasons |= {each.target: REJECTED for each in projection.sentences if each.review == REJECTED}
    if reasons and projection.is_classified:
        return {each.target: REST_OF_RECORD for each in projection.sentences} | reasons
    return reasons


def sentences_to_mark(projection: Projection) -> set[Range]:
    """Return the sentences that the policies mark: their other tokens may be entities too."""
    if not projection.is_tagged:
        return set()
    marked: set[Range] = set()
    if projection.incomplete in ("auto", "mark"):
        marked.update(incomplete_sentences(projection, entities=True))
    if projection.flagged == "mark":
        marked.update(flagged_sentences(projection))
    return marked


class SentenceRemoval:
    """Removes the `sentences_to_drop` from a target text, and maps offsets to what remains."""

    def __init__(self, projection: Projection, reasons: Reasons | None = None) -> None:
        self.projection = projection
        self._stays = [True] * len(projection.target)
        self._reasons = reasons or sentences_to_drop(projection)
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
        """Return whether any character of the range remains."""
        return any(self._stays[start:end])

    def moved(self, start: int, end: int) -> Range:
        """Return the range's offsets in the remaining text."""
        return self._offsets[start], self._offsets[end]

    def apply(self) -> Projection:
        old = self.projection
        placed, dropped = [], list(map(self._unprojected, old.dropped))
        for span in old.placed:
            start, end = self.moved(span.start, span.end)
            others = self._alternatives(span.runners_up)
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
            suggested=tuple(
                span for span in map(self._unprojected, old.suggested) if span.runners_up
            ),
            flags=tuple(flags),
            word_links=tuple(
                link._replace(start=self._offsets[link.start])
                for link in old.word_links
                if self._stays[link.start]
            ),
        )

    def _unprojected(self, span: UnprojectedSpan) -> UnprojectedSpan:
        alternatives = self._alternatives(span.runners_up)
        return replace(span, sentence=self.moved(*span.sentence), runners_up=alternatives)

    def _alternatives(self, alternatives: Iterable[Alternative]) -> tuple[Alternative, ...]:
        return tuple(
            Alternative(*self.moved(a, b), score)
            for a, b, score in alternatives
            if self.keeps(a, b)
        )
