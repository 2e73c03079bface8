"""The ranker's features of a span's candidates: from the alignment, and from their surface form.

Each is a share, a ratio or a flag, so that one set of weights serves every model and language.
Each is [spans, candidates], or [spans, 1] if it is the same for all of a span's candidates.
Saved weights refer to features by name, so a feature that changes needs a new name.
"""

from functools import cache

import torch
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from torch import Tensor

from ..text.words import romanised_words
from .alignment import Features
from .spans import Spans, WordSpans


def candidate_features(spans: Spans, candidates: WordSpans) -> Features:
    """Return all the features of the candidates, including those of their sentence pairs."""
    features = {name: values[spans.pair, None] for name, values in spans.alignment.features.items()}
    alignment_groups = _coverage, _strength, _neighbours
    surface_groups = _spelling, _sizes, _boundaries, _words, _function_words, _source_span
    for group in (*alignment_groups, *surface_groups):
        features |= group(spans, candidates)
    return features


def _coverage(spans: Spans, candidates: WordSpans) -> Features:
    """Measure, for each kind of link, how far the candidate and the span align to each other."""
    span, inside = spans.span, spans.inside
    within = candidates.sum(inside)
    by_kind = {
        "inside": within / candidates.size,
        "outside": candidates.sum(spans.outside).log1p(),
        "left_out": (inside.sum(2, keepdim=True) - within).log1p(),
        "covered": candidates.sum(spans.covers),
        "first_covered": candidates.sum(spans.links_of(span.start))
        / span.first(spans.source_totals),
        "last_covered": candidates.sum(spans.links_of(span.end)) / span.last(spans.source_totals),
        "before_inside": candidates.before(inside),
        "after_inside": candidates.after(inside),
    }
    boundaries = {
        "log_first_inside": candidates.first(inside[-1]),
        "log_last_inside": candidates.last(inside[-1]),
    }
    return spans.alignment.by_kind(by_kind) | {
        name: (x + 0.02).log() for name, x in boundaries.items()
    }


def _strength(spans: Spans, candidates: WordSpans) -> Features:
    """Measure the links' absolute weights, which show how confident their aligner is."""
    part = spans.target.part
    return spans.alignment.by_kind(
        {
            "held": candidates.sum(spans.to_span * part) / candidates.sum(part),
            "first_other": candidates.first(spans.to_rest),
            "last_other": candidates.last(spans.to_rest),
            "before_other": candidates.before(spans.to_rest),
            "after_other": candidates.after(spans.to_rest),
        }
    )


def _neighbours(spans: Spans, candidates: WordSpans) -> Features:
    """Measure how far the words at a boundary align to other spans, or to the span's neighbours."""
    source, target, span, slots = spans.source, spans.target, spans.span, spans.slots
    from_other_spans = spans.origin(source.labelled & ~spans.is_in_span)
    from_short_words = spans.origin(source.short & ~spans.is_in_span)
    previous, following = (spans.origin(slots == at) for at in (span.start - 1, span.end + 1))
    return {
        "taken": candidates.sum(from_other_spans * target.part).log1p(),
        "before_from_taken": candidates.before(from_other_spans),
        "first_from_taken": candidates.first(from_other_spans),
        "last_from_taken": candidates.last(from_other_spans),
        "after_from_taken": candidates.after(from_other_spans),
        "first_from_small": candidates.first(from_short_words),
        "last_from_small": candidates.last(from_short_words),
        "before_from_previous": candidates.before(previous),
        "last_from_previous": candidates.last(previous),
        "after_from_previous": candidates.after(previous),
        "before_from_next": candidates.before(following),
        "after_from_next": candidates.after(following),
        "both_close": ~candidates.after(target.is_word) & ~span.after(source.is_word),
    }


def _spelling(spans: Spans, candidates: WordSpans) -> Features:
    """Compare the romanised spelling of the candidate and the span."""

    @cache
    def letters(pair: int, side: int) -> str:
        words = romanised_words(spans.alignment.pairs[pair].spellings[side])
        return "".join([word or " " for word in words])  # As `WordTensors.length` counts them.

    def texts(word_spans: WordSpans, lengths: Tensor, side: int) -> list[str]:
        ends = lengths.cumsum(1).long()
        offsets = (
            boundaries.expand_as(candidates.start).tolist()
            for boundaries in (word_spans.before(ends), word_spans.last(ends))
        )
        sentences = (letters(pair, side) for pair, _ in spans.source_spans)
        return [
            sentence[start:end]
            for sentence, *row in zip(sentences, *offsets, strict=True)
            for start, end in zip(*row, strict=True)
        ]

    sides = texts(spans.span, spans.source.length, 0), texts(candidates, spans.target.length, 1)
    similarity = cpdist(*sides, scorer=Indel.normalized_similarity)
    spelling = spans.alignment.tensor(similarity).view_as(candidates.start)
    return {
        "spelling": spelling,
        "copied": spelling == 1,
        "last_alike": candidates.last(spans.alike),
    }


