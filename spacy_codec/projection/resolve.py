"""Resolving n-best lists into projected spans: no overlaps, whole tokens, document offsets."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from operator import attrgetter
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
from .method import Candidate, NBest

MAX_ALTERNATIVES = 3
CERTAIN = 1e6  # The gain of a range that a constraint fixed, so that no other span can take it.
BEAM = 64  # The most partial assignments that `assign` keeps.
_AFFIX = regex.compile(r"\W*(?:[\p{Ll}\p{Lo}]\p{M}*){1,4}\W*")  # As in `Ankara'da` or `i-ANC`.


class Outcome(NamedTuple):
    """The decision on one source range."""

    reason: str | None  # Why the span is not projected, if it is not.
    candidates: Sequence[Alternative] = ()  # The chosen one first.
    is_exact: bool = False  # Whether a constraint fixed it, so that its boundaries must not move.


def resolve_spans(
    record: TranslatedRecord, found: Iterator[Sequence[NBest]], settings: Settings
) -> Projection:
    """Return a record's projection. `found` has the n-best lists of each searchable pair."""
    text = record.projection
    if not record.spans:
        return text
    wanted = {
        s: strip_range(text.source, s.start, s.end)
        for s in record.spans
        if settings.includes_label(s.label)
    }
    entities = {source_range for span, source_range in wanted.items() if span.group == ENTS}
    outcomes = dict(_outcomes(record, found, entities))
    snapper = _TokenSnapper(
        record, [each.candidates[0] for each in outcomes.values() if not each.reason]
    )
    placed, dropped = [], []
    for span in sorted(record.spans, key=wanted.__contains__):
        source_range, label = wanted.get(span), settings.renamed(span.label)
        reason, candidates, is_exact = outcomes.get(source_range) or Outcome(
            _why_not_searched(source_range)
        )
        ranges: tuple[Alternative, ...]
        if is_exact:
            ranges = (candidates[0],)
        else:
            ranges = snapper.ranges(candidates, span.text, source_range in entities)
        if reason:
            around = _sentences_of(span, text)
            dropped.append(UnprojectedSpan(span, label, reason, around, ranges[:MAX_ALTERNATIVES]))
        else:
            placed.append(ProjectedSpan(span, label, *ranges[0], ranges[1 : 1 + MAX_ALTERNATIVES]))
    tokens = split_ranges(text.tokens, (at for span in placed for at in (span.start, span.end)))
    return replace(text, tokens=tuple(tokens), placed=tuple(placed), dropped=tuple(dropped))


def _outcomes(
    record: TranslatedRecord, found: Iterator[Sequence[NBest]], entities: set[Range]
) -> Iterator[tuple[Range | None, Outcome]]:
    """Yield each searched source range with its outcome, in offsets of the whole texts."""
    for sentence, pair in zip(record.projection.sentences, record.pairs, strict=True):
        source_offset, target_offset = sentence.source[0], sentence.target[0]
        ranges = [(start + source_offset, end + source_offset) for start, end in pair.spans]
        n_best_lists = next(found) if pair.searchable else [NBest([])] * len(ranges)
        known = {
            span: NBest([Candidate(*target, 1.0, CERTAIN)]) for span, target in pair.fixed_spans
        }
        n_best_lists = list(map(known.get, pair.spans, n_best_lists))
        chosen = _choose(n_best_lists, [source_range in entities for source_range in ranges])
        for span, source_range, (reason, candidates) in zip(
            pair.spans, ranges, chosen, strict=True
        ):
            shifted = [
                (a + target_offset, b + target_offset, score) for a, b, score, _ in candidates
            ]
            alternatives = list(map(Alternative._make, shifted))
            yield source_range, Outcome(reason, alternatives, is_exact=span in known)


def _why_not_searched(source_range: Range | None) -> str:
    if source_range is None:
        return FILTERED
    return "too_long" if source_range[0] < source_range[1] else "empty"


def _choose(
    n_best_lists: Sequence[NBest], entities: list[bool]
) -> Iterator[tuple[str | None, list[Candidate]]]:
    """Choose for one sentence: entities may not overlap, and other spans take their best."""
    assigned = iter(assign([each.candidates for each in compress(n_best_lists, entities)]))
    for (candidates, reason, alternatives), is_entity in zip(n_best_lists, entities, strict=True):
        if best := next(assigned if is_entity else iter(candidates), None):
            yield None, [best, *candidates, *alternatives]
        else:
            yield "overlap" if candidates else reason, [*candidates, *alternatives]


