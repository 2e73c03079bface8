"""Words and scripts, as every layer understands them. Offsets count characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import regex
from anyascii import anyascii
from icu4py.breakers import WordBreaker

from ..projection.record import Range

TINY = 3  # A word of so few letters is most often a function word.
LETTERS = 1800  # About as much text as 512 subwords hold.
UNSPACED_SCRIPTS = ("Hani", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
_UNSPACED = "[ー" + "".join(rf"\p{{Script={name}}}" for name in UNSPACED_SCRIPTS) + "]"
UNSPACED = regex.compile(_UNSPACED)
_UNSPACED_RUN = regex.compile(rf"(?:{_UNSPACED}\p{{M}}*)+")
_GAP = regex.compile(rf"(?<={_UNSPACED}\p{{M}}*) (?={_UNSPACED})")
_TOGETHER = regex.compile(rf"{_UNSPACED}\p{{M}}*+{_UNSPACED}")
LETTER = regex.compile(r"\p{L}")
SELF_SPACED = regex.compile(
    r"[\u3000-\u303f\uff00-\uff65]"
)  # Full-width marks need no space after.
_WORD = regex.compile(
    rf"{_UNSPACED}\p{{M}}*"
    rf"|(?:(?!{_UNSPACED})[\p{{L}}\p{{N}}][\p{{M}}\u200c\u200d\xad]*|(?<=\d)[.,](?=\d))+"
    r"|(?![\s\p{Cf}\p{Cc}])\X"
)


def find_words(text: str) -> list[Range]:
    """The units a span is made of: words, numbers, symbols, and characters of unspaced scripts."""
    return [match.span() for match in _WORD.finditer(text)]


def running(text: str) -> tuple[str, Sequence[int]]:
    """The text without spaces within unspaced scripts, and where each character came from."""
    if not (gaps := {gap.start() for gap in _GAP.finditer(text)}):
        return text, range(len(text))
    origins = [at for at in range(len(text)) if at not in gaps]
    return "".join(text[at] for at in origins), origins


@lru_cache(2000)
def dictionary_words(text: str) -> Sequence[Range]:
    """Like `find_words`, but ICU's dictionaries join the characters of unspaced scripts.

    A space ends a word, unless the text has one after every such character.
    """
    view, origins = (text, range(len(text))) if _TOGETHER.search(text) else running(text)
    inner: set[int] = set()
    for run in _UNSPACED_RUN.finditer(view):
        edges = accumulate(map(len, WordBreaker(run[0], "und")), initial=run.start())
        inner.update(origins[at] for at in set(range(*run.span())).difference(edges))
    words: list[Range] = []
    for start, end in find_words(text):
        words.append((words.pop()[0] if start in inner and words else start, end))
    return words


@lru_cache(100_000)
def romanised(word: str) -> str:
    return anyascii(word).lower()


def romanised_length(text: str) -> int:
    """In letters and digits, which compares fairly well between scripts."""
    return sum(map(str.isalnum, anyascii(text)))


def romanised_letters(text: str) -> str:
    return "".join(filter(str.isalpha, romanised(text)))


def rough_size(text: str) -> float:
    """The share of a model's length limit that a text takes, with no model to ask."""
    return len(anyascii(text)) / LETTERS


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
