"""Applying reviewers' verdicts to a projection, and keeping them when it is projected again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from ..errors import CodecError
from .record import (
    REMOVED_IN_REVIEW,
    Alternative,
    ProjectedSpan,
    Projection,
    Range,
    Review,
    SentenceView,
    SourceSpan,
    UnprojectedSpan,
)


def moved(span: ProjectedSpan | UnprojectedSpan, start: int, end: int) -> ProjectedSpan:
    """Return the span at the range that a reviewer chose. Its old range becomes an alternative."""
    old = [Alternative(span.start, span.end, span.score)] if isinstance(span, ProjectedSpan) else []
    others = tuple(other for other in (*old, *span.runners_up) if other[:2] != (start, end))
    return ProjectedSpan(span.source, span.label, start, end, 1.0, others)


def decided_sentences(projection: Projection) -> set[int]:
    """Return the indices of the sentences to which a reviewer's decision was applied."""
    return {
        decision_log.sentence for decision_log in projection.decision_logs if decision_log.applied
    }


def span_ids(projection: Projection) -> dict[SourceSpan, str]:
    """Return the id of each source span, in the form that `with_ids` takes."""
    spans: list[ProjectedSpan | UnprojectedSpan] = [*projection.placed, *projection.dropped]
    return {replace(span.source, id=""): span.source.id for span in spans}


def with_ids(projection: Projection, ids: Mapping[SourceSpan, str]) -> Projection:
    """Give source spans other ids. The keys of `ids` are those spans, with an empty id."""

    def named(source: SourceSpan) -> SourceSpan:
        return replace(source, id=ids.get(replace(source, id=""), source.id))

    return replace(
        projection,
        placed=tuple(replace(span, source=named(span.source)) for span in projection.placed),
        dropped=tuple(replace(span, source=named(span.source)) for span in projection.dropped),
    )


def revise(
    projection: Projection, verdicts: Mapping[int, Review], placed: Sequence[ProjectedSpan]
) -> Projection:
    """Return the projection with some of its sentences reviewed.

    verdicts: The review status of each of those sentences, by its index.
    placed: All the spans that those sentences keep. Their other spans count as removed.
    """
    remaining, sentences, dropped, suggested = list(placed), [], [], []
    sources = {span.source for span in placed}
    for index, view in enumerate(projection.sentence_views()):
        sentence = view.sentence
        sentences.append(sentence._replace(review=verdicts.get(index, sentence.review)))
        dropped += [span for span in view.dropped if span.source not in sources]
        if index not in verdicts:
            remaining += view.placed
            suggested += view.suggested
            continue
        for span in view.placed:
            if span.source not in sources and not span.source.is_added:
                ranges = (Alternative(span.start, span.end, span.score), *span.runners_up)
                reason, target = REMOVED_IN_REVIEW, sentence.target
                dropped.append(UnprojectedSpan(span.source, span.label, reason, target, ranges))
    edges = {edge for span in placed for edge in (span.start, span.end)}
    return replace(
        projection,
        tokens=tuple(_split_tokens(projection.tokens, edges)),
        sentences=tuple(sentences),
        placed=tuple(sorted(remaining, key=lambda span: (span.source.is_added, span.source.index))),
        dropped=tuple(dropped),
        suggested=tuple(suggested),
    )


def carry_over(earlier: Projection, new: Projection) -> Projection:
    """Return `new` with the flags and decisions of an earlier projection onto its translation."""
    if not earlier.left_out:  # Cutting sentences out changes the indices of the others.
        new = replace(new, decision_logs=earlier.decision_logs, unrevised=earlier.unrevised)
    if earlier.unrevised and earlier.relations != earlier.unrevised.relations:
        if [x[:4] for x in new.relations] != [x[:4] for x in earlier.unrevised.relations]:
            raise CodecError(
                f"The relations of {earlier.source!r:.60} are not those that were reviewed. Give "
                "the same source and --nlp as before, or leave out --reuse."
            )
        new = with_ids(replace(new, relations=earlier.relations), span_ids(earlier))
    verdicts, placed, decided = {}, [], decided_sentences(new)
    reasons: dict[SourceSpan, str] = {}
    for index, (old, own) in enumerate(
        zip(earlier.sentence_views(), new.sentence_views(), strict=True)
    ):
        if old.sentence.review == "unreviewed" and index not in decided:
            continue
        if _sources(old) != _sources(own):
            text = earlier.source[slice(*old.sentence.source)]
            raise CodecError(
                f"The spans of {text!r:.60} are not those that were reviewed. Give the same "
                "source and --nlp as before, or leave out --reuse."
            )
        verdicts[index] = old.sentence.review
        placed += old.placed
        reasons |= {span.source: span.reason for span in old.dropped}
    new = replace(new, flags=earlier.flags, unlinked=earlier.unlinked, classes=earlier.classes)
    if not verdicts:
        return new
    new = revise(new, verdicts, placed)
    dropped = (replace(span, reason=reasons.get(span.source, span.reason)) for span in new.dropped)
    return replace(new, dropped=tuple(dropped))


def _sources(view: SentenceView) -> set[SourceSpan]:
    return {span.source for span in view.projectable_spans if not span.source.is_added}


def _split_tokens(tokens: Sequence[Range], edges: set[int]) -> Iterator[Range]:
    for start, end in tokens:
        yield from pairwise([start, *sorted(edges.intersection(range(start + 1, end))), end])
