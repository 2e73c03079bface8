"""Moving spans, tokens, flags and word links to their offsets in an edited translation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapidfuzz.distance import Indel
from spacy.tokens import Doc

from ..formats.classes import set_classes
from ..formats.records import Words
from ..pipeline.docs import relabelled
from ..pipeline.extensions import build_target, projection_of, store
from ..pipeline.spans import mentions_of, set_groups, spans_of
from ..records.record import (
    ENTS,
    REMOVED_IN_REVIEW,
    Alternative,
    CharSpan,
    Flag,
    ProjectedSpan,
    Projection,
    Range,
    UnprojectedSpan,
)
from ..text.tokens import token_ranges, tokenize
from ..text.words import SELF_SPACED, find_words, split_ranges, strip_range


class OffsetMap:
    """Maps ranges of a text to an edited version of it, by the words that both have.

    parts: Pairs of ranges that correspond, such as sentences. No word is matched outside its own.
    """

    def __init__(self, old: str, new: str, parts: Sequence[tuple[Range, Range]] = ()) -> None:
        self._old, self._new = old, new
        self._moved: dict[int, int] = {}  # The new offset of each character that was kept.
        for (old_start, old_end), (new_start, new_end) in parts or [((0, len(old)), (0, len(new)))]:
            for (start, end), at in _kept_words(old[old_start:old_end], new[new_start:new_end]):
                self._moved |= {
                    old_start + start + n: new_start + at + n for n in range(end - start)
                }

    def exact(self, start: int, end: int) -> Range | None:
        """Return the range's new offsets, or None unless all its words are unchanged."""
        if (at := self._moved.get(start)) is None or end - 1 not in self._moved:
            return None
        stop = self._moved[end - 1] + 1
        return (at, stop) if self._new[at:stop] == self._old[start:end] else None

    def fuzzy(self, start: int, end: int) -> Range | None:
        """Return the range's new offsets, which cover whatever has replaced its changed words."""
        moved, size = self._moved, len(self._old)
        before = next((moved[at] + 1 for at in range(start - 1, -1, -1) if at in moved), 0)
        after = next((moved[at] for at in range(end, size) if at in moved), len(self._new))
        last = moved.get(end - 1, after - 1)
        start, end = strip_range(self._new, moved.get(start, before), last + 1)
        return (start, end) if start < end else None


def _kept_words(old: str, new: str) -> list[tuple[Range, int]]:
    """Return the range of each unchanged word in the old text, with its start in the new."""
    if old == new:
        return [((0, len(old)), 0)]
    before, after = find_words(old), find_words(new)
    edits = Indel.editops([old[a:b] for a, b in before], [new[a:b] for a, b in after])
    runs = edits.as_matching_blocks()
    return [(before[run.a + n], after[run.b + n][0]) for run in runs for n in range(run.size)]


def target_ranges(projection: Projection) -> list[Range]:
    """Return the range of each sentence in the translation."""
    return [view.sentence.target for view in projection.sentence_views()]


def _offset_map(old: Projection, text: str, sentences: Sequence[Range]) -> OffsetMap:
    before = target_ranges(old)
    is_cut = len(before) != len(sentences)
    return OffsetMap(old.target, text, [] if is_cut else list(zip(before, sentences, strict=True)))


def with_texts(projection: Projection, texts: Mapping[int, str]) -> Projection:
    """Return the projection with new translations, which are given by the sentence's index."""
    if not texts:
        return projection
    old, text, sentences, at = projection.target, "", [], 0
    follows_blank = False
    for index, (start, end) in enumerate(target_ranges(projection)):
        words, gap = texts.get(index, old[start:end]), old[at:start]
        text += gap
        # A sentence that had no translation may have had no space around it either.
        is_joined = words and text[-1:].strip() and not SELF_SPACED.match(text[-1])
        text += f" {words}" if is_joined and (start == end or follows_blank) else words
        sentences.append((len(text) - len(words), len(text)))
        at, follows_blank = end, start == end and (bool(words) or follows_blank)
    return remap(projection, text + old[at:], sentences)


