"""Between a span's place in a text, and the offsets, quotes and marks that a layout gives."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import accumulate, chain, groupby
from typing import Any

from ...errors import CodecError
from ...records.record import CharSpan, Range
from ...text.words import UNSPACED
from ..files import brief, need, need_words
from ..parsing import USUAL, Parsing, converted
from ..records import Words, unspaced
from .description import Description, Spot
from .paths import get, put, steps_of


class Ruler:
    """`firsts` are the numbers of the sentences' first tokens."""

    def __init__(
        self, layout: Description, content: str | Words, firsts: Sequence[int] = (0,)
    ) -> None:
        self.layout, self.content, self.firsts = layout, content, firsts
        self.text = content if isinstance(content, str) else content.text
        counts_letters = layout.characters or layout.bytes
        self.words = None if isinstance(content, str) or counts_letters else content
        self.marked: dict[tuple[str, ...], Range] = {}  # Each place, by its marks.
        self.padding = ""  # What stands between a pair of marks and their span.

    def read(self, spot: Spot, item: Any, parsing: Parsing, quote: Any = None) -> Range:
        if spot.marks:
            return self.marked[spot.marks]
        if not (spot.start or spot.words):
            return self.find(value_at(item, spot.quote, str))
        if self.words:
            return self.place(spot, item)
        start, end = self.place(spot, item) if self.layout.bytes else self._offsets(spot, item)
        return parsing.locate(self.text, start, end, get(item, spot.quote) or quote)

    def _offsets(self, spot: Spot, item: Any) -> Range:
        """Return the offsets in the layout's unit, from 0 and with an exclusive end."""
        first = int(self.layout.from_one)
        if spot.words:
            numbers = [need({"n": n}, "n", int) for n in value_at(item, spot.words, list)]
            return min(numbers, default=0) - first, max(numbers, default=-1) + 1 - first
        is_omitted = self.layout.omits_zero and get(item, spot.start) is None
        start = 0 if is_omitted else value_at(item, spot.start, int) - first
        if spot.end:
            return start, value_at(item, spot.end, int) + self.layout.inclusive - first
        if spot.length:
            return start, start + value_at(item, spot.length, int)
        quote = value_at(item, spot.quote, str)
        units = quote.split() if self.words else quote.encode() if self.layout.bytes else quote
        return start, start + len(units)

    def place(self, spot: Spot, item: Any) -> Range:
        """Return the characters that an item's offsets cover, counted as the layout says."""
        start, end = self._offsets(spot, item)
        if not self.words:
            if found := converted(self.text, start, end, "utf8" if self.layout.bytes else USUAL):
                return found
            units = f"{len(self.text.encode())} bytes" if self.layout.bytes else "characters"
        else:
            sentence = value_at(item, spot.sentence, int) if spot.sentence else 0
            first = self.firsts[sentence] if 0 <= sentence < len(self.firsts) else len(self.text)
            if 0 <= start < end <= len(self.words.words) - first:
                return self.words.to_chars(CharSpan(first + start, first + end, ""))[:2]
            units = f"{len(self.words.words)} tokens"
        raise CodecError(
            f"{brief(item)} is no span of the {units}. They count {self.layout.counting}."
        )

    def find(self, quote: str) -> Range:
        """Its first occurrence: as whole words and in the same case, if there is one."""
        whole = rf"(?<!\w){re.escape(quote)}(?!\w)"
        for pattern in (whole, f"(?i){whole}", re.escape(quote)) if quote.strip() else ():
            if found := re.search(pattern, self.text):
                return found.span()
        raise CodecError(f"{brief(quote)} is nowhere in the text. Correct one of the two.")

    def write(self, spot: Spot, item: Any, mention: CharSpan) -> Any:
        """`item`, with the span's place and label in it."""
        start, end = (self.words.to_words(mention) if self.words else mention)[:2]
        sentence = bisect_right(self.firsts, start) - 1
        if spot.sentence:
            start, end = start - self.firsts[sentence], end - self.firsts[sentence]
        if spot.marks:
            self.marked[spot.marks] = mention[:2]
        if self.layout.bytes:
            start, end = (len(self.text[:edge].encode()) for edge in (start, end))
        start, end = start + self.layout.from_one, end + self.layout.from_one
        parts = [
            (spot.start, start),
            (spot.end, end - self.layout.inclusive),
            (spot.length, end - start),
            (spot.words, spot.words and list(range(start, end))),
            (spot.sentence, sentence),
            (spot.quote, self.text[mention.start : mention.end]),
        ]
        for path, value in parts:
            item = put(item, steps_of(path), value) if path else item
        return put_name(item, spot.label, mention.label)

    def marked_text(self) -> str:
        text = self.text
        for marks, (start, end) in sorted(self.marked.items(), key=lambda x: x[1], reverse=True):
            inside = self.padding.join(["", text[start:end], ""]) if start < end else self.padding
            text = text[:start] + inside.join(marks) + text[end:]
        return text


