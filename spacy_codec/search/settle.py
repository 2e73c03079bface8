"""From each span's proposal to its place in the whole text, or the reason that it has none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import regex

from ..projection.record import (
    ENTS,
    FILTERED,
    Dropped,
    Flag,
    Place,
    Placed,
    Projection,
    Range,
    Source,
)
from ..segment.texts import Draft
from ..segment.words import TINY, UNSPACED, split_ranges, trim
from ..settings import Settings
from .assign import assign
from .method import Candidate, Proposal

RUNNERS_UP = 3
CERTAIN = 1e6  # The gain of a known place, which no other span may take.
_AFFIX = regex.compile(r"\W*(?:[\p{Ll}\p{Lo}]\p{M}*){1,4}\W*")  # As in `Ankara'da` or `i-ANC`.

Outcome = tuple[str | None, list[Candidate]]  # Why a span is dropped, if it is; and its places.


def settle(draft: Draft, found: Iterator[list[Proposal]], settings: Settings) -> Projection:
    """`found` gives the proposals for each of the draft's pairs that is searchable."""
    text = draft.projection
    wanted = {s: trim(text.source, s.start, s.end) for s in draft.spans if settings.keeps(s.label)}
    entities = {where for span, where in wanted.items() if span.group == ENTS}
    outcomes: dict[Range, Outcome] = {}
    exact: set[Range] = set()  # The spans whose edges must not move.
    flags = list(text.flags)
    for ((at, _), (shift, end), _), pair in zip(text.sentences, draft.pairs, strict=True):
        ranges = [(a + at, b + at) for a, b in pair.spans]
        proposals = next(found) if pair.searchable else [Proposal([])] * len(ranges)
        known = {span: Proposal([Candidate(*place, 1.0, CERTAIN)]) for span, place in pair.carried}
        flags += [Flag(shift, end, flag) for flag in {each.flag for each in proposals} if flag]
        proposals = list(map(known.get, pair.spans, proposals))
        exact.update((a + at, b + at) for a, b in known)
        chosen = _choose(proposals, [where in entities for where in ranges])
        for where, (reason, candidates) in zip(ranges, chosen, strict=True):
            shifted = [Candidate(a + shift, b + shift, score) for a, b, score, _ in candidates]
            outcomes[where] = reason, shifted

    edges = _Edges(draft, [places[0] for reason, places in outcomes.values() if not reason])
    placed, dropped = [], []
    for span in sorted(draft.spans, key=wanted.__contains__):
        where, label = wanted.get(span, (0, 0)), settings.renamed(span.label)
        unsought = "too_long" if where[0] < where[1] else "empty" if span in wanted else FILTERED
        reason, candidates = outcomes.get(where, (unsought, []))
        places: tuple[Place, ...]
        if where in exact:
            places = (Place(*candidates[0][:3]),)
        else:
            places = edges.places(candidates, span.text, where in entities)
        if reason:
            around = _sentences_of(span, text)
            dropped.append(Dropped(span, label, reason, around, places[:RUNNERS_UP]))
        else:
            placed.append(Placed(span, label, *places[0], places[1 : 1 + RUNNERS_UP]))
    tokens = split_ranges(text.tokens, (edge for span in placed for edge in (span.start, span.end)))
    text = replace(text, tokens=tuple(tokens), flags=tuple(flags))
    return replace(text, placed=tuple(placed), dropped=tuple(dropped))


def _choose(proposals: list[Proposal], entities: list[bool]) -> Iterator[Outcome]:
    """A sentence's entities get the best places that do not overlap; other spans, their best."""
    assigned = iter(assign([each.candidates for each in compress(proposals, entities)]))
    for (candidates, reason, spare, _), is_entity in zip(proposals, entities, strict=True):
        if best := next(assigned if is_entity else iter(candidates), None):
            yield None, [best, *candidates, *spare]
        else:
            yield "overlap" if candidates else reason, [*candidates, *spare]


def _sentences_of(span: Source, text: Projection) -> Range:
    """The translation of the sentences that a span lies in."""
    start, end = trim(text.source, span.start, span.end)
    first, last = (
        max(0, bisect_right(text.sentences, at, key=lambda each: each.source[0]) - 1)
        for at in (start, max(start, end - 1))
    )
    sentences = text.sentences[first : last + 1]
    return (sentences[0].target[0], sentences[-1].target[1]) if sentences else (0, 0)


class _Edges:
    """Widens places to whole tokens, so that spaCy's entity recogniser can learn from them.

    A token is split instead if it is shared or in an unspaced script, or if the rest of it is an
    affix or a sentence's stop. Only entities take in other punctuation, as in `Inc.`
    """

    def __init__(self, draft: Draft, chosen: Sequence[Candidate]) -> None:
        self.text, self.tokens = draft.projection.target, draft.projection.tokens
        self.fixed, self._small = draft.fixed_tokens, draft.function_words
        self._stops = {sentence.target[1] for sentence in draft.projection.sentences}
        self._openings = {sentence.target[0] for sentence in draft.projection.sentences}
        self._starts = [start for start, _ in self.tokens]
        # For each token, where the first span to end in it ends.
        ends = {self._token(end - 1): end for end in sorted((c.end for c in chosen), reverse=True)}
        starts = [(self._token(c.start), c.start) for c in chosen]
        self._shared = {token for token, at in starts if ends.get(token, len(self.text)) <= at}

    def places(self, candidates: Sequence[Candidate], name: str, entity: bool) -> tuple[Place, ...]:
        """Of candidates that come to the same place, the first stays."""
        scores: dict[Range, float] = {}
        for start, end, score, _ in candidates:
            start, end = self._edge(start, 0, entity), self._edge(end, 1, entity)
            scores.setdefault((self._trimmed(start, end, name), end), score)
        return tuple(Place(*where, round(score, 4)) for where, score in scores.items())

    def _edge(self, at: int, side: int, entity: bool) -> int:
        token = self._token(at - side)
        start, end = self.tokens[token]
        rest = self.text[at:end] if side else self.text[start:at]
        if any(map(str.isalnum, rest)):
            loose = bool(_AFFIX.fullmatch(rest))
        else:
            loose = not entity or end in self._stops
        split = loose or token in self._shared or UNSPACED.search(self.text, start, end)
        return at if split and not self.fixed else (start, end)[side]

    def _trimmed(self, start: int, end: int, name: str) -> int:
        """A capital belongs to a name, as in `Los Angeles`, unless it starts the sentence."""
        ours, theirs = self._small
        needed = sum(word not in ours for word in name.split())
        while (text := self.text[slice(*(word := self.tokens[self._token(start)]))]) in theirs:
            following, _ = trim(self.text, word[1], end)
            is_name = text[0].isupper() and (start not in self._openings or text in name.split())
            # Stop lists also hold words such as `drei` and `neue`, which translate part of a name.
            is_needed = len(text) > TINY and len(self.text[following:end].split()) < needed
            if is_name or is_needed or following >= end:
                break
            start = following
        return start

    def _token(self, at: int) -> int:
        return bisect_right(self._starts, at) - 1
