"""Features of a span's candidates, from the links. `shapes` has those from how they are written.

Each is a share, a ratio or a flag, so that it means the same whichever source gave it. Each is
[spans, candidates], or [spans, 1] if it holds for all of them.
"""

from . import shapes
from .alignment import Features
from .spans import Spans, WordSpans


def describe(spans: Spans, runs: WordSpans) -> Features:
    features = {name: x[spans.pair, None] for name, x in spans.alignment.features.items()}
    for group in (_coverage, _strength, _neighbours, *shapes.GROUPS):
        features |= group(spans, runs)
    return features


def _coverage(spans: Spans, runs: WordSpans) -> Features:
    """For each kind of link, how far the run and the span account for each other."""
    span, inside = spans.span, spans.inside
    within = runs.sum(inside)
    by_kind = {
        "inside": within / runs.size,
        "outside": runs.sum(spans.outside).log1p(),
        "left_out": (inside.sum(2, keepdim=True) - within).log1p(),
        "covered": runs.sum(spans.covers),
        "first_covered": runs.sum(spans.links_of(span.start)) / span.first(spans.source_totals),
        "last_covered": runs.sum(spans.links_of(span.end)) / span.last(spans.source_totals),
        "before_inside": runs.before(inside),
        "after_inside": runs.after(inside),
    }
    edges = {"log_first_inside": runs.first(inside[-1]), "log_last_inside": runs.last(inside[-1])}
    return spans.alignment.by_kind(by_kind) | {name: (x + 0.02).log() for name, x in edges.items()}


def _strength(spans: Spans, runs: WordSpans) -> Features:
    """The links' own weights, which show how sure their source is."""
    part = spans.target.part
    return spans.alignment.by_kind(
        {
            "held": runs.sum(spans.held * part) / runs.sum(part),
            "first_other": runs.first(spans.other),
            "last_other": runs.last(spans.other),
            "before_other": runs.before(spans.other),
            "after_other": runs.after(spans.other),
        }
    )


def _neighbours(spans: Spans, runs: WordSpans) -> Features:
    """Where the words at and beside the run's edges come from: other spans, or its neighbours."""
    source, target, span, slots = spans.source, spans.target, spans.span, spans.slots
    taken = spans.origin(source.labelled & ~spans.is_in_span)
    small = spans.origin(source.short & ~spans.is_in_span)
    previous, following = (spans.origin(slots == at) for at in (span.start - 1, span.end + 1))
    return {
        "taken": runs.sum(taken * target.part).log1p(),
        "before_from_taken": runs.before(taken),
        "first_from_taken": runs.first(taken),
        "last_from_taken": runs.last(taken),
        "after_from_taken": runs.after(taken),
        "first_from_small": runs.first(small),
        "last_from_small": runs.last(small),
        "before_from_previous": runs.before(previous),
        "last_from_previous": runs.last(previous),
        "after_from_previous": runs.after(previous),
        "before_from_next": runs.before(following),
        "after_from_next": runs.after(following),
        "both_close": ~runs.after(target.is_word) & ~span.after(source.is_word),
    }
