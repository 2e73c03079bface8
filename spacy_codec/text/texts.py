"""The frozen records that pass from one stage to the next."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..records.record import Projection, Range, Sentence, SourceAnnotation, SourceSpan
from .words import find_words, split_ranges


class Supplied(NamedTuple):
    """A user's own translation. Tokens and sentences that are given are kept as they are."""

    text: str
    tokens: Sequence[Range] = ()
    sentences: Sequence[Sentence] = ()
    earlier: Projection | None = None  # An earlier projection, whose flags and reviews are kept.


@dataclass(frozen=True)
class Record(SourceAnnotation):
    """A text to project and its annotation, independent of any Doc."""

    text: str
    boundaries: Sequence[int]  # The offsets at which its sentences start.
    spans: Sequence[SourceSpan] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # Further texts to translate.
    supplied: Supplied | None = None
    supplied_fields: Mapping[str, str] = field(default_factory=dict)
    pos: Sequence[str] = ()  # Each token's part of speech, if any has one.


@dataclass(frozen=True)
class SentencePair:
    """A sentence and its translation. Offsets count characters within each."""

    source: str
    spans: Sequence[Range]
    target: str
    words: Sequence[Range]  # The target's units. A projected span is a run of them.
    supplied: bool = False  # Whether the user gave the translation.
    bracketed: Sequence[Range] = ()  # What the method `markers` found in brackets.
    fixed: bool = False  # Whether the words are the user's own tokens, which are never split.
    stop_words: Sequence[Collection[str]] = ((), ())  # The source's and the target's, if known.
    # The spans that constraints have already projected, each with its target range.
    fixed_spans: Sequence[tuple[Range, Range]] = ()
    labels: Sequence[str] = ()  # Each span's, after renaming. Of several on one range, the first.
    is_linked: bool = False  # Whether all its tokens are to be aligned.
    check_parallel: bool = False  # Whether the target might not translate the source at all.

    @property
    def searchable(self) -> bool:
        """Whether the pair has a span to search for, and target words to search in."""
        return bool(self.words) and len(self.spans) > len(self.fixed_spans)

    @cached_property
    def source_words(self) -> Sequence[Range]:
        """The source's words, split at the boundaries of its spans."""
        boundaries = (boundary for span in self.spans for boundary in span)
        return split_ranges(find_words(self.source), boundaries) or self.spans

    @cached_property
    def spellings(self) -> tuple[list[str], list[str]]:
        """The source's words and the target's, as strings."""
        source, target = self.source, self.target
        return [source[a:b] for a, b in self.source_words], [target[a:b] for a, b in self.words]

    @cached_property
    def key(self) -> str:
        """A cache key with everything that the pair's alignment depends on."""
        return ascii((self.source, self.target, tuple(self.spans), len(self.words)))


class TranslatedRecord(NamedTuple):
    """A translated record whose `spans` are still to be projected, with a pair per sentence."""

    projection: Projection
    spans: Sequence[SourceSpan]
    pairs: Sequence[SentencePair]
    fixed_tokens: bool
    function_words: Sequence[Collection[str]] = ((), ())  # For `trim`: source's, then target's.
    earlier: Projection | None = None
    pos: Sequence[str] = ()  # Of the source's tokens.


def within(ranges: Sequence[Range], start: int, end: int) -> tuple[Range, ...]:
    """Return those of the sorted ranges that lie in a sentence, with offsets from its start."""
    inside = ranges[bisect_left(ranges, (start, 0)) : bisect_left(ranges, (end, 0))]
    return tuple([(a - start, b - start) for a, b in inside if a < b <= end])
