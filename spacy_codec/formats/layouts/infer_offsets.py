"""How a file's offsets count, judged by what they cover in its first records.

A key that repeats a span's text decides. Otherwise character offsets must fall on the edges of
words. Token numbers always do, so they are judged by whether they cover plausible spans.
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
from ..resolver import is_whole
from .mapper import mapper_of
from .paths import leaves, matches, steps_of
from .schema import Schema, SpanListSpec, SpanSpec

MOST = 0.9  # Of a sample's spans must fit.
SPANS = 400  # So many of a list are looked at.
_COUNTINGS = [  # The likeliest first.
    {"inclusive": False, "from_one": False},
    {"inclusive": True, "from_one": False},
    {"inclusive": True, "from_one": True},
    {"inclusive": False, "from_one": True},
]
_PUNCTUATION = re.compile(r"""[.,;:!?()"“”。，、；：！？।]+""")

Proof = IntEnum("Proof", ["NONE", "PLACES", "QUOTES"], start=0)


class Fit(NamedTuple):
    proof: Proof
    hits: int = 0  # How many spans bear it out.
    quotes: tuple[str, ...] = ()  # The paths within an item that repeat the span's text.


class _Covered(NamedTuple):
    item: Any
    text: str
    place: Range | None  # None if it does not lie within the text.

    @property
    def quote(self) -> str:
        return self.text[slice(*self.place)] if self.place else ""