def _sizes(spans: Spans, candidates: WordSpans) -> Features:
    """Compare the length and the position of the candidate and the span."""
    source, target, span = spans.source, spans.target, spans.span
    ratio = candidates.length_ratio(target.length, spans.expected_length)
    target_position = (candidates.start - 1).double() / target.is_word.sum(1, keepdim=True)
    source_position = (span.start - 1).double() / source.is_word.sum(1, keepdim=True)
    return {
        "longer": ratio.relu(),
        "shorter": ratio.neg().relu(),
        "fewer_words": (span.size - candidates.size).relu().log1p(),
        "moved": (target_position - source_position).abs(),
    }


def _boundaries(spans: Spans, candidates: WordSpans) -> Features:
    """Compare the boundaries' punctuation, capitals, short words and spacing."""
    source, target, span = spans.source, spans.target, spans.span
    added_punctuation = candidates.sum(target.punctuation) - span.sum(source.punctuation)
    is_name = span.first(source.upper) & span.last(source.upper)
    name_starts = is_name & ~span.before(source.upper)
    name_ends = is_name & ~span.after(source.upper)
    is_phrase, starts_short = candidates.size > 1, span.first(source.short)
    joins_both_sides = target.joined & target.joined.roll(-1, 1)
    return {
        "first_punctuation": candidates.first(target.punctuation) != span.first(source.punctuation),
        "last_punctuation": candidates.last(target.punctuation) != span.last(source.punctuation),
        "last_stop": candidates.last(target.stop) & ~span.last(source.stop),
        "more_punctuation": added_punctuation.relu().log1p(),
        "unpaired": (candidates.sum(target.paired) + span.sum(source.paired)) % 2,
        "first_lowered": candidates.first(target.lower) & span.first(source.upper) & is_phrase,
        "last_lowered": candidates.last(target.lower) & span.last(source.upper) & is_phrase,
        "capital_before": candidates.before(target.upper) & (candidates.start > 2) & name_starts,
        "capital_after": candidates.after(target.upper) & name_ends,
        "first_short": candidates.first(target.short) & ~starts_short,
        "both_short": candidates.first(target.short) & starts_short,
        "last_short": candidates.last(target.short) & ~span.last(source.short),
        "digits": (candidates.sum(target.digit) > 0) != (span.sum(source.digit) > 0),
        "first_joined": candidates.first(target.joined) & ~span.first(source.joined),
        "last_joined": candidates.after(joins_both_sides) & ~span.after(source.joined),
    }


def _words(spans: Spans, candidates: WordSpans) -> Features:
    """Describe the words at and beside the boundaries, and whether a boundary splits a word."""
    source, target, span = spans.source, spans.target, spans.span
    size = torch.where(target.is_word, target.length / target.part, 1).log() / 2
    is_all_capitals = span.sum(source.upper) == span.size
    return {
        "first_inner": candidates.first(target.inner),
        "last_inner": candidates.after(target.inner),
        "last_unspaced": candidates.last(target.unspaced),
        "first_new_script": candidates.first(target.new_script),
        "last_new_script": candidates.last(target.new_script),
        "after_new_script": candidates.after(target.new_script),
        "joined_after": candidates.after(target.joined),
        "words": (candidates.sum(target.part) + 0.5).log(),
        "first_size": candidates.first(size),
        "last_size": candidates.last(size),
        "punctuation_after": candidates.after(target.punctuation),
        "first_capital": candidates.first(target.upper) & (candidates.start > 1),
        "last_capital": candidates.last(target.upper) & (candidates.end > 1),
        "lowered": candidates.sum(target.lower).log1p() * is_all_capitals,
        "opens": candidates.start == 1,
    }


def _function_words(spans: Spans, candidates: WordSpans) -> Features:
    """Compare the function words at the boundaries of the candidate and the span."""
    has_first = spans.span.first(spans.source.function)
    has_last = spans.span.last(spans.source.function)
    function, common = spans.target.function, spans.common
    features = {
        "first_function_kept": candidates.first(function) & has_first,
        "last_function_kept": candidates.last(function) & has_last,
        "only_common": candidates.sum(common) / candidates.size,
    }
    for name, values in (("function", function.double()), ("common", common)):
        first, last = candidates.first(values), candidates.last(values)
        features |= {
            # One language's preposition is another's postposition, so this treats both ends alike.
            f"edge_{name}_added": first.maximum(last) * ~(has_first | has_last),
            f"first_{name}_added": first * ~has_first,
            f"last_{name}_added": last * ~has_last,
            f"{name}_before": candidates.before(values),
            f"{name}_after": candidates.after(values),
        }
    return features


def _source_span(spans: Spans, candidates: WordSpans) -> Features:
    """Describe the source span alone."""
    source, span = spans.source, spans.span
    return {
        "span_words": (span.sum(source.part) + 0.5).log(),
        "span_name": span.first(source.upper) & span.last(source.upper),
        "span_digits": span.sum(source.digit) > 0,
        "span_first_function": span.first(source.function),
        "span_last_function": span.last(source.function),
        "span_function_before": span.before(source.function),
        "span_first_short": span.first(source.short),
        "span_last_size": span.last(source.length).log() / 2,
        "span_opens": span.start == 1,
        "span_closes": ~span.after(source.is_word),
    }
