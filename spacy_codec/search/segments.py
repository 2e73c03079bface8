"""What every method takes and gives. Offsets count characters within the segment."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..models.model import Direction
from ..text import Range


@dataclass
class Segment:
    """A sentence with its labelled ranges and, once it is known, its translation."""

    source: str
    spans: list[Range]
    target: str = ""
    words: list[Range] = field(default_factory=list)  # A span is a run of these target units.
    supplied: bool = False
    flag: str | None = None
    bracketed: list[Range] = field(default_factory=list)  # What `markers` found in brackets.


@dataclass(frozen=True)
class Candidate:
    start: int
    end: int
    score: float  # The confidence that users see.
    gain: float = 1.0  # What choosing it is worth, against leaving the span out.


@dataclass(frozen=True)
class Options:
    """A span's candidates, best first, and why it is dropped if there are none."""

    candidates: list[Candidate]
    reason: str = "not_in_translation"


class Pair:
    """A segment in a model's tokens."""

    def __init__(self, segment: Segment, direction: Direction) -> None:
        self.segment, self.direction = segment, direction
        self.vocabulary = direction.model.vocabulary
        self.source = self.vocabulary.encode(segment.source)
        self.target = self.vocabulary.encode(segment.target, target=True)
        # Each target word's first token, and the token after its last.
        self.first, self.last = np.array([self.target.covering(*w) for w in segment.words]).T

    @cached_property
    def size(self) -> int:
        return max(len(self.source.ids), len(self.target.ids)) + 8

    def plain(self) -> list[int]:
        return self.direction.source(self.source.ids)

    def marked(self, span: Range) -> list[int]:
        ids = self.vocabulary.mark(self.source.ids, *self.source.covering(*span))
        return self.direction.source(ids)

    def characters(self, first: int, last: int) -> Range:
        """The range of the target words `first` to `last`, both included."""
        return self.segment.words[first][0], self.segment.words[last][1]
