"""Converting between a span's character range and the offsets, quotes or marks of a layout."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import accumulate, chain, groupby
from typing import Any

from ...errors import CodecError
from ...records.record import CharSpan, Range
from ...text.words import UNSPACED
from ..files import brief, require, require_words
from ..records import Words, split_tokens
from ..resolver import USUAL, ReadState, converted
from .paths import get, put, steps_of
from .schema import Schema, SpanSpec


class OffsetMapper:
    """Reads and writes the spans of one text in one layout.

    sentence_starts: The index of each sentence's first token.
    """

    def __init__(
        self, layout: Schema, content: str | Words, sentence_starts: Sequence[int] = (0,)
    ) -> None:
        self.layout, self.content, self.sentence_starts = layout, content, sentence_starts
        self.text = content if isinstance(content, str) else content.text
        counts_characters = layout.characters or layout.bytes
        self.words = None if isinstance(content, str) or counts_characters else content
        self.marked: dict[tuple[str, ...], Range] = {}  # Each marked span's range, by its marks.
        self.padding = ""  # Any space between a mark and its span.

    def read(self, spec: SpanSpec, item: Any, state: ReadState, quote: Any = None) -> Range:
        """Return the character range of an item's span."""
        if spec.marks:
            return self.marked[spec.marks]
        if not (spec.start or spec.words):
            return self.find(value_at(item, spec.quote, str))
        if self.words:
            return self.char_range(spec, item)
        start, end = self.char_range(spec, item) if self.layout.bytes else self._offsets(spec, item)
        return state.offsets.locate(self.text, start, end, get(item, spec.quote) or quote)

    def _offsets(self, spec: SpanSpec, item: Any) -> Range:
        """Return the offsets in the layout's unit, from 0 and with an exclusive end."""
        first = int(self.layout.from_one)
        if spec.words:
            numbers = [require({"n": n}, "n", int) for n in value_at(item, spec.words, list)]
            return min(numbers, default=0) - first, max(numbers, default=-1) + 1 - first
        is_omitted = self.layout.omits_zero and get(item, spec.start) is None
        start = 0 if is_omitted else value_at(item, spec.start, int) - first
        if spec.end:
            return start, value_at(item, spec.end, int) + self.layout.inclusive - first
        if spec.length:
            return start, start + value_at(item, spec.length, int)
        quote = value_at(item, spec.quote, str)
        if self.words:
            return start, start + len(quote.split())
        return start, start + len(quote.encode() if self.layout.bytes else quote)

    def char_range(self, spec: SpanSpec, item: Any) -> Range:
        """Return the character range of an item's offsets, counted exactly as the layout says."""
        start, end = self._offsets(spec, item)
        if not self.words:
            if found := converted(self.text, start, end, "utf8" if self.layout.bytes else USUAL):
                return found
            units = f"{len(self.text.encode())} bytes" if self.layout.bytes else "characters"
        else:
            sentence = value_at(item, spec.sentence, int) if spec.sentence else 0
            has_sentence = 0 <= sentence < len(self.sentence_starts)
            first = self.sentence_starts[sentence] if has_sentence else len(self.words.words)
            if 0 <= start < end <= len(self.words.words) - first:
                return self.words.to_chars(CharSpan(first + start, first + end, ""))[:2]
            units = f"{len(self.words.words)} tokens"
        raise CodecError(
            f"{brief(item)} is no span of the {units}. They count {self.layout.convention}."
        )

    def find(self, quote: str) -> Range:
        """Return a quote's first occurrence, preferring whole words and the same letter case."""
        whole = rf"(?<!\w){re.escape(quote)}(?!\w)"
        for pattern in (whole, f"(?i){whole}", re.escape(quote)) if quote.strip() else ():
            if found := re.search(pattern, self.text):
                return found.span()
        raise CodecError(f"{brief(quote)} is nowhere in the text. Correct one of the two.")

    def write(self, spec: SpanSpec, item: Any, span: CharSpan) -> Any:
        """Put a span's offsets and label into an item, and return the item."""
        start, end = (self.words.to_words(span) if self.words else span)[:2]
        sentence = bisect_right(self.sentence_starts, start) - 1
        if spec.sentence:
            start -= self.sentence_starts[sentence]
            end -= self.sentence_starts[sentence]
        if spec.marks:
            self.marked[spec.marks] = span[:2]
        if self.layout.bytes:
            start, end = (len(self.text[:edge].encode()) for edge in (start, end))
        start, end = start + self.layout.from_one, end + self.layout.from_one
        parts = [
            (spec.start, start),
            (spec.end, end - self.layout.inclusive),
            (spec.length, end - start),
            (spec.words, spec.words and list(range(start, end))),
            (spec.sentence, sentence),
            (spec.quote, self.text[span.start : span.end]),
        ]
        for path, value in parts:
            item = put(item, steps_of(path), value) if path else item
        return put_name(item, spec.label, span.label)

    def marked_text(self) -> str:
        """Return the text with marks such as `<e1>` around the spans that have been written."""
        text = self.text
        for marks, (start, end) in sorted(self.marked.items(), key=lambda x: x[1], reverse=True):
            inside = self.padding.join(["", text[start:end], ""]) if start < end else self.padding
            text = text[:start] + inside.join(marks) + text[end:]
        return text