def _covered(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> list[_Covered]:
    def found() -> Iterator[_Covered]:
        for values in sample:
            items = [item for _, item in matches(values, steps_of(at))]
            mapper = None
            with suppress(CodecError):
                mapper = mapper_of(layout, values) if items else None
            for item in items:
                place = None
                with suppress(CodecError):
                    place = mapper.place(spec, item) if mapper else None
                yield _Covered(item, mapper.text if mapper else "", place)

    return list(islice(found(), SPANS))


def _quoting(spans: Sequence[_Covered]) -> Iterator[set[str]]:
    """Yield the paths that repeat each span's text."""
    for span in spans:
        quote = squeezed(span.quote).casefold()
        strings = ((path, value) for path, value in leaves(span.item) if isinstance(value, str))
        yield {path for path, value in strings if quote and squeezed(value).casefold() == quote}


def fit(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> Fit:
    """Judge whether the items `at` a path are spans of the layout's text."""
    spans = _covered(layout, at, spec, sample)
    enough = max(MOST * len(spans), 1)
    if sum(span.place is not None for span in spans) < enough:
        return Fit(Proof.NONE)
    counts = Counter(path for paths in _quoting(spans) for path in sorted(paths))
    if quotes := tuple(path for path, count in counts.most_common() if count >= enough):
        return Fit(Proof.QUOTES, counts[quotes[0]], quotes)
    hits = len(spans)
    for span in spans:
        is_trimmed = span.place and span.quote == span.quote.strip()
        hits -= not (is_trimmed and (layout.counts_tokens or is_whole(span.text, span.place)))
        if hits < enough:
            return Fit(Proof.NONE)
    return Fit(Proof.PLACES, hits)


def is_mostly_within(layout: Schema, spans: SpanListSpec, sample: Sequence[Json]) -> bool:
    """Return whether most of a list's offsets at least lie within the text."""
    return _share([x.place is not None for x in _covered(layout, spans.at, spans, sample)]) > 0.5


def likely_quote(layout: Schema, spans: SpanListSpec, sample: Sequence[Json]) -> str | None:
    """Return the path that repeats the text of a good part of a list's spans."""
    covered = _covered(layout, spans.at, spans, sample)
    counts = Counter(path for paths in _quoting(covered) for path in sorted(paths))
    return next((path for path, count in counts.most_common(1) if 3 * count > len(covered)), None)


def counts_bytes(spec: SpanSpec) -> bool:
    """Return whether the name of its start says so. In ASCII, nothing else can."""
    return "byte" in str(spec.start).lower()


def best_fit(layout: Schema, at: str, spec: SpanSpec, sample: Sequence[Json]) -> tuple[Schema, Fit]:
    """Return the layout with the likeliest way of counting that fits best."""
    units = [False] if layout.counts_tokens else [False, True]
    if counts_bytes(spec):
        units.reverse()
    best = layout, Fit(Proof.NONE)
    for counting in _COUNTINGS:
        readings = (layout.changed(**counting, bytes=unit) for unit in units)
        found = max(((x, fit(x, at, spec, sample)) for x in readings), key=lambda each: each[1][:2])
        best = found if found[1].proof > best[1].proof else best
        if best[1].proof == Proof.QUOTES:
            break
    return best


class _TokenReading:
    """What a layout's token numbers cover, under one way of counting."""

    def __init__(self, layout: Schema, sample: Sequence[Json]) -> None:
        span_specs: list[tuple[str, SpanSpec]] = [
            (spans.at, spans) for spans in layout.spans if spans.start or spans.words
        ]
        for each in () if span_specs else layout.relations or ():
            span_specs += [
                (each.at, end) for end in (each.head, each.child) if end.start or end.words
            ]
        self.layout = layout
        self.spans = [
            span for at, spec in span_specs for span in _covered(layout, at, spec, sample)
        ]
        self.quoted = _share([bool(paths) for paths in _quoting(self.spans)])
        self.outside = sum(span.place is None for span in self.spans)
        marks = sum(bool(_PUNCTUATION.fullmatch(span.quote)) for span in self.spans)
        self.is_possible = self.outside + marks <= (1 - MOST) * len(self.spans)
        distinct = {
            (x.text, x.place): x.quote.split() for x in self.spans if x.place and x.quote.strip()
        }
        self.size, self.single = len(distinct), sum(len(x) == 1 for x in distinct.values())
        ragged, like_names = [], []
        for (_, (start, _)), words in distinct.items():
            ragged.append(any(_PUNCTUATION.fullmatch(word) for word in (words[0], words[-1])))
            if start or words[1:]:  # A sentence's first word has a capital anyway.
                edges = words[0], words[-1]
                like_names.append(all(x[0].isalnum() and not x.islower() for x in edges))
        self.ragged, self.like_names = _share(ragged), _share(like_names)
        self.named = len(like_names)

    def is_worse_than(self, other: "_TokenReading") -> bool:
        """Return whether the other is so much more plausible that the user should choose."""
        return other.is_possible and (
            (self.outside > 1 and not other.outside)
            or (other.named >= 4 and other.like_names >= MOST and self.like_names <= 0.6)
            or (self.size >= 10 and self.ragged >= 0.25 and not other.ragged)
            or (
                self.size >= 30
                and self.layout.inclusive
                and not self.single
                and other.single > 0.2 * other.size
            )
        )

    def __str__(self) -> str:
        quotes = ", ".join(brief(span.quote) for span in self.spans[:2])
        return f"{self.layout.counting} ({quotes})"


def _share(facts: Sequence[bool]) -> float:
    return fmean(facts) if facts else 0.0


def recounted(layout: Schema, sample: Sequence[Json]) -> Schema:
    """Return a layout of tokens as it is, or with the way of counting that its records prove.

    Where they only suggest another way, the error offers both.
    """
    usual = _TokenReading(layout, sample) if layout.counts_tokens else None
    if not (usual and usual.spans) or usual.quoted >= MOST:
        return layout
    layouts = (layout.changed(**counting) for counting in _COUNTINGS)
    others = [_TokenReading(each, sample) for each in layouts if each.plain() != layout.plain()]
    if quoted := [each for each in others if each.quoted >= MOST]:
        return quoted[0].layout
    chosen = usual
    if not usual.is_possible:  # One broken record must not shift the spans of the others.
        possible = (x for x in others if x.is_possible and x.ragged <= usual.ragged)
        chosen = next((x for x in possible if x.like_names >= usual.like_names), usual)
    if rival := next((each for each in others if chosen.is_worse_than(each)), None):
        first, second = (to_json(each.layout.plain()) for each in (rival, chosen))
        raise CodecError(
            f"Its spans may count tokens {rival}, or {chosen}. For the first, add "
            f"--layout '{first}'. For the second, add --layout '{second}'."
        )
    return chosen.layout
