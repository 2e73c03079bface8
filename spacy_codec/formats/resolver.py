"""Resolving a file's character offsets, in any convention, to ranges of its texts."""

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
# Annotation tools that run in a browser can combine conventions.
_TRIED = [*CONVENTIONS, "utf16,crlf", "utf16,inclusive", "crlf,inclusive", "from1,inclusive"]
_CR_OR_ASTRAL = regex.compile("[\r\U00010000-\U0010ffff]")


class ReadState:
    """What the records of one file share while it is being read."""

    def __init__(self, lang: str, options: Options) -> None:
        self.lang, self.options = lang, options
        self.label_names: dict[str, Sequence[str]] = {}  # By field, if the file stores them.
        self.layout: Schema | None = None  # The records' schema, unless a dialect reads them.
        self.offsets = OffsetResolver(options.offsets)


class OffsetResolver:
    """Resolves the offsets of one file, and detects if they follow another convention.

    convention: The value of `--offsets`. If it is given, no other convention is suggested.
    """

    def __init__(self, convention: str | None) -> None:
        self._is_explicit = bool(convention)
        self._convention = (convention or USUAL).replace(" ", "")
        if set(self._convention.split(",")) - set(CONVENTIONS):
            known = ", ".join(CONVENTIONS)
            raise CodecError(f"Unknown --offsets {convention!r}. Use one or more of {known}.")
        self._last_matched = self._convention  # The convention that last matched a quoted text.
        # For each convention, the spans that it moves onto word boundaries, less those it breaks.
        self._votes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._spans = self._mid_word_spans = self._repaired = 0

    def locate(
        self, text: str, start: int, end: int, expected: Any = None, repair: bool = False
    ) -> Range:
        """Return the range of characters that a span's offsets refer to.

        expected: The span's text, if the file repeats it. It then decides the convention.
        repair: Whether to ignore wrong offsets if the expected text occurs exactly once.
        """
        if isinstance(expected, str):
            return self._match(text, start, end, expected, repair)
        found = converted(text, start, end, self._convention)
        if not on_word_boundaries(text, found) and on_word_boundaries(
            text, composed := _composed(text, start, end)
        ):
            found = composed
        suggestion = None if self._is_explicit else self._vote(text, start, end, found)
        if not found:
            raise _out_of_range(text, start, end, suggestion)
        return found

    def check_file(self, path: Path) -> None:
        """Raise an error if, over the whole file, the offsets seem to follow another convention."""
        best = max(self._examples, key=self._votes.__getitem__, default=USUAL)
        if self._votes[best] > 0:
            raise CodecError(
                f"Its offsets seem to {_explained(best)}: a span is {self._examples[best]}. "
                f"Add --offsets {best}, or --offsets {USUAL} if they are right as they are."
            )
        if self._mid_word_spans > max(2, self._spans / 2):  # A few may well be intended.
            raise CodecError(
                f"{self._mid_word_spans:,} of its {self._spans:,} spans cut a word. Offsets must "
                f"count characters, not tokens. If they do, add --offsets {USUAL}."
            )
        if self._repaired:
            warnings.warn(
                f"{path}: Answers that were moved to the one place that has their text: "
                f"{self._repaired:,}.",
                stacklevel=1,
            )

    def _match(self, text: str, start: int, end: int, expected: str, repair: bool) -> Range:
        for convention, found in self._candidates(text, start, end, len(expected)):
            if found and _normalise(text[slice(*found)]) == _normalise(expected):
                self._last_matched = convention
                return found
        first = text.find(expected)
        if repair and first >= 0 and text.find(expected, first + 1) < 0:
            self._repaired += 1
            return first, first + len(expected)
        if not converted(text, start, end, USUAL):
            raise _out_of_range(text, start, end, None)
        hint = f"It first occurs at {first}." if first >= 0 else "It is nowhere in the text."
        raise CodecError(
            f"The span {start} to {end} holds {brief(text[start:end])}, not {brief(expected)}. "
            f"{hint} Correct the offsets."
        )

    def _candidates(
        self, text: str, start: int, end: int, length: int
    ) -> Iterator[tuple[str, Range | None]]:
        """Yield each convention with the range that it gives, the likeliest first."""
        for convention in (self._last_matched, *_TRIED):
            yield convention, converted(text, start, end, convention)
        # The end may have been computed as the start plus the text's length in characters.
        for convention in _TRIED:
            if first := converted(text, start, start + 1, convention):
                yield convention, (first[0], first[0] + length) if end - start == length else None
        if first := _composed(text, start, start + 1):
            yield self._last_matched, (first[0], first[0] + length)

    def _vote(self, text: str, start: int, end: int, found: Range | None) -> str | None:
        """Count a span's votes. If it cuts a word, return a convention under which it does not."""
        cuts_word, suggestion = not on_word_boundaries(text, found), None
        self._spans += 1
        self._mid_word_spans += cuts_word
        for convention in _TRIED[1:]:
            other = converted(text, start, end, convention)
            if other == converted(text, start, end, USUAL):
                continue
            if cuts_word and other and on_word_boundaries(text, other):
                self._votes[convention] += 1
                example = (
                    f"{brief(text[slice(*other)])} that way, and else {brief(text[start:end])}"
                )
                self._examples.setdefault(convention, example)
                suggestion = suggestion or convention
            elif not (
                other and other == strip_range(text, *other) and on_word_boundaries(text, other)
            ):
                self._votes[convention] -= 1
        return suggestion


