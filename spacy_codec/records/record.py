"""A projected record and its parts: spans, sentences, relations and quality flags.

Offsets count characters, and the end of a range is exclusive.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from math import prod
from typing import Any, Literal, NamedTuple

Range = tuple[int, int]
Review = Literal["unreviewed", "accepted", "corrected", "rejected"]

ENTS = "ents"  # The name of the span group that stands for `doc.ents`.
ANSWERS = "answers"  # The group of QA answers. Each has its question's name as its id.
UNTYPED = "MENTION"  # The label of a span that has none in its file.
POS = "parts of speech"  # Its name in `left_behind`.
KINDS = RELATION, ARGUMENT, COREFERENCE = "relation", "argument", "coreference"

# Reasons why a span is not projected, beside those that the projection methods give.
FILTERED = "filtered"  # The `labels` setting excludes it.
SUGGESTED = "suggested"  # The translation seems to have it, but the source does not.
REMOVED_IN_REVIEW = "removed_in_review"

# Quality flags of a translation. docs/translators.md lists them all.
TRANSLATED_APART = "translated_apart"  # The record's fields could not be translated jointly.
HALLUCINATION = "invented_text"
NOT_A_TRANSLATION = "not_a_translation"
# The translator was out of service.
OUTAGES = {"no_reply", "empty_reply", "repeated_reply", "error_message"}
# The translator returned nothing usable, so the source sentence stands in for the translation.
UNANSWERED = OUTAGES | {"refused", "chatty", "not_in_translations"}
# The target text is no translation at all.
FAILED = UNANSWERED | {"cut_off", "wrong_language", "untranslated"}
# The sentence is worth translating again.
UNUSABLE = FAILED | {NOT_A_TRANSLATION, "too_short"}


class CharSpan(NamedTuple):
    """A labelled range of characters, independent of any Doc."""

    start: int
    end: int
    label: str
    group: str = ENTS
    id: str = ""
    kb_id: str = ""


class Relation(NamedTuple):
    """A typed link between two spans, by their ids. The head of an `argument` is a trigger."""

    label: str
    head: str
    child: str
    kind: str = RELATION
    more: Mapping[str, Any] = {}  # The other fields that it had in its file.

    @property
    def ends(self) -> tuple[str, str]:
        return self.head, self.child

    @property
    def is_of_cluster(self) -> bool:
        """Whether the link only encodes a coreference cluster, and was not annotated itself."""
        return self.kind == COREFERENCE and "coref" not in self.label.lower()


class WordLink(NamedTuple):
    """A word alignment link between a source token and a target token."""

    source: int  # The index of the source token.
    start: int  # The character offset of the target token.
    pos: str = ""  # The part of speech that it projects. Only a confident link has one.


class SpanExtension(NamedTuple):
    """The value of a user's own extension on a source span."""

    group: str
    number: int  # The span's index in that group.
    name: str
    value: Any


@dataclass(frozen=True)
class SourceSpan:
    """A span of the source text, identified by its `group` and its `index` in that group."""

    group: str
    index: int
    text: str
    label: str
    kb_id: str
    id: str
    start: int
    end: int
    score: float = field(default=1.0, compare=False)  # The confidence of a tagger that found it.

    @property
    def is_added(self) -> bool:
        """Whether this is an empty placeholder for a span that only the translation has."""
        return self.index < 0


class Alternative(NamedTuple):
    """A candidate range of the target text for a span, with its confidence."""

    start: int
    end: int
    score: float


@dataclass(frozen=True)
class ProjectedSpan:
    """A source span with its range in the target text, and the confidence in that range."""

    source: SourceSpan
    label: str  # After renaming.
    start: int
    end: int
    score: float
    runners_up: tuple[Alternative, ...] = ()  # The n-best alternatives, best first.

    @property
    def mention(self) -> CharSpan:
        source = self.source
        return CharSpan(self.start, self.end, self.label, source.group, source.id, source.kb_id)


@dataclass(frozen=True)
class UnprojectedSpan:
    """A source span that has no range in the target text, with the reason."""

    source: SourceSpan
    label: str  # After renaming.
    reason: str
    sentence: Range  # In the target text.
    runners_up: tuple[Alternative, ...] = ()


class Flag(NamedTuple):
    """A quality flag on a range of the target text. The range (0, 0) means the whole record."""

    start: int
    end: int
    reason: str


class RemovedSentence(NamedTuple):
    """A sentence that was cut out of the target text."""

    source: Range
    text: str  # Its translation.
    reason: str


class Sentence(NamedTuple):
    """A range of the source text, and the range of the target text that translates it."""

    source: Range
    target: Range
    review: Review = "unreviewed"

    @property
    def is_approved(self) -> bool:
        return self.review in ("accepted", "corrected")


class DecisionLog(NamedTuple):
    """The reviewers' decisions on one sentence. `review/decisions.py` defines a decision."""

    sentence: int
    decisions: tuple[Mapping[str, Any], ...]
    applied: str | None  # The id of the decision that is in effect.


