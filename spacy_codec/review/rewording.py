"""When a translation's words change, all that points into it follows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapidfuzz.distance import Indel
from spacy.tokens import Doc

from ..formats.records import Words
from ..pipeline.docs import relabelled
from ..pipeline.extensions import build_target, projection_of, store
from ..pipeline.spans import mentions_of, set_groups, spans_of
from ..projection.record import (
    ENTS,
    TAKEN_OUT,
    Dropped,
    Flag,
    Mention,
    Place,
    Placed,
    Projection,
    Range,
)
from ..segment.tokens import token_ranges, tokenize
from ..segment.words import SELF_SPACED, find_words, split_ranges, strip_range


class Shift:
    """Where one text's ranges are in another. `parts` pairs their ranges, such as sentences."""

    def __init__(self, old: str, new: str, parts: Sequence[tuple[Range, Range]] = ()) -> None:
        self._old, self._new = old, new
        self._moved: dict[int, int] = {}  # For each character that was kept.
        for (a, b), (c, d) in parts or [((0, len(old)), (0, len(new)))]:
            for (start, end), at in _kept_words(old[a:b], new[c:d]):
                self._moved |= {a + start + n: c + at + n for n in range(end - start)}

    def exactly(self, start: int, end: int) -> Range | None:
        """The range's new place, if its words are all as they were."""
        if (at := self._moved.get(start)) is None or end - 1 not in self._moved:
            return None
        stop = self._moved[end - 1] + 1
        return (at, stop) if self._new[at:stop] == self._old[start:end] else None

    def roughly(self, start: int, end: int) -> Range | None:
        """With whatever has taken the place of its changed words."""
        moved, size = self._moved, len(self._old)
        before = next((moved[at] + 1 for at in range(start - 1, -1, -1) if at in moved), 0)
        after = next((moved[at] for at in range(end, size) if at in moved), len(self._new))
        last = moved.get(end - 1, after - 1)
        start, end = strip_range(self._new, moved.get(start, before), last + 1)
        return (start, end) if start < end else None


def _kept_words(old: str, new: str) -> list[tuple[Range, int]]:
    if old == new:
        return [((0, len(old)), 0)]
    ours, theirs = find_words(old), find_words(new)
    edits = Indel.editops([old[a:b] for a, b in ours], [new[a:b] for a, b in theirs])
    runs = edits.as_matching_blocks()
    return [(ours[run.a + n], theirs[run.b + n][0]) for run in runs for n in range(run.size)]


def targets_of(projection: Projection) -> list[Range]:
    """Its translated sentences."""
    return [excerpt.sentence.target for excerpt in projection.excerpts()]


def _shift(old: Projection, text: str, sentences: Sequence[Range]) -> Shift:
    ours = targets_of(old)
    is_cut = len(ours) != len(sentences)
    return Shift(old.target, text, [] if is_cut else list(zip(ours, sentences, strict=True)))


def reworded(projection: Projection, texts: Mapping[int, str]) -> Projection:
    """With these translations for the sentences of these indices."""
    if not texts:
        return projection
    old, text, sentences, at = projection.target, "", [], 0
    follows_blank = False
    for index, (start, end) in enumerate(targets_of(projection)):
        words, gap = texts.get(index, old[start:end]), old[at:start]
        text += gap
        # A sentence that had no translation may have had no space around it either.
        is_joined = words and text[-1:].strip() and not SELF_SPACED.match(text[-1])
        text += " " * bool(is_joined and (start == end or follows_blank)) + words
        sentences.append((len(text) - len(words), len(text)))
        at, follows_blank = end, start == end and (bool(words) or follows_blank)
    return onto(projection, text + old[at:], sentences)