def _out_of_range(text: str, start: int, end: int, suggestion: str | None) -> CodecError:
    remedy = "Offsets count characters from 0, and the end is exclusive."
    if suggestion:
        remedy = f"If the offsets {_explained(suggestion)}, add --offsets {suggestion}."
    problem = f"The span {start} to {end} does not lie within the text's {len(text)} characters"
    return CodecError(f"{problem}. {remedy}")


def _explained(convention: str) -> str:
    return " and ".join(CONVENTIONS[name] for name in convention.split(","))


def _normalise(text: str) -> str:
    """Normalise a span's quoted text, so that it can be compared with the text at its offsets.

    Label Studio escapes line breaks, PubTator replaces quotation marks with spaces, and people who
    type an answer keep neither its case nor the kind of dash or apostrophe.
    """
    text = regex.sub(r"\p{Pd}|−", "-", regex.sub(r'\\[nr]|["“”]', " ", text))
    return " ".join(regex.sub("[‘’]", "'", text).casefold().split())


def converted(text: str, start: int, end: int, convention: str) -> Range | None:
    """Return the range of characters that offsets mean, or None if it is not within the text."""
    first = int("from1" in convention)
    start, end = start - first, end - first + ("inclusive" in convention)
    if "utf8" in convention:
        indices = _utf8_indices(text)
    else:
        indices = _utf16_indices(text, "utf16" in convention, "crlf" in convention)
    if indices:
        start, end = indices.get(start, -1), indices.get(end, -1)
    return (start, end) if 0 <= start < end <= len(text) else None


@lru_cache(4)
def _utf16_indices(text: str, utf16: bool, crlf: bool) -> dict[int, int]:
    """Map UTF-16 or CRLF offsets to character indices. The map is empty if they are the same."""
    if not ((utf16 or crlf) and _CR_OR_ASTRAL.search(text)):
        return {}
    widths = (
        0 if crlf and text[at - 1 : at + 1] == "\r\n" else 1 + (utf16 and letter > "\uffff")
        for at, letter in enumerate(text)
    )
    return {offset: at for at, offset in enumerate(accumulate(widths, initial=0))}


@lru_cache(1)
def _utf8_indices(text: str) -> dict[int, int]:
    """Map UTF-8 offsets to character indices. The map is empty if they are the same."""
    if text.isascii():
        return {}
    widths = map(len, map(str.encode, text))
    return {offset: at for at, offset in enumerate(accumulate(widths, initial=0))}


def _composed(text: str, start: int, end: int) -> Range | None:
    """Return the range that offsets mean if the text was labelled in NFC and decomposed later."""
    indices = _nfc_indices(text)
    return (
        (indices[start], indices[end]) if start < end and {start, end} <= indices.keys() else None
    )


@lru_cache(1)
def _nfc_indices(text: str) -> dict[int, int]:
    if unicodedata.is_normalized("NFC", text):
        return {}
    offsets, count = {0: 0}, 0
    for letter in regex.finditer(r"\X", text):
        count += len(unicodedata.normalize("NFC", letter[0]))
        offsets[count] = letter.end()
    return offsets


def on_word_boundaries(text: str, found: Range | None) -> bool:
    """Return whether a range starts and ends on word boundaries."""
    return found is not None and _word_boundaries(text).issuperset(strip_range(text, *found))


@lru_cache(1)
def _word_boundaries(text: str) -> set[int]:
    return {boundary for word in find_words(text) for boundary in word}
