"""What is known of a projected text. Offsets count characters, and ends are exclusive."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, NamedTuple

Range = tuple[int, int]
Review = Literal["unreviewed", "accepted", "corrected", "rejected"]

ENTS = "ents"  # The group name that stands for `doc.ents`.
FILTERED = "filtered"  # The reason of a span that the user's own label filter left out.
SUGGESTED = "suggested"  # Of one that the source lacks, but the translation seems to have.
REMOVED_IN_REVIEW = "removed_in_review"  # And of one that a reviewer removed.
UNTYPED = "MENTION"  # The label of a span that its file gives none.
POS = "parts of speech"  # Among what is left behind.
KINDS = RELATION, ARGUMENT, COREFERENCE = "relation", "argument", "coreference"
TRANSLATED_APART = (
    "translated_apart"  # The flag of a record whose fields could not be translated together.
)
ANSWERS = "answers"  # The group of questions' answers. Each has its question's name as its id.
HALLUCINATION = "invented_text"  # The flag of words that have no counterpart in the source.
NOT_A_TRANSLATION = "not_a_translation"  # And of a sentence that seems to be about something else.
# The flags of a sentence that met a translator out of service;
OUTAGES = {"no_reply", "empty_reply", "repeated_reply", "error_message"}
# those of any for which nothing usable came back, so that its source stands in;
UNANSWERED = OUTAGES | {"refused", "chatty", "not_in_translations"}
# those of any whose text is no translation at all;
FAILED = UNANSWERED | {"cut_off", "wrong_language", "untranslated"}
# and all that are worth asking again.
UNUSABLE = FAILED | {NOT_A_TRANSLATION, "too_short"}


class CharSpan(NamedTuple):
    """A span apart from any Doc."""

    start: int
    end: int
    label: str
    group: str = ENTS
    id: str = ""
    kb_id: str = ""


class Relation(NamedTuple):
    """A link between the spans with these ids. An `argument` leads from an event's trigger."""

    label: str
    head: str
    child: str
    kind: str = RELATION
    more: Mapping[str, Any] = {}  # Its further fields in a file.

    @property
    def ends(self) -> tuple[str, str]:
        return self.head, self.child

    @property
    def is_of_cluster(self) -> bool:
        """Whether it only strings a cluster together, and nobody drew it as a relation."""
        return self.kind == COREFERENCE and "coref" not in self.label.lower()


class WordLink(NamedTuple):
    """Two tokens that translate each other."""

    source: int  # The number of the source's token.
    start: int  # Where the target's token starts.
    pos: str = ""  # The part of speech that it carries, if that is sure.


class SpanExtension(NamedTuple):
    """The value of a user's own extension on a source span."""

    group: str
    number: int  # The span's index there.
    name: str
    value: Any


@dataclass(frozen=True)
class SourceSpan:
    """A source span: the `index`th of its `group`."""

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
        """Whether it only stands in, with no text, for the source of a span that a person added."""
        return self.index < 0


class Alternative(NamedTuple):
    """A range of the target text, with the confidence that a span belongs there."""

    start: int
    end: int
    score: float


@dataclass(frozen=True)
class ProjectedSpan:
    source: SourceSpan
    label: str  # After renaming.
    start: int
    end: int
    score: float
    runners_up: tuple[Alternative, ...] = ()  # The next likeliest places, best first.

    @property
    def mention(self) -> CharSpan:
        source = self.source
        return CharSpan(self.start, self.end, self.label, source.group, source.id, source.kb_id)


@dataclass(frozen=True)
class UnprojectedSpan:
    source: SourceSpan
    label: str  # After renaming.
    reason: str
    sentence: Range  # In the target text.
    runners_up: tuple[Alternative, ...] = ()


class Flag(NamedTuple):
    """A range of the target text whose translation is doubtful."""

    start: int
    end: int
    reason: str


class RemovedSentence(NamedTuple):
    """A sentence that was cut out of the target text."""

    source: Range
    text: str  # What stood for it there.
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
    """All that people have decided on a sentence: see `review/decisions.py`."""

    sentence: int
    decisions: tuple[Mapping[str, Any], ...]
    applied: str | None  # The id of the one that the sentence shows.


