"""Features of how a run is written, against the span: spelling, size, capitals and small words."""

from functools import cache

import torch
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from torch import Tensor

from .alignment import Features
from .spans import Spans, WordSpans
from .words import spelled


def _spelling(spans: Spans, runs: WordSpans) -> Features:
    @cache
    def letters(pair: int, side: int) -> str:
        return "".join(map(spelled, spans.alignment.pairs[pair].spellings[side]))

    def texts(own: WordSpans, lengths: Tensor, side: int) -> list[str]:
        ends = lengths.cumsum(1).long()
        edges = (x.expand_as(runs.start).tolist() for x in (own.before(ends), own.last(ends)))
        sentences = (letters(pair, side) for pair, _ in spans.sought)
        return [
            sentence[start:end]
            for sentence, *row in zip(sentences, *edges, strict=True)
            for start, end in zip(*row, strict=True)
        ]

    sides = texts(spans.span, spans.source.length, 0), texts(runs, spans.target.length, 1)
    similarity = cpdist(*sides, scorer=Indel.normalized_similarity)
    spelling = spans.alignment.tensor(similarity).view_as(runs.start)
    return {
        "spelling": spelling,
        "copied": spelling == 1,
        "last_alike": runs.last(spans.alike),
    }


def _sizes(spans: Spans, runs: WordSpans) -> Features:
    source, target, span = spans.source, spans.target, spans.span
    ratio = runs.length_ratio(target.length, spans.expected_length)
    ours = (runs.start - 1).double() / target.is_word.sum(1, keepdim=True)
    theirs = (span.start - 1).double() / source.is_word.sum(1, keepdim=True)
    return {
        "longer": ratio.relu(),
        "shorter": ratio.neg().relu(),
        "fewer_words": (span.size - runs.size).relu().log1p(),
        "moved": (ours - theirs).abs(),
    }


def _edges(spans: Spans, runs: WordSpans) -> Features:
    """Whether the run is written like the span: punctuation, capitals, small words, spaces."""
    source, target, span = spans.source, spans.target, spans.span
    added_punctuation = runs.sum(target.punctuation) - span.sum(source.punctuation)
    is_name = span.first(source.upper) & span.last(source.upper)
    name_starts, name_ends = (
        is_name & ~span.before(source.upper),
        is_name & ~span.after(source.upper),
    )
    is_phrase, starts_short = runs.size > 1, span.first(source.short)
    is_wedged = target.joined & target.joined.roll(-1, 1)
    return {
        "first_punctuation": runs.first(target.punctuation) != span.first(source.punctuation),
        "last_punctuation": runs.last(target.punctuation) != span.last(source.punctuation),
        "last_stop": runs.last(target.stop) & ~span.last(source.stop),
        "more_punctuation": added_punctuation.relu().log1p(),
        "unpaired": (runs.sum(target.paired) + span.sum(source.paired)) % 2,
        "first_lowered": runs.first(target.lower) & span.first(source.upper) & is_phrase,
        "last_lowered": runs.last(target.lower) & span.last(source.upper) & is_phrase,
        "capital_before": runs.before(target.upper) & (runs.start > 2) & name_starts,
        "capital_after": runs.after(target.upper) & name_ends,
        "first_short": runs.first(target.short) & ~starts_short,
        "both_short": runs.first(target.short) & starts_short,
        "last_short": runs.last(target.short) & ~span.last(source.short),
        "digits": (runs.sum(target.digit) > 0) != (span.sum(source.digit) > 0),
        "first_joined": runs.first(target.joined) & ~span.first(source.joined),
        "last_joined": runs.after(is_wedged) & ~span.after(source.joined),
    }


def _words(spans: Spans, runs: WordSpans) -> Features:
    """What stands at and beside the run's edges, and whether an edge splits a word."""
    source, target, span = spans.source, spans.target, spans.span
    size = torch.where(target.is_word, target.length / target.part, 1).log() / 2
    is_all_capitals = span.sum(source.upper) == span.size
    return {
        "first_inner": runs.first(target.inner),
        "last_inner": runs.after(target.inner),
        "last_unspaced": runs.last(target.unspaced),
        "first_new_script": runs.first(target.new_script),
        "last_new_script": runs.last(target.new_script),
        "after_new_script": runs.after(target.new_script),
        "joined_after": runs.after(target.joined),
        "words": (runs.sum(target.part) + 0.5).log(),
        "first_size": runs.first(size),
        "last_size": runs.last(size),
        "punctuation_after": runs.after(target.punctuation),
        "first_capital": runs.first(target.upper) & (runs.start > 1),
        "last_capital": runs.last(target.upper) & (runs.end > 1),
        "lowered": runs.sum(target.lower).log1p() * is_all_capitals,
        "opens": runs.start == 1,
    }


def _function_words(spans: Spans, runs: WordSpans) -> Features:
    """Whether the run has a function word at an edge where the span has one, and only there."""
    has_first, has_last = (x(spans.source.function) for x in (spans.span.first, spans.span.last))
    function, common = spans.target.function, spans.common
    features = {
        "first_function_kept": runs.first(function) & has_first,
        "last_function_kept": runs.last(function) & has_last,
        "only_common": runs.sum(common) / runs.size,
    }
    for name, small in (("function", function.double()), ("common", common)):
        first, last = runs.first(small), runs.last(small)
        features |= {
            # One language's preposition is another's postposition, so this takes both edges alike.
            f"edge_{name}_added": first.maximum(last) * ~(has_first | has_last),
            f"first_{name}_added": first * ~has_first,
            f"last_{name}_added": last * ~has_last,
            f"{name}_before": runs.before(small),
            f"{name}_after": runs.after(small),
        }
    return features


def _span(spans: Spans, runs: WordSpans) -> Features:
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


GROUPS = [_spelling, _sizes, _edges, _words, _function_words, _span]
