"""One reading of a file: from the character offsets that it gives to ranges of its texts."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import regex

from ..errors import CodecError
from ..records.record import Range
from ..text.words import find_words, strip_range
from .files import brief
from .layouts.schema import Schema
from .options import Options

USUAL = "codepoints"
CONVENTIONS = {
    USUAL: "count characters, with an exclusive end",
    "utf16": "count UTF-16 units, in which an emoji is two",
    "utf8": "count the bytes of UTF-8",
    "crlf": "count CRLF as one character",
    "inclusive": "have an inclusive end",
    "from1": "count from 1",
}
# Browsers' tools can combine them.
_TRIED = [*CONVENTIONS, "utf16,crlf", "utf16,inclusive", "crlf,inclusive", "from1,inclusive"]
_UNEVEN = regex.compile("[\r\U00010000-\U0010ffff]")


class ReadState:
    def __init__(self, lang: str, options: Options) -> None:
        self.lang, self.options = lang, options
        self.label_names: dict[str, Sequence[str]] = {}  # By field, if the file has its own.
        self.layout: Schema | None = None  # Of its records, if they need one.
        self._convention = self._proven = (options.offsets or USUAL).replace(" ", "")
        if set(self._convention.split(",")) - set(CONVENTIONS):
            known = ", ".join(CONVENTIONS)
            raise CodecError(f"Unknown --offsets {options.offsets!r}. Use one or more of {known}.")
        self._votes: Counter[str] = Counter()  # The spans that each makes whole, less the others.
        self._examples: dict[str, str] = {}
        self._spans = self._cut = self._repaired = 0

    def locate(
        self, text: str, start: int, end: int, expected: Any = None, repair: bool = False
    ) -> Range:
        """The `expected` text decides, if there is one. To `repair`, its only place will do."""
        if isinstance(expected, str):
            return self._match(text, start, end, expected, repair)
        found = converted(text, start, end, self._convention)
        if not is_whole(text, found) and is_whole(text, composed := _composed(text, start, end)):
            found = composed
        mending = None if self.options.offsets else self._vote(text, start, end, found)
        if not found:
            raise _outside(text, start, end, mending)
        return found

    def finish(self, path: Path) -> None:
        """Judge the file as a whole: one span that cuts a word may well be meant."""
        best = max(self._examples, key=self._votes.__getitem__, default=USUAL)
        if self._votes[best] > 0:
            raise CodecError(
                f"Its offsets seem to {_explained(best)}: a span is {self._examples[best]}. "
                f"Add --offsets {best}, or --offsets {USUAL} if they are right as they are."
            )
        if self._cut > max(2, self._spans / 2):
            raise CodecError(
                f"{self._cut:,} of its {self._spans:,} spans cut a word. Offsets must count "
                f"characters, not tokens. If they do, add --offsets {USUAL}."
            )
        if self._repaired:
            warnings.warn(
                f"{path}: Answers that were moved to the one place that has their text: "
                f"{self._repaired:,}.",
                stacklevel=1,
            )

    def _match(self, text: str, start: int, end: int, expected: str, repair: bool) -> Range:
        for convention, found in self._readings(text, start, end, len(expected)):
            if found and _plain(text[slice(*found)]) == _plain(expected):
                self._proven = convention
                return found
        first = text.find(expected)
        if repair and first >= 0 and text.find(expected, first + 1) < 0:
            self._repaired += 1
            return first, first + len(expected)
        if not converted(text, start, end, USUAL):
            raise _outside(text, start, end, None)
        hint = f"It first occurs at {first}." if first >= 0 else "It is nowhere in the text."
        raise CodecError(
            f"The span {start} to {end} holds {brief(text[start:end])}, not {brief(expected)}. "
            f"{hint} Correct the offsets."
        )

    def _readings(
        self, text: str, start: int, end: int, length: int
    ) -> Iterator[tuple[str, Range | None]]:
        """An end may have been worked out from the expected text's `length`, in any units."""
        for convention in (self._proven, *_TRIED):
            yield convention, converted(text, start, end, convention)
        for convention in _TRIED:
            if first := converted(text, start, start + 1, convention):
                yield convention, (first[0], first[0] + length) if end - start == length else None
        if first := _composed(text, start, start + 1):
            yield self._proven, (first[0], first[0] + length)

    def _vote(self, text: str, start: int, end: int, found: Range | None) -> str | None:
        """Gives a convention that makes the span whole, if it needs one."""
        is_cut, mending = not is_whole(text, found), None
        self._spans, self._cut = self._spans + 1, self._cut + is_cut
        for convention in _TRIED[1:]:
            other = converted(text, start, end, convention)
            if other == converted(text, start, end, USUAL):
                continue
            if is_cut and other and is_whole(text, other):
                self._votes[convention] += 1
                example = (
                    f"{brief(text[slice(*other)])} that way, and else {brief(text[start:end])}"
                )
                self._examples.setdefault(convention, example)
                mending = mending or convention
            elif not (other and other == strip_range(text, *other) and is_whole(text, other)):
                self._votes[convention] -= 1
        return mending


