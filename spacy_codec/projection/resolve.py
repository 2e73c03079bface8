"""From each span's proposal to its place in the whole text, or the reason that it has none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import regex

from ..records.record import (
    ENTS,
    FILTERED,
    Alternative,
    ProjectedSpan,
    Projection,
    Range,
    SourceSpan,
    UnprojectedSpan,
)
from ..settings import Settings
from ..text.texts import TranslatedRecord
from ..text.words import TINY, UNSPACED, split_ranges, strip_range
from .assign import assign
from .method import Candidate, NBest

RUNNERS_UP = 3
CERTAIN = 1e6  # The gain of a known place, which no other span may take.
_AFFIX = regex.compile(r"\W*(?:[\p{Ll}\p{Lo}]\p{M}*){1,4}\W*")  # As in `Ankara'da` or `i-ANC`.


class Outcome(NamedTuple):
    reason: str | None  # Why the span is dropped, if it is.
    candidates: Sequence[Alternative] = ()  # The chosen one first.
    is_exact: bool = False  # Whether its place was known, so that its edges must not move.


def resolve_spans(
    draft: TranslatedRecord, found: Iterator[Sequence[NBest]], settings: Settings
) -> Projection:
    """`found` gives the proposals for each of the draft's pairs that is searchable."""
    text = draft.projection
    if not draft.spans:
        return text
    wanted = {
        s: strip_range(text.source, s.start, s.end)
        for s in draft.spans
        if settings.includes_label(s.label)
    }
    entities = {where for span, where in wanted.items() if span.group == ENTS}
    outcomes = dict(_outcomes(draft, found, entities))
    edges = _Edges(draft, [each.candidates[0] for each in outcomes.values() if not each.reason])
    placed, dropped = [], []
    for span in sorted(draft.spans, key=wanted.__contains__):
        where, label = wanted.get(span), settings.renamed(span.label)
        reason, candidates, is_exact = outcomes.get(where) or Outcome(_why_unsought(where))
        places: tuple[Alternative, ...]
        if is_exact:
            places = (candidates[0],)
        else:
            places = edges.places(candidates, span.text, where in entities)
        if reason:
            around = _sentences_of(span, text)
            dropped.append(UnprojectedSpan(span, label, reason, around, places[:RUNNERS_UP]))
        else:
            placed.append(ProjectedSpan(span, label, *places[0], places[1 : 1 + RUNNERS_UP]))
    tokens = split_ranges(text.tokens, (edge for span in placed for edge in (span.start, span.end)))
    return replace(text, tokens=tuple(tokens), placed=tuple(placed), dropped=tuple(dropped))


def _outcomes(
    draft: TranslatedRecord, found: Iterator[Sequence[NBest]], entities: set[Range]
) -> Iterator[tuple[Range | None, Outcome]]:
    """For each span that was sought, by its range. Offsets count in the whole texts."""
    for sentence, pair in zip(draft.projection.sentences, draft.pairs, strict=True):
        source_offset, target_offset = sentence.source[0], sentence.target[0]
        ranges = [(start + source_offset, end + source_offset) for start, end in pair.spans]
        proposals = next(found) if pair.searchable else [NBest([])] * len(ranges)
        known = {span: NBest([Candidate(*place, 1.0, CERTAIN)]) for span, place in pair.fixed_spans}
        proposals = list(map(known.get, pair.spans, proposals))
        chosen = _choose(proposals, [where in entities for where in ranges])
        for span, where, (reason, candidates) in zip(pair.spans, ranges, chosen, strict=True):
            moved = [(a + target_offset, b + target_offset, score) for a, b, score, _ in candidates]
            yield (
                where,
                Outcome(reason, list(map(Alternative._make, moved)), is_exact=span in known),
            )


def _why_unsought(where: Range | None) -> str:
    if where is None:
        return FILTERED
    return "too_long" if where[0] < where[1] else "empty"


def _choose(
    proposals: Sequence[NBest], entities: list[bool]
) -> Iterator[tuple[str | None, list[Candidate]]]:
    """A sentence's entities get the best places that do not overlap; other spans, their best."""
    assigned = iter(assign([each.candidates for each in compress(proposals, entities)]))
    for (candidates, reason, spare), is_entity in zip(proposals, entities, strict=True):
        if best := next(assigned if is_entity else iter(candidates), None):
            yield None, [best, *candidates, *spare]
        else:
            yield "overlap" if candidates else reason, [*candidates, *spare]


def _sentences_of(span: SourceSpan, text: Projection) -> Range:
    """The translation of the sentences that a span lies in."""
    start, end = strip_range(text.source, span.start, span.end)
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

    def __init__(self, draft: TranslatedRecord, chosen: Sequence[Alternative]) -> None:
        self.text, self.tokens = draft.projection.target, draft.projection.tokens
        self.fixed, self._small = draft.fixed_tokens, draft.function_words
        self._stops = {sentence.target[1] for sentence in draft.projection.sentences}
        self._openings = {sentence.target[0] for sentence in draft.projection.sentences}
        self._starts = [start for start, _ in self.tokens]
        last_to_first = sorted((place.end for place in chosen), reverse=True)
        first_end_in = {self._token(end - 1): end for end in last_to_first}
        starts = [(self._token(place.start), place.start) for place in chosen]
        # The tokens in which one span ends and then another starts.
        self._shared = {token for token, at in starts if first_end_in.get(token, at + 1) <= at}

    def places(
        self, candidates: Sequence[Alternative], name: str, entity: bool
    ) -> tuple[Alternative, ...]:
        """Of candidates that come to the same place, the first stays."""
        scores: dict[Range, float] = {}
        for start, end, score in candidates:
            if len(scores) > RUNNERS_UP:
                break
            start, end = self._edge(start, False, entity), self._edge(end, True, entity)
            scores.setdefault((self._trimmed(start, end, name), end), score)
        return tuple(Alternative(*where, round(score, 4)) for where, score in scores.items())

    def _edge(self, at: int, is_end: bool, entity: bool) -> int:
        token = self._token(at - is_end)
        start, end = self.tokens[token]
        token_edge = end if is_end else start
        if self.fixed or at == token_edge:
            return token_edge
        rest = self.text[at:end] if is_end else self.text[start:at]
        if any(map(str.isalnum, rest)):
            rest_is_apart = bool(_AFFIX.fullmatch(rest))
        else:
            rest_is_apart = not entity or end in self._stops
        is_split = rest_is_apart or token in self._shared or UNSPACED.search(self.text, start, end)
        return at if is_split else token_edge

    def _trimmed(self, start: int, end: int, name: str) -> int:
        """A capital belongs to a name, as in `Los Angeles`, unless it starts the sentence."""
        ours, theirs = self._small
        while theirs:
            word_start, word_end = self.tokens[self._token(start)]
            if (text := self.text[word_start:word_end]) not in theirs:
                break
            following, _ = strip_range(self.text, word_end, end)
            is_name = text[0].isupper() and (start not in self._openings or text in name.split())
            needed = sum(word not in ours for word in name.split())
            # Stop lists also hold words such as `drei` and `neue`, which translate part of a name.
            is_needed = len(text) > TINY and len(self.text[following:end].split()) < needed
            if is_name or is_needed or following >= end:
                break
            start = following
        return start

    def _token(self, at: int) -> int:
        return bisect_right(self._starts, at) - 1
