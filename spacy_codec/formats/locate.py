"""From the character offsets that a file gives to a range of its text."""

import unicodedata
from functools import lru_cache
from typing import Any

import regex

from ..errors import CodecError
from ..projection.record import Range
from ..segment.words import find_words, trim
from .files import brief


def locate(text: str, start: int, end: int, expected: Any = None) -> Range:
    """Refuse a range that leaves the text, or that holds other text than the file says.

    If a file's accents were decomposed after it was labelled, its offsets count composed letters.
    They are read so where they fit only that way.
    """
    if not 0 <= start < end <= len(text):
        raise CodecError(
            f"The span {start} to {end} does not lie within the text's {len(text)} characters. "
            "Offsets count characters from 0, and the end is exclusive."
        )
    expected = expected if isinstance(expected, str) else None

    def fits(a: int, b: int) -> bool:
        if expected is None:
            return _word_edges(text).issuperset(trim(text, a, b))
        return text[a:b].strip() == expected.strip()

    if (composed := _composed(text)) and not fits(start, end) and start in composed:
        first = composed[start]
        last = composed.get(end, first) if expected is None else first + len(expected)
        if first < last <= len(text) and fits(first, last):
            return first, last
    if expected is not None and not fits(start, end):
        found = text.find(expected)
        hint = f"It first occurs at {found}." if found >= 0 else "It is nowhere in the text."
        raise CodecError(
            f"The span {start} to {end} holds {brief(text[start:end])}, not {brief(expected)}. "
            f"{hint} Correct the offsets."
        )
    return start, end


@lru_cache(1)
def _composed(text: str) -> dict[int, int]:
    """For a text that is not composed, where each offset of its composed form lies in it."""
    if unicodedata.is_normalized("NFC", text):
        return {}
    offsets, count = {0: 0}, 0
    for letter in regex.finditer(r"\X", text):
        count += len(unicodedata.normalize("NFC", letter[0]))
        offsets[count] = letter.end()
    return offsets


@lru_cache(1)
def _word_edges(text: str) -> set[int]:
    return {edge for word in find_words(text) for edge in word}