def assign(spans: Sequence[Sequence[Candidate]]) -> list[Candidate | None]:
    """Choose at most one candidate for each span, without overlaps and with the most total gain.

    This is dynamic programming over the spans, with sets of characters as bit masks. Two partial
    assignments are merged if they block the same characters of the spans still to come, so the
    result is exact unless more than `BEAM` distinct ones remain.
    """
    favourites = [max(candidates, key=attrgetter("gain")) for candidates in spans if candidates]
    is_settled = len(favourites) == len(spans) and all(best.gain > 0 for best in favourites)
    if is_settled and all(a.end <= b.start for a, b in pairwise(sorted(favourites))):
        return list(favourites)  # As in most sentences, each span can have its best.
    masks = [[(1 << c.end) - (1 << c.start) for c in candidates] for candidates in spans]
    contested = [0] * (len(spans) + 1)  # The characters that spans from each index on may take.
    for index in reversed(range(len(spans))):
        contested[index] = contested[index + 1]
        for mask in masks[index]:
            contested[index] |= mask
    states: dict[int, tuple[float, list[Candidate | None]]] = {0: (0.0, [])}
    for index, candidates in enumerate(spans):
        choices = [*zip(candidates, masks[index], strict=True), (None, 0)]
        following: dict[int, tuple[float, list[Candidate | None]]] = {}
        for taken, (gain, chosen) in states.items():
            for candidate, mask in choices:
                key = (taken | mask) & contested[index + 1]
                total = gain + (candidate.gain if candidate else 0)
                if not taken & mask and (key not in following or total > following[key][0]):
                    following[key] = (total, [*chosen, candidate])
        states = dict(sorted(following.items(), key=lambda state: -state[1][0])[:BEAM])
    return states[0][1]


def _sentences_of(span: SourceSpan, text: Projection) -> Range:
    """Return the target range of the sentences that a source span lies in."""
    start, end = strip_range(text.source, span.start, span.end)
    first, last = (
        max(0, bisect_right(text.sentences, at, key=lambda each: each.source[0]) - 1)
        for at in (start, max(start, end - 1))
    )
    sentences = text.sentences[first : last + 1]
    return (sentences[0].target[0], sentences[-1].target[1]) if sentences else (0, 0)


class _TokenSnapper:
    """Widens candidates to whole tokens, so that spaCy's entity recogniser can learn from them.

    A token is split instead if two spans share it, if its script has no spaces, or if the rest of
    it is an affix or a sentence's stop. Only entities take in other punctuation, as in `Inc.`
    """

    def __init__(self, record: TranslatedRecord, chosen: Sequence[Alternative]) -> None:
        self.text, self.tokens = record.projection.target, record.projection.tokens
        self.fixed, self._function_words = record.fixed_tokens, record.function_words
        self._stops = {sentence.target[1] for sentence in record.projection.sentences}
        self._openings = {sentence.target[0] for sentence in record.projection.sentences}
        self._starts = [start for start, _ in self.tokens]
        last_to_first = sorted((target.end for target in chosen), reverse=True)
        first_end_in = {self._token(end - 1): end for end in last_to_first}
        starts = [(self._token(target.start), target.start) for target in chosen]
        # The tokens in which one span ends and then another starts.
        self._shared = {token for token, at in starts if first_end_in.get(token, at + 1) <= at}

    def ranges(
        self, candidates: Sequence[Alternative], name: str, entity: bool
    ) -> tuple[Alternative, ...]:
        """Snap and trim the candidates. Of those that end up the same, the first is kept."""
        scores: dict[Range, float] = {}
        for start, end, score in candidates:
            if len(scores) > MAX_ALTERNATIVES:
                break
            start, end = self._snap(start, False, entity), self._snap(end, True, entity)
            scores.setdefault((self._trimmed(start, end, name), end), score)
        return tuple(Alternative(*snapped, round(score, 4)) for snapped, score in scores.items())

    def _snap(self, at: int, is_end: bool, entity: bool) -> int:
        """Return a boundary moved to its token's start or end, unless the token may be split."""
        token = self._token(at - 1 if is_end else at)
        start, end = self.tokens[token]
        token_boundary = end if is_end else start
        if self.fixed or at == token_boundary:
            return token_boundary
        rest = self.text[at:end] if is_end else self.text[start:at]
        if any(map(str.isalnum, rest)):
            rest_is_separate = bool(_AFFIX.fullmatch(rest))
        else:
            rest_is_separate = not entity or end in self._stops
        is_split = (
            rest_is_separate or token in self._shared or UNSPACED.search(self.text, start, end)
        )
        return at if is_split else token_boundary

    def _trimmed(self, start: int, end: int, name: str) -> int:
        """Return a candidate's start after any leading function words, for the setting `trim`.

        A capitalised one is part of a name, as in `Los Angeles`, unless it starts the sentence.
        """
        source_function_words, target_function_words = self._function_words
        while target_function_words:
            word_start, word_end = self.tokens[self._token(start)]
            if (text := self.text[word_start:word_end]) not in target_function_words:
                break
            following, _ = strip_range(self.text, word_end, end)
            is_name = text[0].isupper() and (start not in self._openings or text in name.split())
            needed = sum(word not in source_function_words for word in name.split())
            # Stop lists also hold words such as `drei` and `neue`, which translate part of a name.
            is_needed = len(text) > TINY and len(self.text[following:end].split()) < needed
            if is_name or is_needed or following >= end:
                break
            start = following
        return start

    def _token(self, at: int) -> int:
        return bisect_right(self._starts, at) - 1