@dataclass(frozen=True)
class SentenceView:
    """One sentence of a projection, with the spans and flags that belong to it."""

    sentence: Sentence
    placed: list[ProjectedSpan] = field(default_factory=list)
    dropped: list[UnprojectedSpan] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    suggested: list[UnprojectedSpan] = field(default_factory=list)

    @property
    def spans(self) -> list[ProjectedSpan | UnprojectedSpan]:
        return [*self.placed, *self.dropped]

    @property
    def projectable_spans(self) -> list[ProjectedSpan | UnprojectedSpan]:
        """The spans that the translation could hold, projected or not, in the source's order."""
        lost = (s for s in self.dropped if s.reason != FILTERED and s.sentence[0] < s.sentence[1])
        spans: list[ProjectedSpan | UnprojectedSpan] = [*self.placed, *lost]
        return sorted(spans, key=lambda s: (s.source.start, s.source.group, s.source.index))

    @property
    def has_lost_span(self) -> bool:
        """Whether a span could not be projected, and no reviewer has judged the sentence."""
        is_open = self.sentence.review == "unreviewed"
        return is_open and any(
            span.reason not in (FILTERED, REMOVED_IN_REVIEW) for span in self.dropped
        )

    @property
    def span_confidences(self) -> list[float]:
        """The confidence of each projected span: the lower of its tagging and its projection."""
        is_known = self.sentence.is_approved
        return [min(span.score, 1 if is_known else span.source.score) for span in self.placed]

    @property
    def confidence(self) -> float | None:
        """The probability that all spans are right and none is missing. None if it has no spans."""
        if self.has_lost_span:
            return 0.0
        chances = self.span_confidences + [1 - span.runners_up[0].score for span in self.suggested]
        return prod(chances) if chances else None

    @property
    def review_order(self) -> float:
        """A sort key: flagged, then by rising confidence, then without spans, then reviewed."""
        if self.sentence.review != "unreviewed":
            return 3.0
        return 0.0 if self.flags else 2.0 if self.confidence is None else self.confidence


@dataclass(frozen=True, kw_only=True)
class SourceAnnotation:
    """What a source record says beside its text and spans. Its projection inherits all of it."""

    groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # Each group's `attrs`.
    is_tagged: bool = True  # Whether the source is annotated for entities at all.
    unannotated: Sequence[Range] = ()  # The parts of a tagged source that are not annotated.
    is_classified: bool = False  # Whether a class describes the whole text, which is never cut.
    relations: Sequence[Relation] = ()  # In a projection, any that a reviewer added come last.
    span_extensions: Sequence[SpanExtension] = ()
    left_behind: Sequence[str] = ()  # The names of the annotation that cannot be transferred.
    source_tokens: Sequence[Range] = ()

    def source_annotation(self) -> dict[str, Any]:
        """Return these fields as keyword arguments."""
        return {name: getattr(self, name) for name in _SOURCE_FIELDS}


_SOURCE_FIELDS = [each.name for each in fields(SourceAnnotation)]


@dataclass(frozen=True, kw_only=True)
class Projection(SourceAnnotation):
    """A source text, its translation, and what became of each of its spans."""

    source_lang: str
    target_lang: str
    source: str
    target: str
    tokens: tuple[Range, ...]  # The target's tokens.
    sentences: tuple[Sentence, ...]
    placed: tuple[ProjectedSpan, ...] = ()
    dropped: tuple[UnprojectedSpan, ...] = ()
    suggested: tuple[UnprojectedSpan, ...] = ()  # Shown to reviewers, each with one alternative.
    flags: tuple[Flag, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # The record's other texts, translated.
    incomplete: str = "keep"  # The policy for sentences that lost a span: see `filters.py`.
    flagged: str = "keep"  # The policy for sentences with a quality flag.
    left_out: tuple[RemovedSentence, ...] = ()
    unlinked: tuple[int, ...] = ()  # The indices of the relations that a reviewer removed.
    classes: tuple[str, ...] | None = None  # The record's classes, if a reviewer changed them.
    word_links: tuple[WordLink, ...] = ()
    linker: str = ""  # The encoder that computes `word_links` on demand, if they were not stored.
    offered: tuple[tuple[str, str], ...] = ()  # More pairs of a group and a label, for reviewers.
    models: tuple[Mapping[str, str], ...] = ()  # The models that made it, with their roles.
    decision_logs: tuple[DecisionLog, ...] = ()
    unrevised: "Projection | None" = None  # The projection before any decision was applied.

    def texts(self, sentence: Sentence) -> tuple[str, str]:
        """Return a sentence's source text and its translation."""
        return self.source[slice(*sentence.source)], self.target[slice(*sentence.target)]

    def sentence_views(self) -> list[SentenceView]:
        """Return each sentence with its spans and flags. An empty text counts as one sentence."""
        sentences = self.sentences or [Sentence((0, len(self.source)), (0, len(self.target)))]
        if len(sentences) == 1:  # The usual case, in which nothing has to be looked up.
            reasons = [flag.reason for flag in self.flags]
            members = list(self.placed), list(self.dropped), reasons, list(self.suggested)
            return [SentenceView(sentences[0], *members)]
        views = [SentenceView(sentence) for sentence in sentences]
        source_starts = [sentence.source[0] for sentence in sentences]
        target_starts = [sentence.target[0] for sentence in sentences]

        def view_at(offset: int, starts: list[int]) -> SentenceView:
            return views[max(bisect_right(starts, offset) - 1, 0)]

        for placed in self.placed:
            if placed.source.is_added:  # Its sentence may have no source text to be found by.
                view_at(placed.start, target_starts).placed.append(placed)
            else:
                view_at(placed.source.start, source_starts).placed.append(placed)
        for dropped in self.dropped:
            view_at(dropped.source.start, source_starts).dropped.append(dropped)
        for span in self.suggested:
            view_at(span.source.start, source_starts).suggested.append(span)
        for flag in self.flags:
            view_at(flag.start, target_starts).flags.append(flag.reason)
        return views
