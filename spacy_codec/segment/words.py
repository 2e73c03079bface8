"""Words and scripts, as every layer understands them. Offsets count characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

import regex

from ..projection.record import Range

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
UNSPACED = regex.compile(_UNSPACED)
LETTER = regex.compile(r"\p{L}")
_WORD = regex.compile(
    rf"{_UNSPACED}\p{{M}}*"
    rf"|(?:(?!{_UNSPACED})[\p{{L}}\p{{N}}][\p{{M}}\u200c\u200d\xad]*|(?<=\d)[.,](?=\d))+"
    r"|(?![\s\p{Cf}\p{Cc}])\X"
)


def find_words(text: str) -> list[Range]:
    """The units a span is made of: words, numbers, symbols, and characters of unspaced scripts."""
    return [match.span() for match in _WORD.finditer(text)]


def trim(text: str, start: int, end: int) -> Range:
    """Move a range's edges inwards past white space."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def split_ranges(ranges: Sequence[Range], cuts: Iterable[int]) -> list[Range]:
    """Split the ranges that have a cut inside them."""
    ordered = sorted(set(cuts))
    return [
        piece
        for start, end in ranges
        for piece in pairwise(
            [start, *ordered[bisect_right(ordered, start) : bisect_left(ordered, end)], end]
        )
    ]
