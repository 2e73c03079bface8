"""One Doc's way through: into segments, and from their results into a `Projection`."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex
from spacy.tokens import Doc

from ..errors import CodecError
from ..search.assign import assign
from ..search.bitext import ROOM, pair_sentences
from ..search.segments import Candidate, Options, Segment
from ..text import UNSPACED, Range, find_words, split_ranges, trim
from .extensions import ENTS, SUPPLIED, Dropped, Flag, Source
from .sentences import Size, split_sentences
from .tokens import make_doc, tokenize

FULL = 0.96  # Of the model's length limit; markers and language tags take the rest.
_FULL_WIDTH = regex.compile(r"[\u3000-\u303f\uff00-\uff65]")


class Plan:
    """A text's segments, with where each lies in the source and in the target."""

    def __init__(self, doc: Doc, spans: Sequence[Source], lang: str, size: Size) -> None:
        self.source, self.spans, self.lang, self.size = doc.text, spans, lang, size
        self.target: str | None = doc._.translation
        if not isinstance(self.target, str | None):
            kind = type(self.target).__name__
            raise CodecError(f"doc._.translation must be a string, not {kind}. Give it the text.")
        supplied = (doc.user_data.get(SUPPLIED) or {}) if self.target is not None else {}
        self.tokens: list[Range] = [(start, end) for start, end in supplied.get("tokens") or ()]
        self.fixed = bool(self.tokens)  # Supplied tokens are never split.
        ranges = sorted({self._range(span) for span in spans})
        self.sources: list[Range] = []
        self.targets: list[Range] = []
        if self.target is None:
            self.sources = split_sentences(doc, ranges, size)
        else:
            self.tokens = self.tokens or tokenize(self.target, lang)
            for sentence in supplied.get("sentences") or self._pair(doc, ranges, size):
                self.sources.append((sentence[0], sentence[1]))
                self.targets.append((sentence[2], sentence[3]))
        self.segments = []
        for start, end in self.sources:
            inside = ranges[bisect_left(ranges, (start, 0)) : bisect_left(ranges, (end, 0))]
            local = [(a - start, b - start) for a, b in inside if a < b <= end]
            self.segments.append(Segment(self.source[start:end], local))
        for segment, (start, end) in zip(self.segments, self.targets, strict=False):
            segment.target, segment.supplied = str(self.target)[start:end], True

    def join(self) -> str:
        """The target text: the supplied one, or the translations with the source's breaks."""
        if self.target is None:
            text, at = "", 0
            for segment, (start, end) in zip(self.segments, self.sources, strict=True):
                gap = self.source[at:start]
                if text and gap in ("", " "):
                    gap = "" if _FULL_WIDTH.match(text[-1]) else " "
                text, at = text + gap + segment.target, end
                self.targets.append((len(text) - len(segment.target), len(text)))
            self.target = text + self.source[at:]
        return self.target

    def searchable(self) -> list[Segment]:
        """Find the target's words, and return the segments in which there is something to place."""
        text = self.join()
        self.tokens = self.tokens or tokenize(text, self.lang)
        units = [trim(text, *token) for token in self.tokens]
        if not self.fixed:
            inner = [start for start, _ in self.tokens if not _in_word(text, start)]
            units = split_ranges(find_words(text), inner)
        for segment, (start, end) in zip(self.segments, self.targets, strict=True):
            inside = units[bisect_left(units, (start, 0)) : bisect_left(units, (end, 0))]
            segment.words = [(a - start, b - start) for a, b in inside if a < b <= end]
            if segment.spans and max(map(self.size, (segment.source, segment.target))) > FULL:
                segment.spans = []  # Like spans that are in no one segment, they are too long.
        return [segment for segment in self.segments if segment.spans and segment.words]

    def flags(self) -> list[Flag]:
        pairs = zip(self.segments, self.targets, strict=True)
        return [Flag(start=a, end=b, reason=s.flag) for s, (a, b) in pairs if s.flag]

    def settle(
        self, found: Iterator[list[Options]], min_score: float
    ) -> Iterator[tuple[Source, Candidate | str]]:
        """Each span's place in the target text, or the reason that it has none."""
        entities = {self._range(span) for span in self.spans if span["group"] == ENTS}
        outcomes: dict[Range, Candidate | str] = {}
        for segment, (at, _), (shift, _) in zip(
            self.segments, self.sources, self.targets, strict=True
        ):
            searched = segment.spans and segment.words
            options = next(found) if searched else [Options([]) for _ in segment.spans]
            ranges = [(start + at, end + at) for start, end in segment.spans]
            kept = [[c for c in each.candidates if c.score >= min_score] for each in options]
            flat = [n for n, span in enumerate(ranges) if span in entities]
            chosen = dict(zip(flat, assign([kept[n] for n in flat]), strict=True))
            for n, (span, each) in enumerate(zip(ranges, options, strict=True)):
                if best := chosen.get(n, kept[n][0] if kept[n] else None):
                    outcomes[span] = replace(best, start=best.start + shift, end=best.end + shift)
                else:
                    reason = "low_score" if each.candidates else each.reason
                    outcomes[span] = "overlap" if kept[n] else reason
        placed = {r: c for r, c in outcomes.items() if isinstance(c, Candidate)}
        outcomes |= self._snap(placed, entities)
        for source in self.spans:
            start, end = self._range(source)
            yield source, outcomes.get((start, end), "too_long" if end > start else "empty")

    def dropped(self, span: Source, reason: str) -> Dropped:
        """A record of a span with no place, with the range of the sentences that it was in."""
        starts = [start for start, _ in self.sources]
        start, end = self._range(span)
        first, last = (max(0, bisect_right(starts, at) - 1) for at in (start, max(start, end - 1)))
        sentence = [self.targets[first][0], self.targets[last][1]] if self.targets else [0, 0]
        return Dropped(**span, reason=reason, sentence=sentence)

    def _snap(self, placed: dict[Range, Candidate], entities: set[Range]) -> dict[Range, Candidate]:
        """Widen spans to whole tokens. Split a token that is shared, or in an unspaced script.

        Only entities take in mere punctuation, as in the German token `1990.`, because spaCy's
        entity recogniser cannot learn from part of a token.
        """
        text, starts = self.join(), [start for start, _ in self.tokens]
        ends_in: dict[int, int] = {}  # For each token, where the first span to end in it ends.
        for c in placed.values():
            token = bisect_right(starts, c.end - 1) - 1
            ends_in[token] = min(c.end, ends_in.get(token, c.end))
        shared = {
            token
            for c in placed.values()
            if ends_in.get(token := bisect_right(starts, c.start) - 1, len(text)) <= c.start
        }

        def edge(at: int, side: int, entity: bool) -> int:
            token = bisect_right(starts, at - side) - 1
            start, end = self.tokens[token]
            rest = text[at:end] if side else text[start:at]
            worded = entity or any(character.isalnum() for character in rest)
            split = token in shared or UNSPACED.search(text, start, end) or not worded
            return at if split and not self.fixed else (start, end)[side]

        snapped = {
            r: replace(c, start=edge(c.start, 0, r in entities), end=edge(c.end, 1, r in entities))
            for r, c in placed.items()
        }
        edges = {at for c in snapped.values() for at in (c.start, c.end)}
        self.tokens = split_ranges(self.tokens, edges)
        return snapped

    def _pair(self, doc: Doc, spans: list[Range], size: Size) -> Iterator[tuple[int, ...]]:
        """Pair the sentences of the source and the supplied target."""
        text = str(self.target)
        sources = split_sentences(doc, spans, size)
        if len(sources) == 1 and size(text) <= ROOM:
            yield *sources[0], *trim(text, 0, len(text))
            return
        target = make_doc(doc.vocab, text, self.tokens)
        targets = split_sentences(target, self.tokens if self.fixed else [], size)
        texts = [self.source[a:b] for a, b in sources], [text[a:b] for a, b in targets]
        left = right = (0, 0)
        for ours, theirs in pair_sentences(*texts, size):
            left = (sources[ours[0]][0], sources[ours[-1]][1]) if ours else (left[1], left[1])
            right = (targets[theirs[0]][0], targets[theirs[-1]][1]) if theirs else (right[1],) * 2
            yield *left, *right

    def _range(self, span: Source) -> Range:
        return trim(self.source, span["start"], span["end"])


def _in_word(text: str, at: int) -> bool:
    """Some tokenizers cut between letters: spaCy's Chinese one does in every Latin name."""
    return at > 0 and text[at - 1].isalnum() and text[at].isalnum()