def onto(old: Projection, text: str, sentences: Sequence[Range]) -> Projection:
    """On another wording of the same sentences. A span whose words are gone is dropped."""
    if text == old.target:
        return old
    shift = _shift(old, text, sentences)
    pairs = list(zip(old.excerpts(), sentences, strict=True))
    placed, dropped, suggested = [], [], []

    def places(span: Placed | Dropped) -> tuple[Place, ...]:
        found = ((shift.exactly(start, end), score) for start, end, score in span.runners_up)
        return tuple(Place(*place, score) for place, score in found if place)

    for excerpt, whole in pairs:
        for span in excerpt.placed:
            if place := shift.roughly(span.start, span.end):
                placed.append(replace(span, start=place[0], end=place[1], runners_up=places(span)))
            elif not span.source.is_added:
                dropped.append(Dropped(span.source, span.label, TAKEN_OUT, whole, places(span)))
        for lost in excerpt.dropped:
            is_own = lost.sentence == excerpt.sentence.target
            around = whole if is_own else shift.roughly(*lost.sentence) or (0, 0)
            dropped.append(replace(lost, sentence=around, runners_up=places(lost)))
        suggested += [replace(x, sentence=whole, runners_up=places(x)) for x in excerpt.suggested]
    wholes = {excerpt.sentence.target: whole for excerpt, whole in pairs}
    kept = {token[0]: place for token in old.tokens if (place := shift.exactly(*token))}
    edges = [edge for span in placed for edge in (span.start, span.end)]
    tokens = split_ranges(_tokens(text, list(kept.values()), old.target_lang), edges)
    starts = {start for start, _ in tokens}
    links = (
        link._replace(start=kept[link.start][0]) for link in old.word_links if link.start in kept
    )
    return replace(
        old,
        target=text,
        tokens=tuple(tokens),
        sentences=tuple(excerpt.sentence._replace(target=whole) for excerpt, whole in pairs),
        placed=tuple(placed),
        dropped=tuple(dropped),
        suggested=tuple(span for span in suggested if span.runners_up),
        flags=tuple(_flag(flag, shift, wholes) for flag in old.flags),
        word_links=tuple(link for link in links if link.start in starts),
    )


def _flag(flag: Flag, shift: Shift, sentences: Mapping[Range, Range]) -> Flag:
    """If its words were changed, it covers their sentence."""
    start, end, reason = flag
    if start == end == 0 and (0, 0) not in sentences:  # It is about the whole record.
        return flag
    around = (new for (a, b), new in sentences.items() if a <= start and end <= b)
    place = sentences.get((start, end)) or shift.exactly(start, end) or next(around, (0, 0))
    return Flag(*place, reason)


def _tokens(text: str, kept: list[Range], lang: str) -> list[Range]:
    """Those that were kept, which may be a file's own, and the language's for the new words."""
    taken = {at for start, end in kept for at in range(start, end)}
    pieces = split_ranges(tokenize(text, lang), (edge for token in kept for edge in token))
    ranges = sorted([*kept, *(piece for piece in pieces if piece[0] not in taken)])
    return Words([text[start:end] for start, end in ranges], text).tokens()


def redrafted(doc: Doc, projection: Projection) -> Doc:
    """A target Doc under a revised projection, which may have other words."""
    old = projection_of(doc)
    if old.target == projection.target:
        return relabelled(doc, projection)
    shift = _shift(old, projection.target, targets_of(projection))
    projected = {span.mention for span in old.placed}
    own = [
        Mention(*place, *mention[2:])
        for mention in mentions_of(doc)
        if mention not in projected and (place := shift.roughly(*mention[:2]))
    ]
    store(doc, replace(projection, placed=(), incomplete="keep", flagged="keep"))
    new = build_target(doc)
    spans = spans_of(new, own)
    new.set_ents(spans[ENTS], default="unmodified")
    set_groups(new, spans, {name: group.attrs for name, group in doc.spans.items()})
    origins = {
        shift.exactly(*place): token for place, token in zip(token_ranges(doc), doc, strict=True)
    }
    for place, token in zip(token_ranges(new), new, strict=True):
        if (origin := origins.get(place)) is not None:
            token.tag_, token.pos_, token.lemma_ = origin.tag_, origin.pos_, origin.lemma_
            if origin.has_morph():
                token.set_morph(str(origin.morph))  # type: ignore[attr-defined]
    return relabelled(new, projection)
