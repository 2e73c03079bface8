"""Between a span's place in a text, and the offsets, quotes and marks that a layout gives."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import CodecError
from ...projection.record import Mention, Range
from ..files import brief, need
from ..parsing import Parsing
from ..records import Words
from .description import Description, Spot
from .paths import get, put, steps_of


class Ruler:
    """`firsts` are the numbers of the sentences' first tokens."""

    def __init__(
        self, layout: Description, content: str | Words, firsts: Sequence[int] = (0,)
    ) -> None:
        self.layout, self.content, self.firsts = layout, content, firsts
        self.text = content if isinstance(content, str) else content.text
        self.words = None if isinstance(content, str) or layout.characters else content
        self.marked: dict[tuple[str, ...], Range] = {}  # Each place, by its marks.

    def read(self, spot: Spot, item: Any, parsing: Parsing, quote: Any = None) -> Range:
        quote = get(item, spot.quote) or quote
        if spot.marks:
            return self.marked[spot.marks]
        if not (spot.start or spot.words):
            return self.find(value_at(item, spot.quote, str))
        if spot.words:
            numbers = [need({"n": n}, "n", int) for n in value_at(item, spot.words, list)]
            start, end = min(numbers, default=0), max(numbers, default=-1) + 1
        elif (start := value_at(item, spot.start, int)) is not None and spot.end:
            end = value_at(item, spot.end, int) + self.layout.inclusive
        elif spot.length:
            end = start + value_at(item, spot.length, int)
        else:
            quote = value_at(item, spot.quote, str)
            end = start + len(quote.split() if self.words else quote)
        if not self.words:
            return parsing.locate(self.text, start, end, quote)
        sentence = value_at(item, spot.sentence, int) if spot.sentence else 0
        first = self.firsts[sentence] if 0 <= sentence < len(self.firsts) else len(self.text)
        if not 0 <= start < end <= len(self.words.words) - first:
            raise CodecError(
                f"{brief(item)} is no span of the {len(self.words.words)} tokens. They count from "
                f"0, and the end is {'in' if self.layout.inclusive else 'ex'}clusive."
            )
        return self.words.to_chars(Mention(first + start, first + end, ""))[:2]

    def find(self, quote: str) -> Range:
        """Its first occurrence: as whole words and in the same case, if there is one."""
        whole = rf"(?<!\w){re.escape(quote)}(?!\w)"
        for pattern in (whole, f"(?i){whole}", re.escape(quote)) if quote.strip() else ():
            if found := re.search(pattern, self.text):
                return found.span()
        raise CodecError(f"{brief(quote)} is nowhere in the text. Correct one of the two.")

    def write(self, spot: Spot, item: Any, mention: Mention) -> Any:
        """`item`, with the span's place and label in it."""
        start, end = (self.words.to_words(mention) if self.words else mention)[:2]
        sentence = bisect_right(self.firsts, start) - 1
        if spot.sentence:
            start, end = start - self.firsts[sentence], end - self.firsts[sentence]
        if spot.marks:
            self.marked[spot.marks] = mention[:2]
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
        for marks, (start, end) in sorted(self.marked.items(), key=lambda each: -each[1][0]):
            text = text[:start] + text[start:end].join(marks) + text[end:]
        return text


def unmarked(layout: Description, text: str, values: Mapping[str, Any]) -> Ruler:
    """For a text whose spans are between two marks, or replaced by one."""
    places = {}
    spots = [spot for spot in layout.spots if spot.marks]
    for spot in sorted(spots, key=lambda spot: text.find(spot.marks[0])):
        if not (found := re.search("(.*?)".join(map(re.escape, spot.marks)), text)):
            raise CodecError(f"The text has no {'…'.join(spot.marks)}. Mark its span.")
        inside = found[1] if spot.marks[1:] else value_at(values, spot.quote, str)
        if any(mark in inside for other in spots for mark in other.marks):
            raise CodecError(f"The marks in {brief(found[0])} overlap. Set them apart.")
        text = text.replace(found[0], inside)
        places[spot.marks] = found.start(), found.start() + len(inside)
    ruler = Ruler(layout, text)
    ruler.marked = places
    return ruler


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