@dataclass(frozen=True)
class SentenceView:
    """One sentence, with its part of the spans and flags."""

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
        """The spans that the translation could hold, in an order that placing does not change."""
        lost = (s for s in self.dropped if s.reason != FILTERED and s.sentence[0] < s.sentence[1])
        spans: list[ProjectedSpan | UnprojectedSpan] = [*self.placed, *lost]
        return sorted(spans, key=lambda s: (s.source.start, s.source.group, s.source.index))

    @property
    def has_lost_span(self) -> bool:
        is_open = self.sentence.review == "unreviewed"
        return is_open and any(
            span.reason not in (FILTERED, REMOVED_IN_REVIEW) for span in self.dropped
        )

    @property
    def span_confidences(self) -> list[float]:
        """That each placed span is right. It scores as its weaker step: tagging or placing."""
        is_known = self.sentence.is_approved
        return [min(span.score, 1 if is_known else span.source.score) for span in self.placed]

    @property
    def confidence(self) -> float | None:
        """The chance that its spans are right and none is missing. With a lost span it is 0."""
        if self.has_lost_span:
            return 0.0
        chances = self.span_confidences + [1 - span.runners_up[0].score for span in self.suggested]
        return prod(chances) if chances else None

    @property
    def review_order(self) -> float:
        """The least trusted are reviewed first. Those without spans, or reviewed, come last."""
        if self.sentence.review != "unreviewed":
            return 3.0
        return 0.0 if self.flags else 2.0 if self.confidence is None else self.confidence


@dataclass(frozen=True, kw_only=True)
class Projection:
    source_lang: str
    target_lang: str
    source: str
    target: str
    tokens: tuple[Range, ...]  # Of the target.
    sentences: tuple[Sentence, ...]
    groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # Each group's `attrs`.
    placed: tuple[ProjectedSpan, ...] = ()
    dropped: tuple[UnprojectedSpan, ...] = ()
    suggested: tuple[UnprojectedSpan, ...] = ()  # Only for a reviewer. Each has one place on offer.
    flags: tuple[Flag, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # Further texts, translated.
    incomplete: str = "keep"  # What is done about sentences that lost a span: see `incomplete.py`.
    flagged: str = "keep"  # And about those whose translation is doubtful.
    is_tagged: bool = True  # Whether the source says anything about entities,
    unannotated: tuple[Range, ...] = ()  # and the parts of it that it says nothing about.
    is_classified: bool = False  # Whether labels describe the whole text, which is then never cut.
    left_out: tuple[RemovedSentence, ...] = ()
    relations: tuple[Relation, ...] = ()  # The source's, and then any that a reviewer added.
    unlinked: tuple[int, ...] = ()  # The numbers of those that a reviewer removed.
    classes: tuple[str, ...] | None = None  # The record's, if a reviewer has changed them.
    source_tokens: tuple[Range, ...] = ()
    word_links: tuple[WordLink, ...] = ()
    linker: str = ""  # The encoder that can give those later, if there are none yet.
    notes: tuple[SpanExtension, ...] = ()
    left_behind: tuple[str, ...] = ()  # The names of what the source has that cannot travel.
    offered: tuple[tuple[str, str], ...] = ()  # Further groups and labels that a reviewer may use.
    models: tuple[Mapping[str, str], ...] = ()  # Those that made it, with their roles.
    decision_logs: tuple[DecisionLog, ...] = ()
    unrevised: "Projection | None" = None  # As it was before those decisions.

    def texts(self, sentence: Sentence) -> tuple[str, str]:
        """A sentence's source and its translation."""
        return self.source[slice(*sentence.source)], self.target[slice(*sentence.target)]

    def sentence_views(self) -> list[SentenceView]:
        whole = Sentence((0, len(self.source)), (0, len(self.target)))
        sentence_views = [SentenceView(sentence) for sentence in self.sentences or [whole]]
        sources = [each.sentence.source[0] for each in sentence_views]
        targets = [each.sentence.target[0] for each in sentence_views]

        def holding(offset: int, starts: list[int]) -> SentenceView:
            return sentence_views[max(bisect_right(starts, offset) - 1, 0)]

        for placed in self.placed:
            is_added = placed.source.is_added  # Its sentence may have no source to be found by.
            where = (placed.start, targets) if is_added else (placed.source.start, sources)
            holding(*where).placed.append(placed)
        for dropped in self.dropped:
            holding(dropped.source.start, sources).dropped.append(dropped)
        for span in self.suggested:
            holding(span.source.start, sources).suggested.append(span)
        for flag in self.flags:
            holding(flag.start, targets).flags.append(flag.reason)
        return sentence_views