def mapper_of(layout: Schema, values: Mapping[str, Any]) -> OffsetMapper:
    """Return the mapper for a record's text or tokens."""
    text = value_at(values, layout.text, str) if layout.text else None
    if layout.sentences:
        lists = value_at(values, layout.sentences, list)
    elif layout.spaced:
        lists = [split_tokens(value_at(values, layout.tokens, str))]
    elif layout.tokens:
        lists = [value_at(values, layout.tokens, list)]
    else:
        return _unmarked(layout, str(text), values)
    name = str(layout.sentences or layout.tokens)
    sentences = [require_words({name: each}, name) for each in lists]
    sentence_starts = list(accumulate(map(len, sentences[:-1]), initial=0))
    words = Words(list(chain(*sentences)), text)
    if text is not None and not words.fits:
        raise CodecError(f"The tokens do not spell {layout.text!r}. Correct one of the two.")
    return OffsetMapper(layout, words, sentence_starts)


def _unmarked(layout: Schema, text: str, values: Mapping[str, Any]) -> OffsetMapper:
    """Return the mapper of a text, first removing any marks that enclose or stand for its spans."""
    ranges, padding = {}, ""
    span_specs = [spec for spec in layout.span_specs if spec.marks]
    text = text.strip() if span_specs else text
    for spec in sorted(span_specs, key=lambda spec: text.find(spec.marks[0])):
        if not (found := re.search("(.*?)".join(map(re.escape, spec.marks)), text)):
            raise CodecError(f"The text has no {'…'.join(spec.marks)}. Mark its span.")
        inside = found[1] if spec.marks[1:] else value_at(values, spec.quote, str)
        if any(mark in inside for other in span_specs for mark in other.marks):
            raise CodecError(f"The marks in {brief(found[0])} overlap. Set them apart.")
        is_padded = inside[:1].isspace() and inside[-1].isspace()  # As in `<e1> Oslo </e1>`.
        if len(spec.marks) > 1 and is_padded:
            inside, padding = _unpadded(found), " "
        text = text.replace(found[0], inside)
        if not inside and text[: found.start()][-1:] in ("", " "):  # Leave no double space.
            text = text[: found.start()] + text[found.start() :].removeprefix(" ")
        ranges[spec.marks] = found.start(), found.start() + len(inside)
    mapper = OffsetMapper(layout, text)
    mapper.marked, mapper.padding = ranges, padding
    return mapper


def _unpadded(found: re.Match[str]) -> str:
    """Return the text between two marks, with a space only where it would touch another word."""
    neighbours = found.string[: found.start()][-1:], found.string[found.end() :][:1]
    before, after = (" " if x.isalnum() and not UNSPACED.match(x) else "" for x in neighbours)
    return before + found[1].strip() + after


def parts_of(spec: SpanSpec, item: Any) -> list[Any]:
    """Return a copy of an item for each of its fragments."""
    lists = {path: found for path in spec.each if isinstance(found := get(item, path), list)}
    size = len(lists.get(spec.each[0], [item])) if lists else 1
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


def runs_of(spec: SpanSpec, item: Any) -> list[Any]:
    """Return a copy of an item for each contiguous run of its token indices."""
    numbers = get(item, spec.words)
    if not (isinstance(numbers, list) and numbers and all(type(n) is int for n in numbers)):
        return [item]
    # Within a run, each index exceeds its position by the same amount.
    runs = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    return [put(deepcopy(item), steps_of(str(spec.words)), [n for _, n in run]) for _, run in runs]


def value_at(item: Any, path: str | None, kind: type) -> Any:
    """Return the value at a path, which must exist and have this type."""
    if (value := get(item, path)) is None:
        raise CodecError(f"{path!r} is missing from {brief(item)}. Add it.")
    return require({path: value}, str(path), kind)


def name_at(item: Any, path: str | None) -> str:
    """Return the label or id at a path as a string, even if it is stored as a number."""
    value = get(item, path)
    return str(value) if isinstance(value, int) else value_at(item, path, str).strip()


def put_name(item: Any, path: str | None, name: Any) -> Any:
    """Set a label or id, unless it is unchanged, so that one stored as a number stays a number."""
    return put(item, steps_of(path), name) if path and str(get(item, path)) != str(name) else item
