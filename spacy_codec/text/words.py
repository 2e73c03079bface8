"""Words, scripts and character ranges, with no spaCy. Offsets count characters."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

import regex
from anyascii import anyascii
from icu4py.breakers import WordBreaker

Range = tuple[int, int]  # As in `records`, which an exported pipeline does not ship.
_Span = TypeVar("_Span", bound=tuple)

TINY = 3  # A word of at most this many letters is most often a function word.
MAX_LETTERS = 1800  # About as much text as 512 subwords hold.
UNSPACED_SCRIPTS = ("Hani", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
_UNSPACED = "[ー" + "".join(rf"\p{{Script={name}}}" for name in UNSPACED_SCRIPTS) + "]"
UNSPACED = regex.compile(_UNSPACED)
_BEYOND_THAI = re.compile("[^\\0-\u0dff]")
_UNSPACED_RUN = regex.compile(rf"(?:{_UNSPACED}\p{{M}}*)+")
_GAP = regex.compile(rf"(?<={_UNSPACED}\p{{M}}*) (?={_UNSPACED})")
_TIGHT = rf"(?:{_UNSPACED}|[\u3001-\u303f\uff01-\uff65])"  # With their own punctuation.
_BETWEEN = regex.compile(rf"(?<={_TIGHT}\p{{M}}*) (?={_TIGHT})")
_TOGETHER = regex.compile(rf"{_UNSPACED}\p{{M}}*+{_UNSPACED}")
LETTER = regex.compile(r"\p{L}")
SELF_SPACED = regex.compile(r"[\u3000-\u303f\uff00-\uff65]")  # Full-width marks: no space follows.
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(
    r"(?! )(?:[a-zA-Z]++(?=[ ,.])"  # Only a short cut: most words are like this.
    rf"|{_UNSPACED}\p{{M}}*"
    rf"|(?:{_SPACED}++[\p{{M}}\u200c\u200d\xad]*|(?<=\d)[.,](?=\d))+"
    r"|(?![\s\p{Cf}\p{Cc}])\X)",
    regex.VERSION1,
)


@lru_cache(2000)
def find_words(text: str) -> Sequence[Range]:
    """Return the ranges of words, numbers, symbols, and single characters of unspaced scripts."""
    return [match.span() for match in _WORD.finditer(text)]


def is_spaced(text: str) -> bool:
    """Return whether a text has no character of an unspaced script, such as Thai or Chinese."""
    return not (found := _BEYOND_THAI.search(text)) or not UNSPACED.search(text, found.start())


def without_inner_spaces(text: str) -> tuple[str, Sequence[int]]:
    """Remove the spaces within unspaced scripts, and return each character's original offset."""
    if is_spaced(text) or not (gaps := {gap.start() for gap in _GAP.finditer(text)}):
        return text, range(len(text))
    origins = [at for at in range(len(text)) if at not in gaps]
    return "".join(text[at] for at in origins), origins


@lru_cache(2000)
def dictionary_words(text: str) -> Sequence[Range]:
    """Return word ranges, with the characters of unspaced scripts joined by ICU's dictionaries.

    A space ends a word, unless the text has one after every such character.
    """
    if is_spaced(text):
        return find_words(text)
    view, origins = (
        (text, range(len(text))) if _TOGETHER.search(text) else without_inner_spaces(text)
    )
    inner: set[int] = set()
    for run in _UNSPACED_RUN.finditer(view):
        edges = accumulate(map(len, WordBreaker(run[0], "und")), initial=run.start())
        inner.update(origins[at] for at in set(range(*run.span())).difference(edges))
    words: list[Range] = []
    for start, end in find_words(text):
        words.append((words.pop()[0] if start in inner and words else start, end))
    return words


class _Romanisation(dict[int, str]):
    """A table for `str.translate`, which is much faster than calling `anyascii` on each text."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self.is_wanted = is_wanted

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, "".join(filter(self.is_wanted, anyascii(chr(code)).lower())))


_ALL, _ALPHANUMERIC, _ALPHABETIC = map(_Romanisation, (str.isascii, str.isalnum, str.isalpha))


@lru_cache(100_000)
def romanised(word: str) -> str:
    return word.translate(_ALL)


def romanised_words(words: Sequence[str]) -> tuple[str, ...]:
    """Romanise a sentence's words. For ASCII, lowering them does that faster than the cache."""
    return tuple(map(str.lower if "".join(words).isascii() else romanised, words))


@lru_cache(20_000)
def romanised_length(text: str) -> int:
    """Return a text's length in romanised letters and digits, to compare it across scripts."""
    return len(text.translate(_ALPHANUMERIC))


def romanised_letters(text: str) -> str:
    return text.translate(_ALPHABETIC)


def run_together(words: Sequence[str]) -> str:
    """Join tokens into a text, with spaces between them unless their script has none."""
    text = " ".join(words)
    if not UNSPACED.search(text):
        return text
    return "".join(words) if all(len(word) == 1 for word in words) else _BETWEEN.sub("", text)


def squeezed(text: str) -> str:
    """Remove all white space from a text, since formats and tools change it."""
    return "".join(text.split())


def rough_size(text: str) -> float:
    """Estimate the share of a model's length limit that a text takes, without a tokenizer."""
    return len(text if text.isascii() else text.translate(_ALL)) / MAX_LETTERS


def strip_range(text: str, start: int, end: int) -> Range:
    """Shrink a range so that it neither starts nor ends with white space."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def split_ranges(ranges: Sequence[Range], cuts: Iterable[int]) -> list[Range]:
    """Split those of the sorted ranges that have a cut inside them."""
    pieces: list[Range] = []
    taken = 0
    for cut in sorted(set(cuts)):
        if (count := bisect_left(ranges, (cut,))) and cut < ranges[count - 1][1]:
            pieces += ranges[taken:count]
            (start, end), taken = pieces.pop(), count
            pieces += (start, cut), (cut, end)
    return [*pieces, *ranges[taken:]]


def split_overlapping(spans: Iterable[_Span]) -> tuple[list[_Span], list[_Span]]:
    """Greedily keep each span that overlaps none kept before it.

    spans: Tuples that begin with a start and an end, in order of preference.
    RETURNS: The kept spans sorted by position, and the others in their given order.
    """
    kept: list[_Span] = []
    others = []
    for span in spans:
        at = bisect_left(kept, span)
        neighbours = kept[max(at - 1, 0) : at + 1]
        if any(other[0] < span[1] and span[0] < other[1] for other in neighbours):
            others.append(span)
        else:
            kept.insert(at, span)
    return kept, others
