"""A corpus's sentences as its run left them, with the keys that the page and corrections use.

Decisions are always made on these, never on each other's results. So a key holds in every round.
"""

import heapq
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

from spacy.tokens import Doc

from ..formats.classes import class_names
from ..pipeline.extensions import projection_of
from ..records.filters import sentences_to_drop
from ..records.record import (
    FILTERED,
    DecisionLog,
    ProjectedSpan,
    Projection,
    SentenceView,
    UnprojectedSpan,
)
from ..records.review import decided_sentences, span_ids, with_ids
from ..text.words import split_ranges
from .decisions import DecidedSpan, Decision, RelationEnd, distinct_heads
from .remap_offsets import remap, target_ranges

SAMPLE = 200  # Sentences that the report offers for an audit.


@dataclass(frozen=True)
class Row:
    """One sentence, before any decision on it."""

    record: int
    index: int  # Its position among the record's sentences, from 0.
    projection: Projection
    view: SentenceView
    key: str  # A hash of its texts and source spans, but not of where those were projected.
    relations: list[int]  # The numbers of the source's relations whose heads are here.
    decision_log: DecisionLog | None
    classes: tuple[str, ...]  # The record's, sorted.

    @property
    def text(self) -> str:
        return self.projection.texts(self.view.sentence)[1]

    @property
    def chars_after(self) -> int:
        """The length of the rest of the record, into which another tool may extend a span."""
        return len(self.projection.target) - self.view.sentence.target[1]

    @cached_property
    def source_spans(self) -> list[ProjectedSpan | UnprojectedSpan]:
        """The spans that the translation could hold, whether or not the run projected them."""
        sought = self.view.projectable_spans
        others = [x for x in self.view.dropped if x.reason != FILTERED and x not in sought]
        return sought + sorted(others, key=lambda span: (span.source.group, span.source.index))

    @cached_property
    def original(self) -> Decision:
        """The sentence as the run left it, expressed as a decision."""
        at = self.view.sentence.target[0]
        spans = tuple(
            DecidedSpan(start=span.start - at, end=span.end - at, label=span.label, source=number)
            for number, span in enumerate(self.source_spans)
            if isinstance(span, ProjectedSpan)
        )
        review = self.view.sentence.review
        return Decision(
            id=fingerprint([review, [span.plain() for span in spans]]),
            key=self.key,
            record=self.record,
            by="",
            at="",
            round=0,
            replaces=(),
            verdict=review,
            spans=spans,
            unlinked=tuple(n for n in self.relations if n in self.projection.unlinked),
        )

    @cached_property
    def decisions(self) -> list[Decision]:
        """The decisions that the corpus has. Release 0.1 stored only their results."""
        if not self.decision_log:
            return [] if self.view.sentence.review == "unreviewed" else [self.original]
        name = {"key": self.key, "record": self.record}  # A bare `.spacy` file is numbered anew.
        return [Decision(**{**each, **name}) for each in self.decision_log.decisions]

    @property
    def applied(self) -> Decision:
        """The decision that the corpus shows, or else the original."""
        id = self.decision_log and self.decision_log.applied
        return next((each for each in self.decisions if each.id == id), self.original)

    def group_of(self, span: DecidedSpan) -> str:
        return span.group if span.source is None else self.source_spans[span.source].source.group

    def distinct_heads(self, decisions: Collection[Decision]) -> list[Decision]:
        return distinct_heads(decisions, self.original) if decisions else []


