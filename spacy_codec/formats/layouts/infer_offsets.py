"""Inferring a file's offset convention from what the offsets cover in its first records.

A field that repeats a span's text decides. Without one, character offsets must fall on word
boundaries. Token indices always do, so they are judged by whether they cover plausible spans.

Here `at` is the path of a list in a record, and a quote is the text that a span's offsets cover.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

from ...errors import CodecError
from ...records.record import Range
from ...text.words import squeezed
from ..files import brief, to_json
from ..records import Json
from ..resolver import on_word_boundaries
from .mapper import mapper_of
from .paths import leaves, matches, steps_of
from .schema import Schema, SpanListSpec, SpanSpec

MIN_SHARE = 0.9  # The share of a sample's spans that must fit.
MAX_SPANS = 400  # The number of a list's spans that are examined.
_CONVENTIONS = [  # The likeliest first.
    {"inclusive": False, "from_one": False},
    {"inclusive": True, "from_one": False},
    {"inclusive": True, "from_one": True},
    {"inclusive": False, "from_one": True},
]
_PUNCTUATION = re.compile(r"""[.,;:!?()"“”。，、；：！？।]+""")

Proof = IntEnum("Proof", ["NONE", "BOUNDARIES", "QUOTES"], start=0)  # From weak to strong.


class Fit(NamedTuple):
    """How well a list's offsets fit a text under one convention."""

    proof: Proof
    hits: int = 0  # The number of spans that support it.
    quotes: tuple[str, ...] = ()  # The paths within an item that repeat the span's text.


class _Covered(NamedTuple):
    """An item, the text of its record, and the range that its offsets cover there."""

    item: Any
    text: str
    char_range: Range | None  # None if it does not lie within the text.

    @property
    def quote(self) -> str:
        return self.text[slice(*self.char_range)] if self.char_range else ""