def ruler_of(layout: Description, values: Mapping[str, Any]) -> Ruler:
    """Return the ruler of a record's text, or of its tokens."""
    text = value_at(values, layout.text, str) if layout.text else None
    if layout.sentences:
        lists = value_at(values, layout.sentences, list)
    elif layout.spaced:
        lists = [unspaced(value_at(values, layout.tokens, str))]
    elif layout.tokens:
        lists = [value_at(values, layout.tokens, list)]
    else:
        return _unmarked(layout, str(text), values)
    name = str(layout.sentences or layout.tokens)
    sentences = [need_words({name: each}, name) for each in lists]
    firsts = list(accumulate(map(len, sentences[:-1]), initial=0))
    words = Words(list(chain(*sentences)), text)
    if text is not None and not words.fits:
        raise CodecError(f"The tokens do not spell {layout.text!r}. Correct one of the two.")
    return Ruler(layout, words, firsts)


def _unmarked(layout: Description, text: str, values: Mapping[str, Any]) -> Ruler:
    """For a text whose spans are between two marks, or replaced by one."""
    places, padding = {}, ""
    spots = [spot for spot in layout.spots if spot.marks]
    text = text.strip() if spots else text
    for spot in sorted(spots, key=lambda spot: text.find(spot.marks[0])):
        if not (found := re.search("(.*?)".join(map(re.escape, spot.marks)), text)):
            raise CodecError(f"The text has no {'…'.join(spot.marks)}. Mark its span.")
        inside = found[1] if spot.marks[1:] else value_at(values, spot.quote, str)
        if any(mark in inside for other in spots for mark in other.marks):
            raise CodecError(f"The marks in {brief(found[0])} overlap. Set them apart.")
        if (
            spot.marks[1:] and inside[:1].isspace() and inside[-1].isspace()
        ):  # As in `<e1> Oslo </e1>`.
            inside, padding = _unpadded(found), " "
        text = text.replace(found[0], inside)
        if not inside and text[: found.start()][-1:] in ("", " "):  # Leave no double space.
            text = text[: found.start()] + text[found.start() :].removeprefix(" ")
        places[spot.marks] = found.start(), found.start() + len(inside)
    ruler = Ruler(layout, text)
    ruler.marked, ruler.padding = places, padding
    return ruler


def _unpadded(found: re.Match[str]) -> str:
    """Return what two marks enclose, with a space only where nothing else parts it from a word."""
    neighbours = found.string[: found.start()][-1:], found.string[found.end() :][:1]
    before, after = (" " if x.isalnum() and not UNSPACED.match(x) else "" for x in neighbours)
    return before + found[1].strip() + after


def parts_of(spot: Spot, item: Any) -> list[Any]:
    """Return a copy of an item for each of its places."""
    lists = {path: found for path in spot.each if isinstance(found := get(item, path), list)}
    size = len(lists.get(spot.each[0], [item])) if lists else 1
    if size == 1:
        return [item]
    lists = {path: found for path, found in lists.items() if len(found) == size}
    bare = deepcopy(item)
    for path in lists:
        put(bare, steps_of(path), None)
    parts = [deepcopy(bare) for _ in range(size)]
    for path, found in lists.items():
        for part, entry in zip(parts, found, strict=True):
            put(part, steps_of(path), [entry])
    return parts


def runs_of(spot: Spot, item: Any) -> list[Any]:
    """Return a copy of an item for each run of its tokens, so that a gap is in no span."""
    numbers = get(item, spot.words)
    if not (isinstance(numbers, list) and numbers and all(type(n) is int for n in numbers)):
        return [item]
    runs = groupby(enumerate(sorted(set(numbers))), lambda each: each[1] - each[0])
    return [put(deepcopy(item), steps_of(str(spot.words)), [n for _, n in run]) for _, run in runs]


def value_at(item: Any, path: str | None, kind: type) -> Any:
    if (value := get(item, path)) is None:
        raise CodecError(f"{path!r} is missing from {brief(item)}. Add it.")
    return need({path: value}, str(path), kind)


def name_at(item: Any, path: str | None) -> str:
    """A label or an id, which may be a number."""
    return (
        str(value)
        if isinstance(value := get(item, path), int)
        else value_at(item, path, str).strip()
    )


def put_name(item: Any, path: str | None, name: Any) -> Any:
    """One that was read as a number stays a number."""
    return put(item, steps_of(path), name) if path and str(get(item, path)) != str(name) else item