class CorpusIndex:
    """Fingerprints a corpus and draws its audit sample. `add` every record first, in order."""

    def __init__(self) -> None:
        self._seen, self._keys = blake2b(digest_size=8), blake2b(digest_size=8)
        self._sampled: list[tuple[bytes, Row, list[Row]]] = []  # A heap, ordered by a hash.
        self.round = 1  # The round that new decisions belong to.

    @property
    def corpus(self) -> str:
        """A fingerprint of the sentences and their projected spans."""
        return self._seen.hexdigest()

    @property
    def translation(self) -> str:
        """A fingerprint of the sentences alone."""
        return self._keys.hexdigest()

    @property
    def sampled(self) -> list[tuple[Row, list[Row]]]:
        """The audit's random sample, in random order. Each row comes with its record's rows."""
        return [(row, rows) for _, row, rows in sorted(self._sampled, reverse=True)]

    @property
    def sample(self) -> str:
        """A fingerprint of the random sample."""
        return fingerprint([self.corpus, [row.key for row, _ in self.sampled]])

    def add(self, rows: list[Row]) -> None:
        left_out = sentences_to_drop(rows[0].projection)
        for row in rows:
            (_, target, review), placed = row.view.sentence, row.view.placed
            self._keys.update(row.key.encode())
            self._seen.update(json.dumps([row.key, review, [s.mention for s in placed]]).encode())
            self.round = max([self.round, *(max(each.round, 1) + 1 for each in row.decisions)])
            if placed and review != "rejected" and target not in left_out:
                push = heapq.heappush if len(self._sampled) < SAMPLE else heapq.heappushpop
                push(self._sampled, (self._seen.digest(), row, rows))


def rows_of(record: int, doc: Doc, **policies: str) -> list[Row]:
    """Return a row for each sentence. `policies` override the Doc's `incomplete` and `flagged`."""
    projection = unrevised(replace(projection_of(doc), **policies))  # type: ignore[arg-type]
    classes = (class_names(doc) or ()) if projection.classes is None else projection.classes
    sentence_views = projection.sentence_views()
    decision_logs = {x.sentence: x for x in projection.decision_logs}
    homes = {span.source.id: n for n, view in enumerate(sentence_views) for span in view.spans}
    relations: list[list[int]] = [[] for _ in sentence_views]
    for number, relation in enumerate(projection.relations):
        if relation.head in homes and relation.child in homes:
            relations[homes[relation.head]].append(number)
    rows = []
    for index, view in enumerate(sentence_views):
        spans = [
            (s.source.start, s.source.end, s.source.group, s.label) for s in view.projectable_spans
        ]
        texts = projection.texts(view.sentence)
        key = fingerprint([record, view.sentence.source, texts, spans])
        history = decision_logs.get(index)
        rows.append(Row(record, index, projection, view, key, relations[index], history, classes))
    return rows


def relation_ends(rows: Sequence[Row]) -> dict[str, RelationEnd]:
    """Return each of a record's source spans as a relation's end, by its id."""
    # A span that the label filter left out is in no row's `source_spans`.
    ends = {
        span.source.id: RelationEnd(sentence=row.index + 1)
        for row in rows
        for span in row.view.spans
    }
    return ends | {
        span.source.id: RelationEnd(sentence=row.index + 1, source=number)
        for row in rows
        for number, span in enumerate(row.source_spans)
    }


def unrevised(projection: Projection) -> Projection:
    """Return a projection without its decisions. A later run's work on other sentences stays."""
    if not (old := projection.unrevised):
        return projection
    policies = {"incomplete": projection.incomplete, "flagged": projection.flagged}
    old = replace(old, decision_logs=projection.decision_logs, **policies)  # type: ignore[arg-type]
    if (
        len(old.sentence_views()) != len(projection.sentences)
        or projection.left_out != old.left_out
    ):
        return old
    now, decided = remap(projection, old.target, target_ranges(old)), decided_sentences(projection)
    now = with_ids(now, span_ids(old))  # An added relation may have given its spans ids.
    pairs = enumerate(zip(old.sentence_views(), now.sentence_views(), strict=True))
    sentence_views = [before if index in decided else after for index, (before, after) in pairs]
    order = {span.source: n for n, span in enumerate(old.placed)}  # The fingerprint depends on it.
    placed = [span for view in sentence_views for span in view.placed]
    edges = (edge for span in placed for edge in (span.start, span.end))
    return replace(
        old,
        tokens=tuple(split_ranges(old.tokens, edges)),
        placed=tuple(sorted(placed, key=lambda span: order.get(span.source, len(order)))),
        dropped=tuple(span for view in sentence_views for span in view.dropped),
        suggested=tuple(span for view in sentence_views for span in view.suggested),
    )


def fingerprint(value: object) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=8).hexdigest()
