"""Machine translation: the `Translator` protocol, and the values that go in and come out."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from ..memory import memoize_batch
from ..records.record import Range

MAX_MEMOIZED = 20_000  # Translations kept in memory for sentences that recur.


class Constraint(NamedTuple):
    """A character range whose form in the translation is fixed beforehand."""

    start: int
    end: int
    term: str = ""  # A glossary term's equivalent in the other language. If empty, text is copied.


class Segment(NamedTuple):
    """A sentence to translate."""

    text: str
    constraints: tuple[Constraint, ...] = ()  # Sorted, and not overlapping.
    context: str = ""  # The sentences before it in its document.

    def slice(self, start: int, end: int) -> "Segment":
        """Return a range of the text, with the constraints that lie wholly inside it."""
        inside = (
            Constraint(first - start, last - start, term)
            for first, last, term in self.constraints
            if start <= first and last <= end
        )
        return Segment(self.text[start:end], tuple(inside))

    def gaps(self) -> list[str]:
        """Return the unconstrained text before each constraint, and after the last."""
        starts = [0, *(constraint.end for constraint in self.constraints)]
        ends = [*(constraint.start for constraint in self.constraints), len(self.text)]
        return [self.text[start:end] for start, end in zip(starts, ends, strict=True)]


def concatenate(pieces: Iterable[Segment | str]) -> Segment:
    """Join segments and plain strings into one segment, shifting the constraints to match."""
    text, constraints = "", []
    for piece in pieces:
        segment = Segment(piece) if isinstance(piece, str) else piece
        for start, end, term in segment.constraints:
            constraints.append(Constraint(len(text) + start, len(text) + end, term))
        text += segment.text
    return Segment(text, tuple(constraints))


class Translation(NamedTuple):
    """A translated sentence. Ranges count characters."""

    text: str
    flag: str | None = None  # The quality check that it failed, such as `looping`.
    bracketed: Sequence[Range] = ()  # The text that stood in brackets, for the method `markers`.
    supplied: bool = False  # Whether the user gave the translation.
    constraints: tuple[Constraint, ...] = ()  # Where the source's constraints are in `text`.
    # Source spans that need no search, each with its range in `text`.
    fixed_spans: Sequence[tuple[Range, Range]] = ()


class Translator(Protocol):
    """A translation back end. It sees plain text, with any constraints masked by placeholders.

    One that can use the preceding sentences also takes `contexts`, a string for each text.
    """

    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        """Translate between two language codes. With no texts, only load and check the codes."""


class NullTranslator:
    """The translator `none`, which returns each text unchanged and flagged."""

    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        return [Translation(text, "not_in_translations") for text in texts]


# A translator that is bound to a language pair and enforces the segments' constraints.
Translate = Callable[[Sequence[Segment]], list[Translation]]


def copied(segments: Sequence[Segment]) -> list[Translation]:
    """Return each segment as its own translation, for callers that need no real one."""
    return [Translation(segment.text, constraints=segment.constraints) for segment in segments]


def deduplicated(translate: Translate) -> Translate:
    """Wrap a function so that it translates a segment only once, even across calls."""
    known: dict[Segment, Translation] = {}

    def translate_once(segments: Sequence[Segment]) -> list[Translation]:
        if len(known) > MAX_MEMOIZED:
            known.clear()
        return memoize_batch(known, segments, translate)

    return translate_once
