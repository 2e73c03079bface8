"""A corpus's sentences as its run left them, by the names that the report and corrections use.

Decisions are always made on these, never on each other's results. So a name holds in every round.
"""

import heapq
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

from ..projection.incomplete import unwanted
from ..projection.record import FILTERED, Docket, Dropped, Excerpt, Placed, Projection
from ..projection.review import held
from ..segment.words import split_ranges
from .decisions import DecidedSpan, Decision, sides
from .rewording import onto, targets_of

SAMPLE = 200  # Sentences that the report offers for an audit.


@dataclass(frozen=True)
class Row:
    record: int
    index: int  # Among the record's sentences.
    projection: Projection
    excerpt: Excerpt
    key: str  # It stays the same wherever the spans are placed, and under no other change.
    relations: list[int]  # The numbers of those that start here.
    docket: Docket | None

    @property
    def text(self) -> str:
        return self.projection.texts(self.excerpt.sentence)[1]

    @property
    def room(self) -> int:
        """Characters after it. Another tool may draw a span on into the next sentence."""
        return len(self.projection.target) - self.excerpt.sentence.target[1]

    @cached_property
    def slots(self) -> list[Placed | Dropped]:
        """The spans that it could hold, once it has a translation at all."""
        sought = self.excerpt.sought
        others = [x for x in self.excerpt.dropped if x.reason != FILTERED and x not in sought]
        return sought + sorted(others, key=lambda span: (span.source.group, span.source.index))

    @cached_property
    def original(self) -> Decision:
        """The sentence before any decision, in the form of one."""
        at = self.excerpt.sentence.target[0]
        spans = tuple(
            DecidedSpan(start=span.start - at, end=span.end - at, label=span.label, source=number)
            for number, span in enumerate(self.slots)
            if isinstance(span, Placed)
        )
        review = self.excerpt.sentence.review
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
        """Those that the corpus has. Release 0.1 kept none, but only their results."""
        if not self.docket:
            return [] if self.excerpt.sentence.review == "unreviewed" else [self.original]
        name = {"key": self.key, "record": self.record}  # A bare `.spacy` file is numbered anew.
        return [Decision(**{**each, **name}) for each in self.docket.decisions]

    @property
    def applied(self) -> Decision:
        """What the corpus shows."""
        id = self.docket and self.docket.applied
        return next((each for each in self.decisions if each.id == id), self.original)

    def group_of(self, span: DecidedSpan) -> str:
        return span.group if span.source is None else self.slots[span.source].source.group

    def sides(self, decisions: Collection[Decision]) -> list[Decision]:
        return sides(decisions, self.original) if decisions else []


class Rows:
    """Give it every record in order. Its names for them all are right after the last."""

    def __init__(self) -> None:
        self._seen, self._keys = blake2b(digest_size=8), blake2b(digest_size=8)
        self._drawn: list[tuple[bytes, Row]] = []  # A heap.
        self.round = 1  # That of the next decisions.

    @property
    def corpus(self) -> str:
        """Names the sentences, with all that was placed."""
        return self._seen.hexdigest()

    @property
    def translation(self) -> str:
        """Names them wherever the spans are."""
        return self._keys.hexdigest()

    @property
    def drawn(self) -> list[Row]:
        """A random sample, in random order."""
        return [row for _, row in sorted(self._drawn, reverse=True)]

    @property
    def sample(self) -> str:
        return fingerprint([self.corpus, [row.key for row in self.drawn]])

    def add(self, record: int, projection: Projection) -> list[Row]:
        rows = rows_of(record, projection)
        left_out = unwanted(rows[0].projection)
        for row in rows:
            (_, target, review), placed = row.excerpt.sentence, row.excerpt.placed
            self._keys.update(row.key.encode())
            self._seen.update(json.dumps([row.key, review, [s.mention for s in placed]]).encode())
            self.round = max([self.round, *(max(each.round, 1) + 1 for each in row.decisions)])
            if placed and review != "rejected" and target not in left_out:
                offer = heapq.heappush if len(self._drawn) < SAMPLE else heapq.heappushpop
                offer(self._drawn, (self._seen.digest(), row))
        return rows


def rows_of(record: int, projection: Projection) -> list[Row]:
    projection = unrevised(projection)
    excerpts, dockets = projection.excerpts(), {x.sentence: x for x in projection.dockets}
    homes = {span.source.id: n for n, excerpt in enumerate(excerpts) for span in excerpt.spans}
    relations: list[list[int]] = [[] for _ in excerpts]
    for number, relation in enumerate(projection.relations):
        if relation.head in homes and relation.child in homes:
            relations[homes[relation.head]].append(number)
    rows = []
    for n, excerpt in enumerate(excerpts):
        spans = [(s.source.start, s.source.end, s.source.group, s.label) for s in excerpt.sought]
        texts = projection.texts(excerpt.sentence)
        key = fingerprint([record, excerpt.sentence.source, texts, spans])
        rows.append(Row(record, n, projection, excerpt, key, relations[n], dockets.get(n)))
    return rows


def unrevised(projection: Projection) -> Projection:
    """With its decisions taken back. What a later run made of the other sentences stays."""
    if not (old := projection.unrevised):
        return projection
    policies = {"incomplete": projection.incomplete, "flagged": projection.flagged}
    old = replace(old, dockets=projection.dockets, **policies)  # type: ignore[arg-type]
    if len(old.excerpts()) != len(projection.sentences) or projection.left_out != old.left_out:
        return old
    now, decided = onto(projection, old.target, targets_of(old)), held(projection)
    pairs = enumerate(zip(old.excerpts(), now.excerpts(), strict=True))
    excerpts = [before if index in decided else after for index, (before, after) in pairs]
    order = {span.source: n for n, span in enumerate(old.placed)}  # `Rows.corpus` depends on it.
    placed = [span for excerpt in excerpts for span in excerpt.placed]
    edges = (edge for span in placed for edge in (span.start, span.end))
    return replace(
        old,
        tokens=tuple(split_ranges(old.tokens, edges)),
        placed=tuple(sorted(placed, key=lambda span: order.get(span.source, len(order)))),
        dropped=tuple(span for excerpt in excerpts for span in excerpt.dropped),
        suggested=tuple(span for excerpt in excerpts for span in excerpt.suggested),
    )


def fingerprint(value: object) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=8).hexdigest()