def _outside(text: str, start: int, end: int, mending: str | None) -> CodecError:
    remedy = "Offsets count characters from 0, and the end is exclusive."
    if mending:
        remedy = f"If the offsets {_explained(mending)}, add --offsets {mending}."
    problem = f"The span {start} to {end} does not lie within the text's {len(text)} characters"
    return CodecError(f"{problem}. {remedy}")


def _explained(convention: str) -> str:
    return " and ".join(CONVENTIONS[name] for name in convention.split(","))


def _plain(text: str) -> str:
    """In a span's text, Label Studio spells out line breaks, and PubTator has spaces for quotes.

    People who type an answer keep neither case nor the kind of dash or apostrophe.
    """
    text = regex.sub(r"\p{Pd}|−", "-", regex.sub(r'\\[nr]|["“”]', " ", text))
    return " ".join(regex.sub("[‘’]", "'", text).casefold().split())


def converted(text: str, start: int, end: int, convention: str) -> Range | None:
    """Return the range of characters that offsets mean, or None if it is not within the text."""
    first = int("from1" in convention)
    start, end = start - first, end - first + ("inclusive" in convention)
    if "utf8" in convention:
        places = _byte_places(text)
    else:
        places = _places(text, "utf16" in convention, "crlf" in convention)
    if places:
        start, end = places.get(start, -1), places.get(end, -1)
    return (start, end) if 0 <= start < end <= len(text) else None


@lru_cache(4)
def _places(text: str, utf16: bool, crlf: bool) -> dict[int, int]:
    """Where each offset lies, unless that is at its own number."""
    if not ((utf16 or crlf) and _UNEVEN.search(text)):
        return {}
    widths = (
        0 if crlf and text[at - 1 : at + 1] == "\r\n" else 1 + (utf16 and letter > "\uffff")
        for at, letter in enumerate(text)
    )
    return {offset: at for at, offset in enumerate(accumulate(widths, initial=0))}


@lru_cache(1)
def _byte_places(text: str) -> dict[int, int]:
    if text.isascii():
        return {}
    widths = map(len, map(str.encode, text))
    return {offset: at for at, offset in enumerate(accumulate(widths, initial=0))}


def _composed(text: str, start: int, end: int) -> Range | None:
    """If a text's accents were decomposed after it was labelled, offsets count composed letters."""
    places = _composed_places(text)
    return (places[start], places[end]) if start < end and {start, end} <= places.keys() else None


@lru_cache(1)
def _composed_places(text: str) -> dict[int, int]:
    if unicodedata.is_normalized("NFC", text):
        return {}
    offsets, count = {0: 0}, 0
    for letter in regex.finditer(r"\X", text):
        count += len(unicodedata.normalize("NFC", letter[0]))
        offsets[count] = letter.end()
    return offsets


def is_whole(text: str, found: Range | None) -> bool:
    return found is not None and _word_edges(text).issuperset(strip_range(text, *found))


@lru_cache(1)
def _word_edges(text: str) -> set[int]:
    return {edge for word in find_words(text) for edge in word}