def _covered(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> list[_Covered]:
    """Return what the offsets of the sample's first items cover, under this layout."""

    def found() -> Iterator[_Covered]:
        for values in sample:
            items = [item for _, item in matches(values, steps_of(at))]
            mapper = None
            with suppress(CodecError):
                mapper = mapper_of(layout, values) if items else None
            for item in items:
                char_range = None
                with suppress(CodecError):
                    char_range = mapper.char_range(spec, item) if mapper else None
                yield _Covered(item, mapper.text if mapper else "", char_range)

    return list(islice(found(), MAX_SPANS))


def _quoting(spans: Sequence[_Covered]) -> Iterator[set[str]]:
    """Yield for each span the paths within its item that repeat its text."""
    for span in spans:
        quote = squeezed(span.quote).casefold()
        strings = ((path, value) for path, value in leaves(span.item) if isinstance(value, str))
        yield {path for path, value in strings if quote and squeezed(value).casefold() == quote}


def fit(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> Fit:
    """Return the evidence that the items at a path are spans of the layout's text."""
    spans = _covered(layout, at, spec, sample)
    enough = max(MIN_SHARE * len(spans), 1)
    if sum(span.char_range is not None for span in spans) < enough:
        return Fit(Proof.NONE)
    counts = Counter(path for paths in _quoting(spans) for path in sorted(paths))
    if quotes := tuple(path for path, count in counts.most_common() if count >= enough):
        return Fit(Proof.QUOTES, counts[quotes[0]], quotes)
    hits = len(spans)
    for span in spans:
        is_trimmed = span.char_range and span.quote == span.quote.strip()
        if not (
            is_trimmed and (layout.counts_tokens or on_word_boundaries(span.text, span.char_range))
        ):
            hits -= 1
        if hits < enough:
            return Fit(Proof.NONE)
    return Fit(Proof.BOUNDARIES, hits)


def is_mostly_within(layout: Schema, spec: SpanListSpec, sample: Sequence[Json]) -> bool:
    """Return whether most of a list's offsets at least lie within the text."""
    covered = _covered(layout, spec.at, spec, sample)
    return _share([span.char_range is not None for span in covered]) > 0.5


def likely_quote(layout: Schema, spec: SpanListSpec, sample: Sequence[Json]) -> str | None:
    """Return the path that repeats the text of over a third of a list's spans, if any does."""
    covered = _covered(layout, spec.at, spec, sample)
    counts = Counter(path for paths in _quoting(covered) for path in sorted(paths))
    return next((path for path, count in counts.most_common(1) if 3 * count > len(covered)), None)


def counts_bytes(spec: SpanSpec) -> bool:
    """Return whether the start's key mentions bytes. In ASCII text, nothing else could show it."""
    return "byte" in str(spec.start).lower()


def best_fit(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> tuple[Schema, Fit]:
    """Return the layout with the convention that fits best. Ties go to the commoner convention."""
    # Whether offsets count bytes, with the likelier answer first.
    units = [False] if layout.counts_tokens else [False, True]
    if counts_bytes(spec):
        units.reverse()
    best = layout, Fit(Proof.NONE)
    for convention in _CONVENTIONS:
        readings = (layout.with_changes(**convention, bytes=unit) for unit in units)
        fits = ((reading, fit(reading, at, spec, sample)) for reading in readings)
        found = max(fits, key=lambda pair: (pair[1].proof, pair[1].hits))
        best = found if found[1].proof > best[1].proof else best
        if best[1].proof == Proof.QUOTES:
            break
    return best


class _TokenStats:
    """Statistics of the spans that a layout's token indices cover, under one convention."""

    def __init__(self, layout: Schema, sample: Sequence[Json]) -> None:
        specs: list[tuple[str, SpanSpec]] = [
            (spec.at, spec) for spec in layout.spans if spec.start or spec.words
        ]
        for relation in () if specs else layout.relations or ():
            ends = relation.head, relation.child
            specs += [(relation.at, end) for end in ends if end.start or end.words]
        self.layout = layout
        self.spans = [span for at, spec in specs for span in _covered(layout, at, spec, sample)]
        self.quoted_share = _share([bool(paths) for paths in _quoting(self.spans)])
        self.out_of_range = sum(span.char_range is None for span in self.spans)
        only_punctuation = sum(bool(_PUNCTUATION.fullmatch(span.quote)) for span in self.spans)
        self.is_possible = self.out_of_range + only_punctuation <= (1 - MIN_SHARE) * len(self.spans)
        distinct = {
            (span.text, span.char_range): span.quote.split()
            for span in self.spans
            if span.char_range and span.quote.strip()
        }
        self.distinct = len(distinct)
        self.one_word = sum(len(words) == 1 for words in distinct.values())
        is_punctuated, is_capitalised = [], []
        for (_, (start, _)), words in distinct.items():
            outer_words = words[0], words[-1]
            is_punctuated.append(any(map(_PUNCTUATION.fullmatch, outer_words)))
            if start or len(words) > 1:  # A sentence's first word has a capital anyway.
                is_capitalised.append(all(x[0].isalnum() and not x.islower() for x in outer_words))
        # The shares of spans that start or end with punctuation, and that look like names.
        self.punctuated, self.capitalised = _share(is_punctuated), _share(is_capitalised)
        self.possible_names = len(is_capitalised)

    def is_worse_than(self, other: "_TokenStats") -> bool:
        """Return whether the other is so much more plausible that the user should choose."""
        is_out_of_range = self.out_of_range > 1 and not other.out_of_range
        other_has_names = other.possible_names >= 4 and other.capitalised >= MIN_SHARE
        misses_names = other_has_names and self.capitalised <= 0.6
        has_punctuation = self.distinct >= 10 and self.punctuated >= 0.25 and not other.punctuated
        has_no_short_spans = self.distinct >= 30 and self.layout.inclusive and not self.one_word
        is_too_long = has_no_short_spans and other.one_word > 0.2 * other.distinct
        return other.is_possible and (
            is_out_of_range or misses_names or has_punctuation or is_too_long
        )

    def __str__(self) -> str:
        quotes = ", ".join(brief(span.quote) for span in self.spans[:2])
        return f"{self.layout.convention} ({quotes})"


def _share(facts: Sequence[bool]) -> float:
    return fmean(facts) if facts else 0.0


def recounted(layout: Schema, sample: Sequence[Json]) -> Schema:
    """Return a token layout with the convention that its records prove, or else unchanged.

    If they only suggest another convention, raise an error that offers both.
    """
    usual = _TokenStats(layout, sample) if layout.counts_tokens else None
    if not (usual and usual.spans) or usual.quoted_share >= MIN_SHARE:
        return layout
    layouts = (layout.with_changes(**convention) for convention in _CONVENTIONS)
    others = [
        _TokenStats(other, sample) for other in layouts if other.to_dict() != layout.to_dict()
    ]
    if quoted := [other for other in others if other.quoted_share >= MIN_SHARE]:
        return quoted[0].layout
    chosen = usual
    if not usual.is_possible:  # One broken record must not shift the spans of the others.
        possible = (
            other for other in others if other.is_possible and other.punctuated <= usual.punctuated
        )
        chosen = next(
            (other for other in possible if other.capitalised >= usual.capitalised), usual
        )
    if rival := next((other for other in others if chosen.is_worse_than(other)), None):
        first, second = (to_json(other.layout.to_dict()) for other in (rival, chosen))
        raise CodecError(
            f"Its spans may count tokens {rival}, or {chosen}. For the first, add "
            f"--layout '{first}'. For the second, add --layout '{second}'."
        )
    return chosen.layout