def remap(old: Projection, text: str, sentences: Sequence[Range]) -> Projection:
    """Move a projection to an edited text with these sentences. Deleted words lose their spans."""
    if text == old.target:
        return old
    offsets = _offset_map(old, text, sentences)
    pairs = list(zip(old.sentence_views(), sentences, strict=True))
    placed, dropped, suggested = [], [], []

    def alternatives(span: ProjectedSpan | UnprojectedSpan) -> tuple[Alternative, ...]:
        found = ((offsets.exact(start, end), score) for start, end, score in span.runners_up)
        return tuple(Alternative(*new_range, score) for new_range, score in found if new_range)

    for view, sentence_range in pairs:
        for span in view.placed:
            if new_range := offsets.fuzzy(span.start, span.end):
                placed.append(
                    replace(
                        span, start=new_range[0], end=new_range[1], runners_up=alternatives(span)
                    )
                )
            elif not span.source.is_added:
                dropped.append(
                    UnprojectedSpan(
                        span.source,
                        span.label,
                        REMOVED_IN_REVIEW,
                        sentence_range,
                        alternatives(span),
                    )
                )
        for lost in view.dropped:
            is_whole_sentence = lost.sentence == view.sentence.target
            around = (
                sentence_range if is_whole_sentence else offsets.fuzzy(*lost.sentence) or (0, 0)
            )
            dropped.append(replace(lost, sentence=around, runners_up=alternatives(lost)))
        suggested += [
            replace(x, sentence=sentence_range, runners_up=alternatives(x)) for x in view.suggested
        ]
    sentence_ranges = {view.sentence.target: sentence_range for view, sentence_range in pairs}
    kept = {token[0]: new_range for token in old.tokens if (new_range := offsets.exact(*token))}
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
        sentences=tuple(
            view.sentence._replace(target=sentence_range) for view, sentence_range in pairs
        ),
        placed=tuple(placed),
        dropped=tuple(dropped),
        suggested=tuple(span for span in suggested if span.runners_up),
        flags=tuple(_flag(flag, offsets, sentence_ranges) for flag in old.flags),
        word_links=tuple(link for link in links if link.start in starts),
    )


def _flag(flag: Flag, offsets: OffsetMap, sentences: Mapping[Range, Range]) -> Flag:
    """Return a flag at its new offsets. If its words were changed, it covers their sentence."""
    start, end, reason = flag
    if start == end == 0 and (0, 0) not in sentences:  # It is about the whole record.
        return flag
    around = (new for (a, b), new in sentences.items() if a <= start and end <= b)
    new_range = sentences.get((start, end)) or offsets.exact(start, end) or next(around, (0, 0))
    return Flag(*new_range, reason)


def _tokens(text: str, kept: list[Range], lang: str) -> list[Range]:
    """Return the unchanged tokens, which may be a file's own, and tokenise the rest of the text."""
    taken = {at for start, end in kept for at in range(start, end)}
    pieces = split_ranges(tokenize(text, lang), (edge for token in kept for edge in token))
    ranges = sorted([*kept, *(piece for piece in pieces if piece[0] not in taken)])
    return Words([text[start:end] for start, end in ranges], text).tokens()


def update_doc(doc: Doc, projection: Projection) -> Doc:
    """Return a target Doc with the words, spans, relations and classes of a revised projection."""
    old = projection_of(doc)
    if old.relations and not projection.relations:  # They were all added, and are now undone.
        doc._.codec_relations = []
    if projection.classes is not None:
        set_classes(doc, projection.classes)
    if old.target == projection.target:
        return relabelled(doc, projection)
    offsets = _offset_map(old, projection.target, target_ranges(projection))
    projected = {span.mention for span in old.placed}
    unprojected = [
        CharSpan(*new_range, *mention[2:])
        for mention in mentions_of(doc)
        if mention not in projected and (new_range := offsets.fuzzy(*mention[:2]))
    ]
    store(doc, replace(projection, placed=(), incomplete="keep", flagged="keep"))
    new = build_target(doc)
    spans = spans_of(new, unprojected)
    new.set_ents(spans[ENTS], default="unmodified")
    set_groups(new, spans, {name: group.attrs for name, group in doc.spans.items()})
    origins = {
        offsets.exact(*new_range): token
        for new_range, token in zip(token_ranges(doc), doc, strict=True)
    }
    for new_range, token in zip(token_ranges(new), new, strict=True):
        if (origin := origins.get(new_range)) is not None:
            token.tag_, token.pos_, token.lemma_ = origin.tag_, origin.pos_, origin.lemma_
            if origin.has_morph():
                token.set_morph(str(origin.morph))  # type: ignore[attr-defined]
    return relabelled(new, projection)
