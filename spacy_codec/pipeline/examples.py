"""Docs as a tagger's examples. Its words are the Doc's tokens, or runs of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from unicodedata import normalize

import regex
from spacy.tokens import Doc

from ..projection.record import ENTS, Dropped, Mention, Placed, Projection, Range
from ..segment.tokens import token_ranges, tokenize
from ..segment.words import UNSPACED, dictionary_words, is_spaced, split_ranges, squeezed
from ..tagger.examples import Example, Mark
from ..tagger.layers import stacked
from .extensions import missing_of
from .spans import mentions_of

_ACCENT = regex.compile(r"\p{M}+")
_LETTER = regex.compile(r"(?!\p{Han})\w\p{M}*")  # A Han character says enough by itself.
_PREFIX = regex.compile(r"(?:\p{Ll}{1,7}|\p{Lu})([-'’])(?=\p{Lu})")  # As in `i-ANC` or `l'Italia`.
_WITHIN = regex.compile(r"(?<=\p{L}\p{M}*)\p{L}|(?<=\d)\d")


def words_of(text: str, tokens: Iterable[Range], edges: Collection[int] = ()) -> list[Range]:
    """The tokens without white space, and with the parts of a word joined, as in `e|Goli`.

    In an unspaced script, single letters join into ICU's words, unless one of the `edges` cuts it.
    """
    found = () if is_spaced(text) else dictionary_words(text)
    inner = {at for start, end in found for at in range(start + 1, end)}.difference(edges)

    def goes_on(start: int, end: int) -> object:
        if _ACCENT.fullmatch(text, start, end):  # Some tokenizers even put a space before one.
            return True
        if found and UNSPACED.search(text, max(start - 1, 0), start + 1):
            return start in inner and _LETTER.fullmatch(text, start, end)
        return text[start - 1] != " " and _WITHIN.match(text, start)

    words: list[Range] = []
    for start, end in tokens:
        if not text[start:end].isspace():
            words.append((words.pop()[0] if words and goes_on(start, end) else start, end))
    return words


def spelled(text: str, words: Iterable[Range]) -> tuple[str, ...]:
    return tuple(normalize("NFC", squeezed(text[start:end])) for start, end in words)


def example_of(doc: Doc, projection: Projection | None = None) -> Example:
    """A span that `projection` placed has its confidence."""
    text = doc.text
    spans = projection.placed if projection else ()
    theirs, ours = _counted(projection.target if projection else ""), _counted(text)
    placed = {(theirs[x.start], theirs[x.end], x.label, x.source.group): x for x in spans}
    mentions, scores, cuts = [], {}, []
    for mention in mentions_of(doc):
        if span := placed.get((ours[mention.start], ours[mention.end], *mention[2:4])):
            # Tokens that were supplied are never cut, so such a span may have taken in a prefix.
            prefix = _PREFIX.match(text, mention.start, mention.end)
            if prefix and span.source.text and prefix[1] not in span.source.text[:8]:
                mention = mention._replace(start=prefix.end())
                cuts += prefix.span(1)
            scores[mention[:4]] = span.score
        mentions.append(mention)
    return _example(text, split_ranges(token_ranges(doc), cuts), mentions, missing_of(doc), scores)


def _counted(text: str) -> list[int]:
    """Each offset, as it stays in a format that changes the white space."""
    return [0, *accumulate(not letter.isspace() for letter in text)]


def source_example(projection: Projection) -> Example:
    """The text that was translated, with all its spans: those that found no place too."""
    text = projection.source
    spans: list[Placed | Dropped] = [*projection.placed, *projection.dropped]
    mentions = [
        Mention(span.source.start, span.source.end, span.label, span.source.group)
        for span in spans
        if not span.source.is_added
    ]
    edges = (edge for mention in mentions for edge in mention[:2])
    tokens = split_ranges(tokenize(text, projection.source_lang), edges)
    return _example(text, tokens, mentions, projection.unannotated, {})


def _example(
    text: str,
    tokens: Sequence[Range],
    mentions: Sequence[Mention],
    gaps: Sequence[Range],
    scores: Mapping[tuple, float],
) -> Example:
    words = words_of(text, tokens, {edge for mention in mentions for edge in mention[:2]})
    starts, ends = [start for start, _ in words], [end for _, end in words]

    def covering(start: int, end: int) -> Range:
        return bisect_right(ends, start), bisect_left(starts, end)

    marks = {Mark(*covering(*x[:2]), x.label, x.group, scores.get(x[:4], 1.0)) for x in mentions}
    unknown = {word for gap in gaps for word in range(*covering(*gap))}
    # Two entities that share a word cannot both be taught.
    kept = (mark for depth, mark in stacked(list(marks)) if not (depth and mark.group == ENTS))
    real = sorted(mark for mark in kept if mark.start < mark.end)
    return Example(spelled(text, words), tuple(real), tuple(sorted(unknown)))
